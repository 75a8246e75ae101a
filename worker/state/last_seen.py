"""Each session as it was last seen, to tell what has changed outside this tool."""

from collections.abc import Collection, Mapping

from dsh_steward.worker.core.clock import now_ms
from dsh_steward.worker.core.database import IN_LIST, Database, each


def ids(state: Database, among: Collection[str]) -> set[str]:
    return set(state.column(f"SELECT id FROM last_seen WHERE id {IN_LIST}", each(among)))


def ids_between(state: Database, after: str, last: str) -> set[str]:
    return set(state.column("SELECT id FROM last_seen WHERE id > ? AND id <= ?", after, last))


def add(state: Database, ids: Collection[str], *, is_new: bool) -> None:
    state.run(
        "INSERT OR IGNORE INTO last_seen (id, is_new) SELECT value, ? FROM json_each(?)", is_new, each(ids)
    )


def forget(state: Database, ids: Collection[str]) -> None:
    state.run(f"DELETE FROM last_seen WHERE id {IN_LIST}", each(ids))


def new_ids(state: Database) -> list[str]:
    """Those whose creation has not led to a sweep yet."""
    return state.column("SELECT id FROM last_seen WHERE is_new")


def set_new(state: Database, ids: Collection[str], is_new: bool) -> None:
    state.run(f"UPDATE last_seen SET is_new = ? WHERE id {IN_LIST}", is_new, each(ids))


def blank_sizes(state: Database) -> dict[str, int]:
    return dict(state.rows("SELECT id, blank_bytes FROM last_seen WHERE blank_bytes IS NOT NULL"))


def note_blank(state: Database, sizes: Mapping[str, int | None]) -> None:
    state.run_many("UPDATE last_seen SET blank_bytes = ?2 WHERE id = ?1", sizes.items())


def archive_times(state: Database) -> dict[str, int]:
    return dict(state.rows("SELECT id, archived_at FROM last_seen WHERE archived_at IS NOT NULL"))


def archived_among(state: Database, ids: Collection[str]) -> set[str]:
    return set(
        state.column(f"SELECT id FROM last_seen WHERE id {IN_LIST} AND +archived_at NOT NULL", each(ids))
    )


def note_archived(state: Database, ids: Collection[str]) -> None:
    _set(state, ids, "archived_at", now_ms())
    _set(state, ids, "spared_at", None)


def note_restored(state: Database, ids: Collection[str]) -> None:
    _set(state, ids, "archived_at", None)
    spare(state, ids)


def spare(state: Database, ids: Collection[str]) -> None:
    _set(state, ids, "spared_at", now_ms())


def spared_since(state: Database, moment: float) -> set[str]:
    return set(state.column("SELECT id FROM last_seen WHERE spared_at > ?", moment))


def _set(state: Database, ids: Collection[str], column: str, value: int | None) -> None:
    if ids:
        upsert = f"INSERT INTO last_seen (id, {column}) SELECT value, ?1 FROM json_each(?2) WHERE true"
        state.run(f"{upsert} ON CONFLICT (id) DO UPDATE SET {column} = ?1", value, each(ids))
