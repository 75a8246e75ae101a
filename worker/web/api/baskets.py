"""Routes that pick messages and carry them."""

from typing import Annotated, Any

from fastapi import APIRouter, Response
from msgspec import Meta, Struct

from dsh_steward.worker.operations import basket
from dsh_steward.worker.operations.basket import Basket, Contents
from dsh_steward.worker.queries import excerpts, naming
from dsh_steward.worker.queries.listing import Listing
from dsh_steward.worker.requests.base import Name, Seq
from dsh_steward.worker.requests.writing import MAX_PICKS, Pick, Relocate
from dsh_steward.worker.state import jobs
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.web import submitting, views
from dsh_steward.worker.web.api.common import Body, Here, decoded, reply, taking
from dsh_steward.worker.web.api.jobs import Submitter

Picks = Annotated[list[Pick], Meta(max_length=MAX_PICKS)]

router = APIRouter()


class Shift(Struct, forbid_unknown_fields=True):
    session: Name
    seq: Seq
    by: Annotated[int, Meta(ge=-MAX_PICKS, le=MAX_PICKS)]


class BasketChange(Struct, forbid_unknown_fields=True):
    name: Name
    drop: bool = False
    untake: Picks = []
    take: Picks = []
    shift: Shift | None = None


class BasketTarget(Struct, forbid_unknown_fields=True):
    name: Name
    to: Name | None = None
    into: Name | None = None


@router.post("/estimate", openapi_extra=taking(list[Pick]))
def estimate(steward: Here, body: Body) -> Response:
    """The size of the block that these picks would make: `{tokens, budget}`."""
    chosen = excerpts.gather(steward, decoded(body, list[Pick])[:MAX_PICKS])
    return reply(
        {"tokens": excerpts.estimate_block(steward, chosen), "budget": steward.settings.max_inject_tokens}
    )


@router.get("/baskets")
def list_baskets(steward: Here) -> Response:
    """Those that hold something: `[{name, messages}]`, with a `title` for a conversation's own."""
    rows = [{"name": name, "messages": count} for name, count in basket.sizes(steward).items()]
    return reply(views.titled(steward, rows, "name"))


@router.get("/basket")
def show_basket(steward: Here, name: str) -> Response:
    """`{picks, tokens, budget, job}`. A pick that cannot be read has a `problem`. `job` is carrying them."""
    return reply(_shown(steward, Basket(steward, name).contents()))


@router.post("/basket", openapi_extra=taking(BasketChange))
def change_basket(steward: Here, body: Body) -> Response:
    """Empty a basket, take messages out, put them in, or move one. Answers with the basket."""
    change = decoded(body, BasketChange)
    chosen, contents = Basket(steward, change.name), None
    if change.drop:
        contents = chosen.drop()
    if change.untake:
        contents = chosen.untake(change.untake)
    if change.take:
        contents = chosen.take(change.take)
    if change.shift:
        contents = chosen.shift(Pick(change.shift.session, change.shift.seq), change.shift.by)
    return reply(_shown(steward, contents or chosen.contents()))


@router.get("/basket/preview")
def preview_block(steward: Here, name: str, to: str = "", into: str = "") -> Response:
    """The block that carrying it there would write: `{text}`."""
    if into:
        cwd = naming.session_named(steward.catalog, into).cwd
    else:
        cwd = naming.place_named(Listing(steward).registry, to) if to else None
    chosen = list(Basket(steward, name).contents().readable.values())
    return reply({"text": excerpts.render(chosen, cwd, steward.settings.language)})


@router.post("/basket/relocate", openapi_extra=taking(BasketTarget))
def relocate_basket(steward: Here, body: Body, submit: Submitter) -> Response:
    """Carry what can be read of a basket, as a job. It is refused while another job is carrying it."""
    target = decoded(body, BasketTarget)
    with submitting.carrying_basket:
        picks = list(Basket(steward, target.name).ready_to_carry().readable)
        job = submit.start(Relocate(picks, target.to, target.into, basket=target.name))
    return submit.report(job)


def _shown(steward: Steward, contents: Contents) -> dict[str, Any]:
    def described(pick: Pick) -> dict[str, Any]:
        if pick in contents.left_out:
            return {"problem": contents.left_out[pick].removeprefix(f"{pick.session}: ")}
        message = contents.readable[pick].message
        return {"role": message.role, "text": views.opening(message.text)}

    picks = [{"session": pick.session, "seq": pick.seq} | described(pick) for pick in contents.picks]
    job = Basket(steward, contents.name).carrying_job()
    return {
        "picks": views.titled(steward, picks, "session"),
        "tokens": contents.tokens,
        "budget": contents.budget,
        "job": job and jobs.get(steward.state, job),
    }
