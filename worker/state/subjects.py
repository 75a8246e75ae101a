"""What jobs are about, for a list of them."""

from dsh_steward.worker.core.database import Database

_WAITING_FOR_IT = (
    "SELECT DISTINCT session FROM tasks CROSS JOIN task_sessions ON task = id WHERE job = ? LIMIT ?"
)


def first_of(state: Database, job: str, limit: int) -> list[str]:
    """The ids of its first results, or else of the sessions that it is to change."""
    found: list[str] = state.column("SELECT id FROM results WHERE job = ? LIMIT ?", job, limit)
    return found or state.column(_WAITING_FOR_IT, job, limit)
