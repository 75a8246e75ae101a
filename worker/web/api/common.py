"""The parameters and the replies that the routes share."""

import json
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from fastapi import Depends, Query, Request, Response

from dsh_steward.worker.catalog.session import Kind
from dsh_steward.worker.core.errors import UsageError
from dsh_steward.worker.queries.filters import Filters, WantedState
from dsh_steward.worker.requests.base import JobId
from dsh_steward.worker.steward import Steward

T = TypeVar("T")

SCHEMAS: dict[str, Any] = {}  # those that `taking` refers to


async def _steward(request: Request) -> Steward:
    steward: Steward = request.app.state.steward
    return steward


async def _body(request: Request) -> bytes:
    return await request.body()


async def _filters(
    workspace: str = "",
    query: str = "",
    state: Literal["", WantedState] = "",
    kind: Literal["", Kind] = "",
    idle: str = "",
    larger: str = "",
    pinned: bool | None = None,
    damaged: bool | None = None,
) -> Filters:
    """An empty parameter is one that was not given."""
    return Filters(
        workspace=workspace or None,
        query=query.strip() or None,
        state=state or None,
        kind=kind or None,
        idle=idle or None,
        larger=larger or None,
        pinned=pinned,
        damaged=damaged,
    )


Here = Annotated[Steward, Depends(_steward)]
Body = Annotated[bytes, Depends(_body)]
Chosen = Annotated[Filters, Depends(_filters)]
Limit = Annotated[int, Query(ge=1, le=10_000)]
Number = Annotated[int, Query(ge=0, lt=2**53)]


def reply(value: object, status: int = 200) -> Response:
    """msgspec's own encoder would reject a lone surrogate, which a title may hold."""
    return Response(json.dumps(msgspec.to_builtins(value)), status, media_type="application/json")


def decoded(body: bytes, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(body, type=shape)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"bad request: {error}") from None


def checked_id(text: str) -> str:
    try:
        return msgspec.convert(text, JobId)
    except msgspec.ValidationError:
        raise UsageError(
            "an id is up to 64 letters, digits, _ and -, and begins with a letter or a digit"
        ) from None


def taking(shape: object) -> dict[str, Any]:
    """Describes a body that FastAPI does not parse itself."""
    (schema,), components = msgspec.json.schema_components(
        [shape], ref_template="#/components/schemas/{name}"
    )
    SCHEMAS.update(components)
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}
