"""Baskets of picked messages. A conversation's own basket is named by its id."""

from collections.abc import Sequence

from dsh_steward.worker.core.database import Database
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.requests.writing import MAX_PICKS, Pick


def picks(state: Database, name: str) -> list[Pick]:
    rows = state.rows("SELECT session, seq, log_version FROM picks WHERE basket = ? ORDER BY position", name)
    return [Pick(*row) for row in rows]


def sizes(state: Database) -> dict[str, int]:
    return dict(state.rows("SELECT basket, count(*) FROM picks GROUP BY basket"))


def add(state: Database, name: str, chosen: Sequence[Pick]) -> None:
    insert = "INSERT OR IGNORE INTO picks (basket, session, seq, log_version) VALUES (?, ?, ?, ?)"
    with state.transaction():
        state.run_many(insert, [(name, pick.session, pick.seq, pick.log_version) for pick in chosen])
        if sizes(state).get(name, 0) > MAX_PICKS:
            raise Refusal(f"a basket holds at most {MAX_PICKS} messages")


def remove(state: Database, name: str, chosen: Sequence[Pick]) -> None:
    delete = "DELETE FROM picks WHERE basket = ? AND session = ? AND seq = ?"
    state.run_many(delete, [(name, pick.session, pick.seq) for pick in chosen])
