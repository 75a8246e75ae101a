"""Job records. They live in the home, so a job that was accepted survives whatever happens to Redis."""

import os
from typing import Any, Literal

import msgspec
from msgspec import Struct

from dsh_steward.worker.core.clock import DAY_MS, HOUR_MS, now_ms
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.jobs import doorbell
from dsh_steward.worker.queries import naming
from dsh_steward.worker.requests import codec
from dsh_steward.worker.requests.base import ForIds
from dsh_steward.worker.requests.codec import Request
from dsh_steward.worker.state import results

KEEP_MS = 90 * DAY_MS
KEEP_UNEVENTFUL_MS = HOUR_MS
DEAD_LETTER = "dead_letter"
AUTOMATIC_CAUSES = ("session-created", "file-changed", "timer")

State = Literal["queued", "running", "waiting", "done", "refused", "failed", "cancelled", "expired"]

_UNEVENTFUL = (
    f"(cause IN {AUTOMATIC_CAUSES} AND outcome IS 'done'"
    " AND NOT EXISTS (SELECT 1 FROM results WHERE job = jobs.id))"
)
_SELECT = """
SELECT id, kind, cause,
    coalesce(outcome, (
        SELECT CASE WHEN count(waiting_for) = count(*) THEN 'waiting'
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
    state: State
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


def new_id() -> str:
    return os.urandom(6).hex()


def submit(home: Home, request: Request, cause: str, job_id: str | None = None) -> str:
    """Accepting the same job id again changes nothing."""
    job_id, text = job_id or new_id(), codec.encode(request)
    with home.state.transaction():
        insert = "INSERT OR IGNORE INTO jobs (id, kind, request, cause, created_at) VALUES (?, ?, ?, ?, ?)"
        if home.state.run(insert, job_id, request.kind, text, cause, now_ms()):
            home.state.run("INSERT INTO tasks (job, request) VALUES (?, ?)", job_id, text)
    doorbell.ring(home)
    return job_id


def get(home: Home, job_id: str) -> Job:
    return Job(*home.state.rows(f"{_SELECT} WHERE id = ?", job_id)[0])


def named(home: Home, name: str) -> Job:
    return get(home, naming.job_named(home.state, name))


def recent(home: Home, limit: int, *, uneventful: bool = False) -> list[Job]:
    """Those that have not ended come first, however old."""
    ended = f"WHERE outcome IS NOT NULL AND (? OR NOT {_UNEVENTFUL}) ORDER BY created_at DESC LIMIT ?"
    return [
        *unfinished(home),
        *(Job(*row) for row in home.state.rows(f"{_SELECT} {ended}", uneventful, limit)),
    ]


def unfinished(home: Home) -> list[Job]:
    query = f"{_SELECT} WHERE id IN (SELECT job FROM tasks) ORDER BY created_at DESC"
    return [Job(*row) for row in home.state.rows(query)]


def has_unfinished(home: Home, request: Request, cause: str) -> bool:
    query = "SELECT 1 FROM jobs WHERE id IN (SELECT job FROM tasks) AND cause = ? AND request = ? LIMIT 1"
    return home.state.value(query, cause, codec.encode(request)) is not None


def cancel(home: Home, job: Job) -> None:
    """What is under way is finished. A worker then drops the rest and records that."""
    with home.state.transaction():
        home.state.run("UPDATE jobs SET cancelled = 1 WHERE id = ?", job.id)
        home.state.run("UPDATE tasks SET due_at = 0, waiting_for = NULL WHERE job = ?", job.id)
    doorbell.ring(home)


def require_cancellable(job: Job) -> None:
    if job.has_ended:
        raise Refusal(f"job {job.id} has already ended ({job.state})")


def retry_request(home: Home, job: Job) -> Request:
    """The job's request, less the ids that succeeded."""
    if not job.has_ended or job.state == "done":
        raise Refusal(f"job {job.id} is {job.state}, so there is nothing to retry")
    text = home.state.value("SELECT request FROM jobs WHERE id = ?", job.id)
    if job.kind == DEAD_LETTER and not text:
        raise Refusal(f"this message holds no request that could be run ({job.error}); send it again, mended")
    request = codec.parse(text)
    if isinstance(request, ForIds) and job.kind != DEAD_LETTER:
        ids = [result.id for result in results.of_job(home.state, job.id) if not result.ok]
        return msgspec.structs.replace(request, ids=ids)
    return request


def report(home: Home, job: Job) -> dict[str, Any]:
    """What a change prints with `--json`, and what the HTTP API answers."""
    return {"job": job.id} | outcome_fields(results.of_job(home.state, job.id), job.error, job.waiting_for)


def outcome_fields(found: list[results.Result], error: str | None, waiting_for: str | None) -> dict[str, Any]:
    rows: list[dict[str, Any]] = [
        {"id": each.id, "ok": each.ok}
        | ({"reason" if each.ok else "error": each.reason} if each.reason else {})
        for each in found
    ]
    if error and all(each.ok for each in found):  # or a reader of the results alone would see success
        rows.append({"id": None, "ok": False, "error": error})
    return {"results": rows} | {
        key: text for key, text in (("error", error), ("waiting_for", waiting_for)) if text
    }


def prune(home: Home) -> None:
    """The audit keeps the history. Records are kept for as long as `undo` is likely to want them."""
    old = f"SELECT id FROM jobs WHERE finished_at < ? OR (finished_at < ? AND {_UNEVENTFUL})"
    times = (now_ms() - KEEP_MS, now_ms() - KEEP_UNEVENTFUL_MS)
    with home.state.transaction():
        ids = [(job_id,) for job_id in home.state.column(old, *times)]
        home.state.run_many("DELETE FROM results WHERE job = ?", ids)
        home.state.run_many("DELETE FROM jobs WHERE id = ?", ids)
