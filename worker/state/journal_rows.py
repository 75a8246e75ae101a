"""The journal's entries as stored text. Inserting one is a transaction's commit point."""

from dsh_steward.worker.core.database import Database


def add(state: Database, entry_id: str, text: str) -> None:
    state.run("INSERT INTO journal VALUES (?, ?)", entry_id, text)


def remove(state: Database, entry_id: str) -> None:
    state.run("DELETE FROM journal WHERE id = ?", entry_id)


def ids(state: Database) -> list[str]:
    return state.column("SELECT id FROM journal")


def texts(state: Database) -> dict[str, str]:
    return dict(state.rows("SELECT id, entry FROM journal"))
