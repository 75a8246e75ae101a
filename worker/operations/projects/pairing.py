"""What the last sync found out about each session, so that an unchanged one costs only `stat` calls."""

import msgspec
from msgspec import Struct

from worker.core.database import Database
from worker.dsh.log import Bookmark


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
