"""The one set of filters, which every command, route and tool chooses sessions by."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

from dsh_steward.worker.catalog.session import Kind
from dsh_steward.worker.core.errors import UsageError

State = Literal["archived", "running", "open", "closed"]
WantedState = Literal["active", State]  # "active" is any state but archived
SortKey = Literal["last_active", "created_at", "title", "messages", "bytes"]
UNGROUPED = "ungrouped"

_Text = Annotated[str, Meta(max_length=4096, pattern=r"^[^\x00]*$")]
_AGE = re.compile(r"(\d{1,6})\s*([smhdw])")
_AGE_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SIZE = re.compile(r"(\d{1,15}(?:\.\d+)?)\s*(?:([kmgt])(i)?)?b?")


class Filters(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """A session must meet all that are given."""

    workspace: _Text | None = None  # a path, a workspace's id or title, or UNGROUPED
    query: _Text | None = None  # text in the title, id, path or workspace's title
    state: WantedState | None = None
    kind: Kind | None = None
    idle: _Text | None = None  # an age, such as "60d"
    larger: _Text | None = None  # a size, such as "10MB"
    pinned: bool | None = None
    damaged: bool | None = None

    def __post_init__(self) -> None:
        for name in ("workspace", "query"):
            # A script's unset variable must not choose every session.
            if (text := getattr(self, name)) is not None and not text.strip():
                raise UsageError(f"the {name} filter is empty text")
        if self.idle is not None and age_ms(self.idle) is None:
            raise UsageError(f"{self.idle!r} is not an age; write 90m, 12h, 60d or 8w")
        if self.larger is not None and size_bytes(self.larger) is None:
            raise UsageError(f"{self.larger!r} is not a size; write 500KB, 10MB or 1.5GB")

    def __bool__(self) -> bool:
        """Whether any filter is given."""
        return self != Filters()


def age_ms(text: str) -> int | None:
    age = _AGE.fullmatch(text.strip().lower())
    return int(age[1]) * _AGE_SECONDS[age[2]] * 1000 if age else None


def size_bytes(text: str) -> int | None:
    """A KB is 1,000 bytes, as in `list`, and a KiB 1,024."""
    if not (size := _SIZE.fullmatch(text.strip().lower())):
        return None
    unit: int = (1024 if size[3] else 1000) ** " kmgt".index(size[2] or " ")
    return round(float(size[1]) * unit)
