"""Routes for what happens in dsh's own page."""

from fastapi import APIRouter, Response
from msgspec import Struct

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.queries import naming
from dsh_steward.worker.requests.base import Name, Seq
from dsh_steward.worker.web import slash, tools
from dsh_steward.worker.web.api.common import Body, Here, decoded, reply, taking

router = APIRouter()


class Place(Struct, forbid_unknown_fields=True):
    id: Name
    seq: Seq | None = None


@router.post("/open", openapi_extra=taking(Place))
def open_in_dsh(steward: Here, body: Body) -> Response:
    """Show a session in dsh's page: `{shown}`, which is false until a page is visible."""
    place = decoded(body, Place)
    session = naming.session_named(steward.catalog, place.id)
    bridges = [bridge for bridge in steward.host.bridges() if bridge.greeting.registry == "ready"]
    if not bridges:
        raise Refusal("no dsh with the bridge is running")
    return reply({"shown": bridges[0].show(session.id, place.seq)})


@router.post("/dsh/command", include_in_schema=False)
def slash_command(steward: Here, body: Body) -> Response:
    return reply(slash.answer(steward, decoded(body, slash.Invocation)))


@router.post("/dsh/tool", include_in_schema=False)
def model_tool(steward: Here, body: Body) -> Response:
    return reply(tools.answer(steward, decoded(body, tools.Call)))
