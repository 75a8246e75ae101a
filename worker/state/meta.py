"""Single values that belong to the home as a whole."""

from typing import Any, Literal

from dsh_steward.worker.core.database import Database

Key = Literal["salt", "observed", "audit_seq", "webhook_seq", "rules", "last_sweep"]


def get(state: Database, key: Key) -> Any:
    return state.value("SELECT value FROM meta WHERE key = ?", key)


def put(state: Database, key: Key, value: int | str) -> None:
    state.run("INSERT OR REPLACE INTO meta VALUES (?, ?)", key, value)
