"""Runs one task of a job, and records what comes of it."""

import sqlite3
from pathlib import Path
from typing import NamedTuple

import redis
import structlog

from worker.audit.record import Event, Outcome
from worker.core import flock
from worker.core.clock import HOUR_MS, now_ms
from worker.core.errors import Contended, MustWait, Refusal, StewardError, describe
from worker.core.home import Home
from worker.jobs import records
from worker.jobs.connection import RedisConnection
from worker.jobs.locks import RedisLocks
from worker.operations import dispatch, naming, requests
from worker.operations.requests import Batch, Task
from worker.operations.steward import Steward
from worker.operations.work import Work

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
        work = Work(steward, row.kind, row.job, task_id, row.cause, locks)
        try:
            _attempt(work, row)
        except redis.RedisError as error:
            _postpone(work, row, connection.explain(error))
        except sqlite3.OperationalError as error:
            _postpone(work, row, f"our own records cannot be written: {error}")
        except MustWait as wait:
            _postpone(work, row, None if isinstance(wait, Contended) else str(wait))


def _attempt(work: Work, row: _Row) -> None:
    task = requests.decode(row.request)
    work.finish_earlier()
    hours = work.steward.settings.job_expiry_hours
    if row.cancelled:
        _give_up(work, task, Refusal("the job was cancelled"), "cancelled")
    elif now_ms() - row.created_at > hours * HOUR_MS and not row.starts:
        _give_up(work, task, Refusal(f"the job expired after waiting {hours:g} hours"), "expired")
    elif row.starts >= MAX_STARTS:
        _give_up(work, task, StewardError(f"the worker died {MAX_STARTS} times while running this"), "failed")
    else:
        try:
            dispatch.perform(work, task)
        except (MustWait, redis.RedisError, sqlite3.OperationalError):
            raise
        except Exception as error:
            if not isinstance(error, StewardError | OSError):
                _log.exception("job.crashed", job=work.job)
            work.finish_earlier()
            _give_up(work, task, error, "refused" if isinstance(error, Refusal) else "failed")
        else:
            _conclude(work, None)


def _give_up(work: Work, task: Task, error: Exception, outcome: Outcome) -> None:
    work.follow_ups.clear()
    if isinstance(task, Batch):
        names = work.without_result(task.ids)
        work.reject((name, error) for name in work.without_result(naming.as_ids(work.catalog, names)))
    work.steward.state.run("UPDATE jobs SET error = ? WHERE id = ?", describe(error), work.job)
    _conclude(work, outcome)


def _conclude(work: Work, outcome: Outcome | None) -> None:
    """Replace the task with its follow-ups, and end the job if nothing is left."""
    state = work.steward.state
    work.steward.audit.flush()  # whoever sees the job ended can read its records
    with state.transaction():
        state.run("DELETE FROM tasks WHERE id = ?", work.task)
        created_at = state.value("SELECT created_at FROM jobs WHERE id = ?", work.job)
        state.run_many(
            "INSERT INTO tasks (job, request, due_at, waiting_for) VALUES (?, ?, ?, ?)",
            [
                (work.job, requests.encode(task), _next_try(created_at) if reason else 0, reason)
                for task, reason in work.follow_ups
            ],
        )
        ahead = sum(len(task.ids) for task, _ in work.follow_ups if isinstance(task, Batch))
        state.run(
            "UPDATE jobs SET stopped_as = ifnull(?1, stopped_as),"
            " total = ifnull(total, ?2 + (SELECT count(*) FROM results WHERE job = ?3)) WHERE id = ?3",
            outcome,
            ahead,
            work.job,
        )
        if state.value("SELECT 1 FROM tasks WHERE job = ?", work.job) is None:
            _end_job(work)


def _end_job(work: Work) -> None:
    state = work.steward.state
    seen = set(state.column("SELECT DISTINCT outcome FROM results WHERE job = ?", work.job))
    stopped_as, error = state.rows("SELECT stopped_as, error FROM jobs WHERE id = ?", work.job)[0]
    worst: Outcome = "failed" if "failed" in seen else "refused" if "refused" in seen else "done"
    outcome = stopped_as or worst
    state.run("UPDATE jobs SET outcome = ?, finished_at = ? WHERE id = ?", outcome, now_ms(), work.job)
    if outcome == "done":  # only a retry needs the request, which may hold a title or a first message
        state.run("UPDATE jobs SET request = '' WHERE id = ?", work.job)
    if seen or error or work.cause not in records.AUTOMATIC_CAUSES:
        work.steward.audit.add(
            [Event("job.finished", None, work.job, work.cause, outcome, error, work.action)]
        )
        _log.info("job.finished", job=work.job, kind=work.action, cause=work.cause, outcome=outcome)


def _postpone(work: Work, row: _Row, reason: str | None) -> None:
    due_at = _next_try(row.created_at) if reason else now_ms() + CONTENDED_PAUSE_MS
    state = work.steward.state
    if reason and reason != state.value("SELECT waiting_for FROM tasks WHERE id = ?", work.task):
        _log.info("job.waiting", job=work.job, kind=work.action, reason=reason)
    update = "UPDATE tasks SET due_at = ?, waiting_for = ?, sent_at = NULL, starts = 0 WHERE id = ?"
    state.run(update, due_at, reason, work.task)


def _next_try(created_at: int) -> int:
    """Soon at first, when someone is probably watching."""
    now = now_ms()
    return now + min(max((now - created_at) // 10, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS)
