"""Reads job records. Only `jobs/queue.py` changes them."""

from typing import Literal

from msgspec import Struct

from dsh_steward.worker.core.database import Database
from dsh_steward.worker.core.errors import Refusal

DEAD_LETTER = "dead_letter"
AUTOMATIC_CAUSES = ("session-created", "file-changed", "timer")

Needs = Literal["all", "any", "none"]  # of its sessions, for a task to start
JobState = Literal["queued", "running", "waiting", "done", "refused", "failed", "cancelled", "expired"]

UNEVENTFUL = (
    f"(cause IN {AUTOMATIC_CAUSES} AND outcome IS 'done'"
    " AND NOT EXISTS (SELECT 1 FROM results WHERE job = jobs.id))"
)
_SELECT = """
SELECT id, kind, cause,
    coalesce(outcome, (
        SELECT CASE WHEN count(waiting_for) AND NOT max(waiting_for IS NULL AND NOT is_last) THEN 'waiting'
                    WHEN max(starts) OR jobs.total IS NOT NULL THEN 'running'
                    ELSE 'queued' END
        FROM tasks WHERE job = jobs.id)),
    created_at, finished_at,
    (SELECT count(*) FROM results WHERE job = jobs.id),
    (SELECT count(*) FROM results WHERE job = jobs.id AND outcome = 'done'), total,
    (SELECT max(waiting_for) FROM tasks WHERE job = jobs.id), error
FROM jobs
"""


class Job(Struct):
    id: str
    kind: str
    cause: str
    state: JobState
    created_at: int
    finished_at: int | None
    finished: int  # how many ids have a result
    succeeded: int
    total: int | None
    waiting_for: str | None
    error: str | None

    @property
    def has_ended(self) -> bool:
        return self.finished_at is not None


def get(state: Database, job_id: str) -> Job:
    return Job(*state.rows(f"{_SELECT} WHERE id = ?", job_id)[0])


def has_ended(state: Database, job_id: str) -> bool:
    """Far cheaper than `get`, which counts the results."""
    return state.value("SELECT finished_at FROM jobs WHERE id = ?", job_id) is not None


def named(state: Database, name: str) -> Job:
    """A name is an id or a unique prefix of one."""
    query = "SELECT id FROM jobs WHERE id >= ?1 AND id < ?1 || char(1114111) ORDER BY id LIMIT 2"
    found: list[str] = state.column(query, name) if name else []
    if name not in found and len(found) != 1:
        raise Refusal(f"{name!r} begins {'more than one' if found else 'no'} job's id")
    return get(state, found[0])


def recent(state: Database, limit: int, *, uneventful: bool = False) -> list[Job]:
    """Those that have not ended come first, however old."""
    ended = f"WHERE outcome IS NOT NULL AND (? OR NOT {UNEVENTFUL}) ORDER BY created_at DESC LIMIT ?"
    return [*unfinished(state), *(Job(*row) for row in state.rows(f"{_SELECT} {ended}", uneventful, limit))]


def unfinished(state: Database) -> list[Job]:
    query = f"{_SELECT} WHERE id IN (SELECT job FROM tasks) ORDER BY created_at DESC"
    return [Job(*row) for row in state.rows(query)]


def has_unfinished(state: Database, kind: str, cause: str, request: str | None) -> bool:
    """With no `request`, any of that kind counts."""
    query = "SELECT 1 FROM tasks CROSS JOIN jobs ON jobs.id = job WHERE jobs.kind = ? AND cause = ?"
    return (
        state.value(f"{query} AND jobs.request = ifnull(?, jobs.request) LIMIT 1", kind, cause, request)
        is not None
    )


def stored_request(state: Database, job_id: str) -> tuple[str, int]:
    """Its text, which is empty once the job has succeeded, and its format version."""
    text, version = state.rows("SELECT request, request_version FROM jobs WHERE id = ?", job_id)[0]
    return text, version


def counts_by_outcome(state: Database) -> dict[str, int]:
    return dict(state.rows("SELECT outcome, count(*) FROM jobs WHERE outcome NOT NULL GROUP BY outcome"))


def pending_sessions(state: Database) -> list[str]:
    """Those that an unfinished job will change."""
    return state.column("SELECT DISTINCT session FROM task_sessions")
