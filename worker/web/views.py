"""Shapes what is in the home for the panel and the model."""

import os
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from dsh_steward.worker.dsh import messages
from dsh_steward.worker.dsh.paths import NEWEST_VERSION, is_within
from dsh_steward.worker.dsh.registry import registry_file
from dsh_steward.worker.operations.projects import manage, status
from dsh_steward.worker.queries import naming, rules, transcript, trash
from dsh_steward.worker.queries.filters import Filters, SortKey
from dsh_steward.worker.queries.listing import Listing, Row, sort_rows
from dsh_steward.worker.queries.selection import OBSTACLES
from dsh_steward.worker.steward import Steward

OPENING_CHARACTERS = 300
RENUMBERED = "dsh numbers the messages of an older log anew, so pick this one in the Tidy tab"

Fields = dict[str, Any]


def page(steward: Steward, filters: Filters, sort: SortKey, ascending: bool, part: slice) -> Fields:
    """`counts` tells how many each choice of state or kind would leave."""
    listing = Listing(steward)
    rows = listing.select(replace(filters, state=None, kind=None))
    counts = Counter[str]([row.state for row in rows] + [row.kind for row in rows])
    totals = {"all": len(rows), "active": len(rows) - counts["archived"], **counts}
    rows = sort_rows(
        listing.select(Filters(state=filters.state, kind=filters.kind), rows), sort, ascending=ascending
    )
    shown = _with_actions(steward, listing, rows[part])
    return {"total": len(rows), "counts": totals, "rows": shown, "problem": listing.registry_problem}


def row(steward: Steward, name: str) -> Fields:
    listing = Listing(steward)
    return _with_actions(steward, listing, listing.rows([naming.session_named(steward.catalog, name)]))[0]


def _with_actions(steward: Steward, listing: Listing, rows: list[Row]) -> list[Fields]:
    """`blocked` gives the reason against each action, from the rules that the jobs apply."""
    sessions = {key: copies[0] for key, copies in steward.catalog.with_ids(row.id for row in rows).items()}
    parents = steward.catalog.with_ids(session.parent for session in sessions.values() if session.parent)
    roots = manage.roots(steward)
    shown = []
    for row in rows:
        if session := sessions.get(row.id):
            archived = row.state == "archived"
            has_parent = session.parent in parents
            blocked = {kind: why(session, archived, has_parent) for kind, why in OBSTACLES.items()}
            blocked["receive"] = rules.why_not_receive(session, archived=archived)
            blocked["collect"] = RENUMBERED if session.log_name.version < NEWEST_VERSION else None
            project = next((root for root in roots if row.cwd and is_within(row.cwd, root)), None)
            more = {"workspace": listing.workspace_title(row), "project": project, "blocked": blocked}
            shown.append(msgspec.to_builtins(row) | more)
    return shown


def titled(steward: Steward, rows: list[Fields], key: str = "id") -> list[Fields]:
    """Adds a `title` to each row whose `key` is the id of a session that is stored or in the trash."""
    ids = {row[key] for row in rows if row[key] and not os.path.isabs(row[key])}
    titles = {id: copies[0].title for id, copies in steward.catalog.with_ids(ids).items()}
    if len(titles) < len(ids):
        titles = {entry.id: entry.title for entry in trash.entries(steward.home)} | titles
    for row in rows:
        if row[key] in titles:
            row["title"] = titles[row[key]]
    return rows


def opening(text: str) -> str:
    return " ".join(text[: 4 * OPENING_CHARACTERS].split())[:OPENING_CHARACTERS]


def messages_near(steward: Steward, name: str, seq: int | None, before: int, after: int) -> Fields:
    """That many before `seq`, or before the end, and that many from it on."""
    with transcript.opened(steward.home, naming.session_named(steward.catalog, name)) as log:
        earlier = [] if seq == 0 else messages.latest(log, before + 1, seq and seq - 1)
        later = [] if seq is None else list(islice(messages.between(log, seq), after + 1))
    shown = [*earlier[max(len(earlier) - before, 0) :], *later[:after]]
    return {
        "messages": [replace(message, text=opening(message.text)) for message in shown],
        "has_earlier": len(earlier) > before,
        "has_later": len(later) > after,
    }


def workspaces(steward: Steward) -> list[Fields]:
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


def projects(steward: Steward) -> list[Fields]:
    found = [msgspec.to_builtins(status.status(steward, Path(root))) for root in manage.roots(steward)]
    for project in found:
        stored = steward.catalog.with_ids([*project["sessions"], *project["held"]])
        project["titles"] = {id: copies[0].title for id, copies in stored.items()}
    return found


def revision(steward: Steward) -> str:
    """Changes whenever anything that the panel shows may have."""
    home, times = steward.home, []
    databases = (Path(f"{database.path}-wal") for database in (steward.catalog.database, steward.state))
    for file in (*databases, registry_file(home.storages), home.settings_file):
        with suppress(FileNotFoundError):
            times.append(os.stat(file).st_mtime_ns)
    live = [
        (tuple(bridge.greeting.open), tuple(bridge.greeting.running)) for bridge in steward.host.bridges()
    ]
    return f"{hash((*times, *live)):x}"
