"""The mirrored projects, and what the last sync found out about each of their sessions."""

import msgspec
from msgspec import Struct

from dsh_steward.worker.core.database import Database
from dsh_steward.worker.dsh.log import Bookmark


class Pairing(Struct, omit_defaults=True):
    home_stamp: int | None = None
    repository_stamp: int | None = None
    shared: dict[int, Bookmark] = {}  # how far the two agree, by format version
    was_here: bool = False  # so if it is gone from the home, the user sent it away
    held: str | None = None  # why it was last refused


def load(state: Database, project: str) -> dict[str, Pairing]:
    rows = state.rows("SELECT session, pairing FROM carried WHERE project = ?", project)
    return {session_id: msgspec.json.decode(text, type=Pairing) for session_id, text in rows}


def save(state: Database, project: str, pairings: dict[str, Pairing]) -> None:
    rows = [
        (
            project,
            session_id,
            bool(each.home_stamp and each.repository_stamp),
            msgspec.json.encode(each).decode(),
        )
        for session_id, each in pairings.items()
    ]
    state.run_many("INSERT OR REPLACE INTO carried VALUES (?, ?, ?, ?)", rows)


def roots(state: Database) -> list[str]:
    return state.column("SELECT path FROM projects")


def add(state: Database, root: str) -> None:
    state.run("INSERT INTO projects VALUES (?)", root)


def remove(state: Database, root: str) -> None:
    state.run("DELETE FROM projects WHERE path = ?", root)


def mirrored_sessions(state: Database) -> set[str]:
    return set(state.column("SELECT session FROM carried WHERE mirrored"))
