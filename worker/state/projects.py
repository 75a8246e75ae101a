"""The mirrored projects, and what this home remembers of each conversation in them."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct

from dsh_steward.worker.core.database import Database

OLDER_LOGS = "logs"  # as `Pairing.last`: whole logs, in the layouts from before additions


class Pairing(Struct, omit_defaults=True):
    """It outlives the session and the mirror's files, which keeps either from coming back by itself."""

    was_here: bool = False  # so if it is gone from the project, the user sent it away
    chosen: bool | None = None  # by `project include` or `exclude`
    is_mirrored: bool = False
    # What this home and the mirror last agreed on.
    last: str | None = None  # the name of the addition that the next one continues
    messages: int | None = None
    title_stamp: int | None = None  # not the text, which would outlast an erasure
    archived: bool = False
    marked_at: int = 0
    # What needs no second look.
    seen: set[str] = set()  # names of additions
    older_stamp: int | None = None
    home_stamp: int | None = None
    held_stamp: int | None = None  # of the files that could not be imported
    # Why the last try failed.
    not_imported: str | None = None
    not_exported: str | None = None
    writing: str | None = None  # the name of an addition that may be there, and is not audited yet


_decode = msgspec.json.Decoder(Pairing).decode


def load(state: Database, project: str) -> dict[str, Pairing]:
    rows = state.rows("SELECT session, pairing FROM carried WHERE project = ?", project)
    return {session_id: _decode(text) for session_id, text in rows}


def save(state: Database, project: str, pairings: Mapping[str, Pairing]) -> None:
    rows = [
        (project, session_id, pairing.is_mirrored, msgspec.json.encode(pairing).decode())
        for session_id, pairing in pairings.items()
    ]
    state.run_many("INSERT OR REPLACE INTO carried VALUES (?, ?, ?, ?)", rows)


def roots(state: Database) -> list[str]:
    return state.column("SELECT path FROM projects")


def is_chosen_only(state: Database, root: str) -> bool:
    return bool(state.value("SELECT chosen_only FROM projects WHERE path = ?", root))


def add(state: Database, root: str, chosen_only: bool = False) -> None:
    query = "INSERT INTO projects VALUES (?1, ?2) ON CONFLICT (path) DO UPDATE SET chosen_only = ?2"
    state.run(query, root, chosen_only)


def remove(state: Database, root: str) -> None:
    state.run("DELETE FROM projects WHERE path = ?", root)


def rename(state: Database, old: str, new: str) -> None:
    """If the new path is added already, what is known of it stays."""
    with state.transaction():
        state.run(
            "INSERT OR IGNORE INTO projects SELECT ?, chosen_only FROM projects WHERE path = ?", new, old
        )
        state.run("UPDATE OR IGNORE carried SET project = ? WHERE project = ?", new, old)
        remove(state, old)


def mirrored_sessions(state: Database) -> set[str]:
    return set(state.column("SELECT session FROM carried WHERE mirrored"))
