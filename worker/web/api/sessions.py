"""Routes that list, read and search sessions."""

from fastapi import APIRouter, Response

from dsh_steward.worker.catalog.search.chunks import Role
from dsh_steward.worker.queries import finding, naming, selection, transcript
from dsh_steward.worker.queries.filters import Filters, SortKey
from dsh_steward.worker.web import views
from dsh_steward.worker.web.api.common import Chosen, Here, Limit, Number, reply

NAMED_SESSIONS = 20
EVERYTHING = Filters(larger="0")

router = APIRouter()


@router.get("/sessions")
def list_sessions(
    steward: Here,
    filters: Chosen,
    sort: SortKey = "last_active",
    ascending: bool = False,
    offset: Number = 0,
    limit: Limit = 100,
) -> Response:
    """A page of sessions: `{total, counts, rows}`. A row's `blocked` gives the reason against each action."""
    return reply(views.page(steward, filters, sort, ascending, slice(offset, offset + limit)))


@router.get("/session")
def show_session(steward: Here, id: str) -> Response:
    """One such row."""
    return reply(views.row(steward, id))


@router.get("/selection")
def select_sessions(steward: Here, action: str, filters: Chosen) -> Response:
    """What that kind of job would take of all that match: `{ids, titles, left_out}`, with a few titles."""
    found = selection.for_change(steward, action, filters or EVERYTHING)
    titles = [row.title for row in found.rows[:NAMED_SESSIONS]]
    return reply({"ids": found.ids, "titles": titles, "left_out": dict(found.left_out)})


@router.get("/workspaces")
def list_workspaces(steward: Here) -> Response:
    """Each workspace with its sessions and bytes: `[{id, title, path, sessions, bytes}]`."""
    return reply(views.workspaces(steward))


@router.get("/messages")
def read_messages(steward: Here, session: str, last: Number | None = None, limit: Limit = 100) -> Response:
    """A session's final messages, up to seq `last`: `[{seq, role, time, text}]`."""
    found = naming.session_named(steward.catalog, session)
    return reply(list(transcript.read(steward.home, found, 0, last, limit)))


@router.get("/transcript")
def read_transcript(
    steward: Here,
    session: str,
    first: Number | None = None,
    last: Number | None = None,
    around: Number | None = None,
    limit: Limit = 100,
) -> Response:
    """The openings of the messages from, up to or around a seq: `{messages, has_earlier, has_later}`."""
    if around is not None:
        return reply(views.messages_near(steward, session, around, limit // 2, limit - limit // 2))
    if first is not None:
        return reply(views.messages_near(steward, session, first, 0, limit))
    return reply(views.messages_near(steward, session, None if last is None else last + 1, limit, 0))


@router.get("/search")
def search(
    steward: Here,
    text: str,
    filters: Chosen,
    exact: bool = False,
    role: Role | None = None,
    since: Number | None = None,
    until: Number | None = None,
    limit: Limit = 50,
) -> Response:
    """Hits, best first: `[{id, seq, role, time, snippet, title, match, marks}]`. Times are epoch ms."""
    wanted = finding.Search(text, exact=exact, role=role, since=since, until=until, limit=limit)
    return reply(finding.find(steward, wanted, filters).hits)


@router.get("/revision")
def revision(steward: Here) -> Response:
    """`{revision}`, which changes when anything else here may have."""
    return reply({"revision": views.revision(steward)})
