"""Shapes the home's sessions and workspaces for the panel."""

import os
from collections import Counter
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import msgspec

from dsh_steward.worker.dsh.registry import registry_file
from dsh_steward.worker.queries import rules
from dsh_steward.worker.queries.listing import Listing, Row
from dsh_steward.worker.steward import Steward

SortKey = Literal["last_active", "created_at", "title", "messages", "bytes"]
ACTIVE = "active"  # any state but archived


class Selection(NamedTuple):
    workspace: str
    query: str
    state: str
    kind: str
    sort: SortKey
    ascending: bool


def page(steward: Steward, selection: Selection, offset: int, limit: int) -> dict[str, Any]:
    workspace, query, state, kind, sort, ascending = selection
    listing = Listing(steward)
    rows = listing.rows()
    rows = listing.in_workspace(rows, workspace) if workspace else rows
    rows = listing.matching(rows, query) if query else rows
    counts = Counter[str]([row.state for row in rows] + [row.kind for row in rows])
    totals = {"all": len(rows), ACTIVE: len(rows) - counts["archived"], **counts}
    if state:
        rows = [row for row in rows if row.state == state or (state == ACTIVE and row.state != "archived")]
    rows = [row for row in rows if row.kind == kind] if kind else rows
    rows.sort(key=_sort_key(sort), reverse=not ascending)
    shown = _with_actions(steward, listing, rows[offset : offset + limit])
    return {"total": len(rows), "counts": totals, "rows": shown, "problem": listing.registry_problem}


def _sort_key(sort: SortKey) -> Callable[[Row], Any]:
    if sort == "title":
        return lambda row: (row.title or "").casefold()
    return lambda row: getattr(row, sort) or 0


def _with_actions(steward: Steward, listing: Listing, rows: list[Row]) -> list[dict[str, Any]]:
    """`blocked` gives the reason against each action, from the rules that the jobs apply."""
    sessions = {key: copies[0] for key, copies in steward.catalog.with_ids(row.id for row in rows).items()}
    parents = steward.catalog.with_ids(session.parent for session in sessions.values() if session.parent)
    shown = []
    for row in rows:
        if session := sessions.get(row.id):
            archived = row.state == "archived"
            blocked = {
                "archive": "already archived" if archived else rules.why_not_archive(session),
                "restore": rules.why_not_restore(session, archived=archived),
                "move": rules.why_not_move(session, archived=archived),
                "delete": rules.why_not_delete(
                    session, archived=archived, has_parent=session.parent in parents
                ),
                "receive": rules.why_not_receive(session, archived=archived),
            }
            shown.append(
                msgspec.to_builtins(row) | {"workspace": listing.workspace_title(row), "blocked": blocked}
            )
    return shown


def workspaces(steward: Steward) -> list[dict[str, Any]]:
    """Largest first. The ungrouped come as one more, with no id. A child counts with its parent."""
    registry = Listing(steward).registry
    sessions: Counter[str | None] = Counter()
    sizes: Counter[str | None] = Counter()
    for session in steward.catalog.sessions():
        key = registry.workspace_of.get(session.parent or session.id)
        sessions[key] += 1
        sizes[key] += session.bytes
    named: dict[str | None, tuple[str | None, str | None]] = {None: (None, None)} if sessions[None] else {}
    named |= {key: (workspace.title, workspace.path) for key, workspace in registry.workspaces.items()}
    return [
        {"id": key, "title": title, "path": path, "sessions": sessions[key], "bytes": sizes[key]}
        for key, (title, path) in sorted(named.items(), key=lambda item: -sizes[item[0]])
    ]


def revision(steward: Steward) -> str:
    """Changes whenever anything that the panel shows may have."""
    files = (
        f"{steward.catalog.database.path}-wal",
        f"{steward.state.path}-wal",
        registry_file(steward.home.storages),
    )
    times = [os.stat(file).st_mtime_ns for file in files if os.path.exists(file)]
    live = [
        (tuple(bridge.greeting.open), tuple(bridge.greeting.running)) for bridge in steward.host.bridges()
    ]
    return f"{hash((*times, *live)):x}"
