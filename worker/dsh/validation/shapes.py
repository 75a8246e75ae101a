"""Describes JSON values as msgspec types, and says in plain words where a value departs from one."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple, Union

import msgspec
from msgspec import Meta

from dsh_steward.worker.dsh.validation.flaw import FieldPath, Flaw

MAX_INTEGER = 2**53 - 1  # the last that JavaScript holds exactly

Shape = Any
Text: Shape = Annotated[str, Meta(min_length=1)]
Integer: Shape = Annotated[int, Meta(ge=-MAX_INTEGER, le=MAX_INTEGER)]
Count: Shape = Annotated[int, Meta(ge=0, le=MAX_INTEGER)]
Positive: Shape = Annotated[int, Meta(ge=1, le=MAX_INTEGER)]
Object: Shape = dict[Any, Any]
Array: Shape = list[Any]

# msgspec has no other way to tell where an error lies than its message.
_PLACE = re.compile(r" - at `\$(.*)`$")
_STEP = re.compile(r"\.([^.\[]+)|\[(\d+)\]")
_FIELD = re.compile(r"Object (missing required|contains unknown) field `(.*)`", re.DOTALL)


class _Optional(NamedTuple):
    shape: Shape


def optional(shape: Shape) -> _Optional:
    """A field that may be absent. Null is not absent."""
    return _Optional(shape)


def one_of(*values: object) -> Shape:
    return Literal[values]


def either(*shapes: Shape) -> Shape:
    return Union[shapes]  # noqa: UP007


def list_of(shape: Shape, at_least: int = 0, at_most: int | None = None) -> Shape:
    return Annotated[list[shape], Meta(min_length=at_least, max_length=at_most)]


def having(**fields: Shape) -> Shape:
    """An object with these fields, and any others."""
    return _struct(fields)


def exactly(rule: Callable[[Any], bool] | None = None, /, **fields: Shape) -> Shape:
    """An object with these fields alone. `rule` holds them against each other; an absent one is None."""
    return _struct(fields, rule, forbid_unknown_fields=True)


def variant(key: str, value: str, rule: Callable[[Any], bool] | None = None, /, **fields: Shape) -> Shape:
    """Like `exactly`, for one of several objects that `key` tells apart."""
    return _struct(fields, rule, forbid_unknown_fields=True, tag_field=key, tag=value)


def _struct(fields: dict[str, Shape], rule: Callable[[Any], bool] | None = None, **options: Any) -> Shape:
    def apply_rule(value: object) -> None:
        if rule and not rule(value):
            raise ValueError("inconsistent")

    members = [
        (name, shape.shape, None) if isinstance(shape, _Optional) else (name, shape)
        for name, shape in fields.items()
    ]
    namespace = {"__post_init__": apply_rule} if rule else None
    return msgspec.defstruct("Shape", members, namespace=namespace, kw_only=True, gc=False, **options)


def require(value: object, shape: Shape, at: FieldPath = ("data",), flaw: type[Flaw] = Flaw) -> None:
    """`at` is where the value lies in its row."""
    try:
        msgspec.convert(value, shape)
    except (msgspec.ValidationError, UnicodeError) as error:
        cause, path = _explain(str(error))
        raise flaw(cause, (*at, *path)) from None


def _explain(error: str) -> tuple[str, FieldPath]:
    place = _PLACE.search(error)
    path = tuple(name or int(index) for name, index in _STEP.findall(place[1] if place else ""))
    problem = error[: place.start()] if place else error
    if field := _FIELD.fullmatch(problem):
        is_missing = field[1].startswith("missing")
        return "is missing" if is_missing else "is a field that dsh does not allow", (*path, field[2])
    if problem == "inconsistent":
        return "has values that do not go together", path
    return "has the wrong type" if ", got `" in problem else "has a value that dsh does not allow", path


def is_count(value: object) -> bool:
    return type(value) is int and 0 <= value <= MAX_INTEGER


def member(value: object, key: str) -> Any:
    """A field of something that may not be an object."""
    return value.get(key) if isinstance(value, dict) else None
