"""Runs one task of a job, and records what comes of it."""

import sqlite3
from pathlib import Path
from typing import NamedTuple

import redis
import structlog

from dsh_steward.worker.audit.record import Event, Outcome
from dsh_steward.worker.core import flock
from dsh_steward.worker.core.clock import HOUR_MS, now_ms
from dsh_steward.worker.core.errors import Contended, MustWait, Refusal, StewardError, describe
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.jobs import records
from dsh_steward.worker.jobs.connection import RedisConnection
from dsh_steward.worker.jobs.locks import RedisLocks
from dsh_steward.worker.operations import dispatch
from dsh_steward.worker.queries import naming
from dsh_steward.worker.requests import codec
from dsh_steward.worker.requests.base import ForIds
from dsh_steward.worker.requests.codec import Task
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction.attempt import Attempt

MAX_STARTS = 10  # a task that kills its worker this often is given up
CONTENDED_PAUSE_MS = 50
SHORTEST_PAUSE_MS = 250
LONGEST_PAUSE_MS = 3000

_log = structlog.get_logger()


class _Row(NamedTuple):
    job: str
    request: str
    starts: int
    kind: str
    cause: str
    created_at: int
    cancelled: bool


def claim_path(home: Home, task_id: int) -> Path:
    return home.run / f"task-{task_id}.claim"


def run_task(steward: Steward, connection: RedisConnection, task_id: int) -> None:
    """A second delivery finds the task claimed or gone, and does nothing."""
    state = steward.state
    with flock.claiming(claim_path(steward.home, task_id)) as mine:
        query = (
            "SELECT job, tasks.request, starts, kind, cause, created_at, cancelled"
            " FROM tasks JOIN jobs ON jobs.id = job WHERE tasks.id = ? AND due_at <= ?"
        )
        if not mine or not (found := state.rows(query, task_id, now_ms())):
            return
        row = _Row(*found[0])
        state.run("UPDATE tasks SET starts = starts + 1 WHERE id = ?", task_id)
        locks = RedisLocks(connection.client, connection.namespace)
        attempt = Attempt(steward, row.kind, row.job, task_id, row.cause, locks)
        try:
            _perform(attempt, row)
        except redis.RedisError as error:
            _postpone(attempt, row, connection.explain(error))
        except sqlite3.OperationalError as error:
            _postpone(attempt, row, f"our own records cannot be written: {error}")
        except MustWait as wait:
            _postpone(attempt, row, None if isinstance(wait, Contended) else str(wait))


def _perform(attempt: Attempt, row: _Row) -> None:
    task = codec.decode(row.request)
    attempt.finish_earlier()
    hours = attempt.steward.settings.job_expiry_hours
    if row.cancelled:
        _give_up(attempt, task, Refusal("the job was cancelled"), "cancelled")
    elif now_ms() - row.created_at > hours * HOUR_MS and not row.starts:
        _give_up(attempt, task, Refusal(f"the job expired after waiting {hours:g} hours"), "expired")
    elif row.starts >= MAX_STARTS:
        _give_up(
            attempt, task, StewardError(f"the worker died {MAX_STARTS} times while running this"), "failed"
        )
    else:
        try:
            dispatch.perform(attempt, task)
        except (MustWait, redis.RedisError, sqlite3.OperationalError):
            raise
        except Exception as error:
            if not isinstance(error, StewardError | OSError):
                _log.exception("job.crashed", job=attempt.job)
            attempt.finish_earlier()
            _give_up(attempt, task, error, "refused" if isinstance(error, Refusal) else "failed")
        else:
            _conclude(attempt, None)


def _give_up(attempt: Attempt, task: Task, error: Exception, outcome: Outcome) -> None:
    attempt.follow_ups.clear()
    if isinstance(task, ForIds):
        names = attempt.without_result(task.ids)
        attempt.reject(
            (name, error) for name in attempt.without_result(naming.as_ids(attempt.catalog, names))
        )
    attempt.steward.state.run("UPDATE jobs SET error = ? WHERE id = ?", describe(error), attempt.job)
    _conclude(attempt, outcome)


def _conclude(attempt: Attempt, outcome: Outcome | None) -> None:
    """Replace the task with its follow-ups, and end the job if nothing is left."""
    state = attempt.steward.state
    attempt.steward.audit.flush()  # whoever sees the job ended can read its records
    with state.transaction():
        state.run("DELETE FROM tasks WHERE id = ?", attempt.task)
        created_at = state.value("SELECT created_at FROM jobs WHERE id = ?", attempt.job)
        state.run_many(
            "INSERT INTO tasks (job, request, due_at, waiting_for) VALUES (?, ?, ?, ?)",
            [
                (attempt.job, codec.encode(task), _next_try(created_at) if reason else 0, reason)
                for task, reason in attempt.follow_ups
            ],
        )
        ahead = sum(len(task.ids) for task, _ in attempt.follow_ups if isinstance(task, ForIds))
        state.run(
            "UPDATE jobs SET stopped_as = ifnull(?1, stopped_as),"
            " total = ifnull(total, ?2 + (SELECT count(*) FROM results WHERE job = ?3)) WHERE id = ?3",
            outcome,
            ahead,
            attempt.job,
        )
        if state.value("SELECT 1 FROM tasks WHERE job = ?", attempt.job) is None:
            _end_job(attempt)


def _end_job(attempt: Attempt) -> None:
    state = attempt.steward.state
    seen = set(state.column("SELECT DISTINCT outcome FROM results WHERE job = ?", attempt.job))
    stopped_as, error = state.rows("SELECT stopped_as, error FROM jobs WHERE id = ?", attempt.job)[0]
    worst: Outcome = "failed" if "failed" in seen else "refused" if "refused" in seen else "done"
    outcome = stopped_as or worst
    state.run("UPDATE jobs SET outcome = ?, finished_at = ? WHERE id = ?", outcome, now_ms(), attempt.job)
    if outcome == "done":  # only a retry needs the request, which may hold a title or a first message
        state.run("UPDATE jobs SET request = '' WHERE id = ?", attempt.job)
    if seen or error or attempt.cause not in records.AUTOMATIC_CAUSES:
        attempt.steward.audit.add(
            [Event("job.finished", None, attempt.job, attempt.cause, outcome, error, attempt.action)]
        )
        _log.info("job.finished", job=attempt.job, kind=attempt.action, cause=attempt.cause, outcome=outcome)


def _postpone(attempt: Attempt, row: _Row, reason: str | None) -> None:
    due_at = _next_try(row.created_at) if reason else now_ms() + CONTENDED_PAUSE_MS
    state = attempt.steward.state
    if reason and reason != state.value("SELECT waiting_for FROM tasks WHERE id = ?", attempt.task):
        _log.info("job.waiting", job=attempt.job, kind=attempt.action, reason=reason)
    update = "UPDATE tasks SET due_at = ?, waiting_for = ?, sent_at = NULL, starts = 0 WHERE id = ?"
    state.run(update, due_at, reason, attempt.task)


def _next_try(created_at: int) -> int:
    """Soon at first, when someone is probably watching."""
    now = now_ms()
    return now + min(max((now - created_at) // 10, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS)
