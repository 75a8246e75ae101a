"""Baskets of picked messages. A conversation's own basket is named by its id."""

from collections.abc import Sequence

from dsh_steward.worker.core.database import Database
from dsh_steward.worker.requests.writing import Pick


def picks(state: Database, name: str) -> list[Pick]:
    rows = state.rows("SELECT session, seq, log_version FROM picks WHERE basket = ? ORDER BY position", name)
    return [Pick(*row) for row in rows]


def sizes(state: Database) -> dict[str, int]:
    return dict(state.rows("SELECT basket, count(*) FROM picks GROUP BY basket"))


def store(state: Database, name: str, chosen: Sequence[Pick]) -> None:
    """Makes the basket hold these, in this order."""
    insert = "INSERT INTO picks (basket, session, seq, log_version) VALUES (?, ?, ?, ?)"
    with state.transaction():
        state.run("DELETE FROM picks WHERE basket = ?", name)
        state.run_many(insert, [(name, pick.session, pick.seq, pick.log_version) for pick in chosen])


def remove(state: Database, name: str, chosen: Sequence[Pick]) -> None:
    delete = "DELETE FROM picks WHERE basket = ? AND session = ? AND seq = ?"
    state.run_many(delete, [(name, pick.session, pick.seq) for pick in chosen])


def carrying_job(state: Database, name: str) -> str | None:
    """The job that has been asked to carry this basket and has not ended."""
    query = """
        SELECT id FROM jobs
        WHERE id IN (SELECT job FROM tasks) AND kind = 'relocate' AND json_extract(request, '$.basket') = ?"""
    job: str | None = state.value(query, name)
    return job
