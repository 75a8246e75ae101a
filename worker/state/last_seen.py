"""Each session as it was last seen: when it was archived, and when it was last brought back."""

from collections.abc import Collection

from dsh_steward.worker.core.clock import now_ms
from dsh_steward.worker.core.database import IN_LIST, Database, each
from dsh_steward.worker.host.change import Change

# The values of `unswept`, which keep a creation from being missed or swept away.
_SWEPT, AWAITS_SWEEP, _IN_SWEEP = 0, 1, 2


def note_change(state: Database, change: Change, left_out: Collection[str], created: Collection[str]) -> None:
    add(state, created, is_creation=True)
    touch(state, [placement.id for placement in change.place])
    note_archived(state, [session_id for session_id in change.archive if session_id not in left_out])
    note_restored(state, change.restore)
    forget(state, change.forget)


def add(state: Database, ids: Collection[str], *, is_creation: bool) -> None:
    rows = [(session_id, AWAITS_SWEEP if is_creation else _SWEPT) for session_id in ids]
    state.run_many("INSERT OR IGNORE INTO known (id, unswept) VALUES (?, ?)", rows)


def note_first_use(state: Database, ids: Collection[str]) -> None:
    state.run(f"UPDATE known SET unswept = ? WHERE id {IN_LIST}", AWAITS_SWEEP, each(ids))


def touch(state: Database, ids: Collection[str]) -> None:
    _set(state, ids, "touched_at", now_ms())


def note_archived(state: Database, ids: Collection[str]) -> None:
    _set(state, ids, "archived_at", now_ms())


def note_restored(state: Database, ids: Collection[str]) -> None:
    _set(state, ids, "archived_at", None)
    touch(state, ids)


def forget(state: Database, ids: Collection[str]) -> None:
    state.run(f"DELETE FROM known WHERE id {IN_LIST}", each(ids))


def archive_times(state: Database) -> dict[str, int]:
    return dict(state.rows("SELECT id, archived_at FROM known WHERE archived_at IS NOT NULL"))


def touch_times(state: Database) -> dict[str, int]:
    return dict(state.rows("SELECT id, touched_at FROM known WHERE touched_at IS NOT NULL"))


def recent_creations(state: Database) -> set[str]:
    return set(state.column("SELECT id FROM known WHERE unswept"))


def owes_sweep(state: Database) -> bool:
    return state.value("SELECT 1 FROM known WHERE unswept AND unswept = ? LIMIT 1", AWAITS_SWEEP) is not None


def hand_to_sweep(state: Database) -> None:
    """Call in the transaction that submits the sweep."""
    state.run(
        "UPDATE known SET unswept = iif(unswept = ?, ?, ?) WHERE unswept", AWAITS_SWEEP, _IN_SWEEP, _SWEPT
    )


def _set(state: Database, ids: Collection[str], column: str, value: int | None) -> None:
    upsert = f"INSERT INTO known (id, {column}) VALUES (?1, ?2) ON CONFLICT (id) DO UPDATE SET {column} = ?2"
    state.run_many(upsert, [(session_id, value) for session_id in ids])
