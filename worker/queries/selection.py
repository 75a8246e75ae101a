"""Which sessions a change takes when filters, and not ids, choose them."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import Refusal, UsageError
from dsh_steward.worker.queries import naming, rules
from dsh_steward.worker.queries.filters import Filters
from dsh_steward.worker.queries.listing import Listing, Row
from dsh_steward.worker.steward import Steward

# By a request's kind: why it does not apply to a session, given whether that is archived and has a parent.
OBSTACLES: dict[str, Callable[[Session, bool, bool], str | None]] = {
    "archive": lambda session, archived, _: (
        "already archived" if archived else rules.why_not_archive(session)
    ),
    "restore": lambda session, archived, _: rules.why_not_restore(session, archived=archived),
    "move": lambda session, archived, _: rules.why_not_move(session, archived=archived),
    "delete": lambda session, archived, has_parent: rules.why_not_delete(
        session, archived=archived, has_parent=has_parent
    ),
    "export": lambda *_: None,
}


class Selection(NamedTuple):
    listing: Listing
    rows: list[Row]  # most recently active first
    left_out: Counter[str]  # how many more match, by the reason why the change does not apply to them

    @property
    def ids(self) -> list[str]:
        return list(dict.fromkeys(row.id for row in self.rows))


def for_change(
    steward: Steward, kind: str, filters: Filters, among: Sequence[str] | None = None
) -> Selection:
    """The sessions that match and that this kind of request applies to. `among` names the only candidates."""
    if kind not in OBSTACLES:
        raise UsageError(f"filters can choose sessions only for {', '.join(OBSTACLES)}")
    if not filters:
        raise UsageError("give at least one filter")
    steward.catalog.refresh()
    listing = Listing(steward)
    if listing.registry_problem:  # every session would look unpinned and ungrouped
        raise Refusal(listing.registry_problem)
    sessions = steward.catalog.sessions()
    stored = {session.id: session for session in sessions}
    selection = Selection(listing, [], Counter())
    wanted = stored.keys() if among is None else _ids_named(steward, among)
    for row in listing.select(filters, listing.rows(sessions)):
        session, archived = stored[row.id], row.state == "archived"
        has_parent = session.parent in stored
        # A child is not in the sidebar, and follows its parent. An archived one was singled out before.
        if row.id not in wanted or (has_parent and not archived and filters.kind != "subagent"):
            continue
        if obstacle := OBSTACLES[kind](session, archived, has_parent):
            selection.left_out[obstacle] += 1
        else:
            selection.rows.append(row)
    return selection


def _ids_named(steward: Steward, names: Sequence[str]) -> set[str]:
    ids = set()
    for name, found in naming.sessions_named(steward.catalog, names).items():
        if isinstance(found, Refusal):
            raise Refusal(f"{name}: {found}")
        ids.add(found.id)
    return ids
