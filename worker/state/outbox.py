"""Audit records on their way to the audit file, and the conditions that have been audited already."""

from collections.abc import Iterable
from typing import NamedTuple

from dsh_steward.worker.core.database import Database


class Pending(NamedTuple):
    position: int
    id: str
    fields: str  # JSON


def add(state: Database, records: Iterable[tuple[str, str]]) -> None:
    state.run_many("INSERT INTO outbox (id, record) VALUES (?, ?)", records)


def is_empty(state: Database) -> bool:
    return state.value("SELECT 1 FROM outbox LIMIT 1") is None


def pending(state: Database) -> list[Pending]:
    return [Pending(*row) for row in state.rows("SELECT position, id, record FROM outbox ORDER BY position")]


def remove_up_to(state: Database, position: int) -> None:
    state.run("DELETE FROM outbox WHERE position <= ?", position)


def alarms(state: Database, scope: str) -> set[str]:
    return set(state.column("SELECT key FROM alarms WHERE scope = ?", scope))


def set_alarms(state: Database, scope: str, keys: Iterable[str]) -> None:
    state.run("DELETE FROM alarms WHERE scope = ?", scope)
    state.run_many("INSERT INTO alarms VALUES (?, ?)", [(scope, key) for key in keys])
