"""Runs one task of a job, and tells the queue what came of it."""

import sqlite3
from contextlib import ExitStack

import redis
import structlog

from dsh_steward.worker.audit.record import Outcome
from dsh_steward.worker.core import flock, space
from dsh_steward.worker.core.errors import Contended, MustWait, Refusal, StewardError, describe
from dsh_steward.worker.jobs import queue, sharing
from dsh_steward.worker.jobs.connection import RedisConnection
from dsh_steward.worker.jobs.locks import RedisLocks
from dsh_steward.worker.jobs.queue import Stop, StoredTask
from dsh_steward.worker.operations import dispatch
from dsh_steward.worker.queries import naming
from dsh_steward.worker.requests import codec
from dsh_steward.worker.requests.base import ForIds
from dsh_steward.worker.requests.codec import FollowUp, Task
from dsh_steward.worker.requests.writing import New, Relocate, Rename
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.families import LARGE_BATCH_SESSIONS

MAX_STARTS = 10  # a task that kills its worker this often is given up

_log = structlog.get_logger()


def run_task(steward: Steward, connection: RedisConnection, task_id: int | None) -> None:
    """A second delivery finds the task claimed or gone, and does nothing."""
    first = task_id
    while task_id is not None:
        with ExitStack() as claims:
            if not claims.enter_context(flock.claiming(queue.claim_path(steward.home, task_id))):
                return
            space.release_if_full(steward.home)
            if company := sharing.claim_company(steward, task_id, claims):
                _run_together(steward, connection, company)
                return
            stored = queue.start(steward, task_id, is_kept=task_id != first)
            task_id = _run(steward, connection, stored) if stored else None


def _run_together(steward: Steward, connection: RedisConnection, company: list[StoredTask]) -> None:
    queue.count_starts(steward, company)
    try:
        sharing.perform(steward, company, RedisLocks(connection.client, connection.namespace))
        outcomes = queue.conclude_together(steward, company)
    except Exception:  # alone, each meets the obstacle in the usual way, if it is concerned at all
        for stored in company:
            _run(steward, connection, stored)
    else:
        for stored, outcome in zip(company, outcomes, strict=True):
            _log_end(stored, outcome)


def _run(steward: Steward, connection: RedisConnection, stored: StoredTask) -> int | None:
    """Returns a follow-up that is not worth another trip through Redis."""
    locks = RedisLocks(connection.client, connection.namespace)
    attempt = Attempt(steward, stored.job_kind, stored.job, stored.id, stored.cause, locks)
    attempt.closes_terminals = stored.closes_terminals
    try:
        stop = _perform(attempt, stored)
        follow_ups = [] if stop else attempt.follow_ups
        keep = len(follow_ups) == 1 and _is_small(follow_ups[0])
        ids, outcome = queue.conclude(steward, stored, follow_ups, stop, keep=keep)
    except redis.RedisError as error:
        _postpone(steward, stored, connection.explain(error))
    except (sqlite3.OperationalError, OSError) as error:
        _postpone(steward, stored, f"our own records cannot be written: {describe(error)}")
    except MustWait as wait:
        _postpone(steward, stored, None if isinstance(wait, Contended) else str(wait))
    else:
        _log_end(stored, outcome)
        return ids[0] if keep else None
    return None


def _perform(attempt: Attempt, stored: StoredTask) -> Stop | None:
    steward, task = attempt.steward, None
    attempt.finish_earlier()
    try:
        task = codec.decode(stored.request, stored.request_version)
        if reason := _why_not_start(steward, stored):
            return _give_up(attempt, task, *reason)
        task = queue.share_that_can_start(steward, stored, task)
        try:
            dispatch.perform(attempt, task)
        except OSError:
            if not attempt.has_succeeded():
                raise
            attempt.follow_ups.clear()
            dispatch.perform(attempt, task)  # one passing error must not fail a job that may be complete
    except (MustWait, redis.RedisError, sqlite3.OperationalError):
        raise
    except Exception as error:
        if not isinstance(error, StewardError | OSError):
            _log.exception("job.crashed", job=attempt.job)
        attempt.finish_earlier()
        return _give_up(attempt, task, error, "refused" if isinstance(error, Refusal) else "failed")
    return None


def _why_not_start(steward: Steward, stored: StoredTask) -> tuple[StewardError, Outcome] | None:
    if stored.cancelled:
        return Refusal("the job was cancelled"), "cancelled"
    if queue.has_expired(steward, stored) and not stored.starts:
        return Refusal(
            f"the job expired after waiting {steward.settings.job_expiry_hours:g} hours"
        ), "expired"
    if stored.starts >= MAX_STARTS:
        return StewardError(f"the worker died {MAX_STARTS} times while running this"), "failed"
    return None


def _give_up(attempt: Attempt, task: Task | None, error: Exception, outcome: Outcome) -> Stop | None:
    """None if an earlier attempt, or its recovery, has done it all."""
    if isinstance(task, ForIds) and task.ids:
        names = attempt.not_yet_matched(attempt.without_result(task.ids))
        if not (left := attempt.without_result(naming.as_ids(attempt.catalog, names))):
            return None
        attempt.reject((each, error) for each in left)
    elif isinstance(task, New | Rename | Relocate) and attempt.has_succeeded():
        return None
    return Stop(outcome, describe(error))


def _postpone(steward: Steward, stored: StoredTask, reason: str | None) -> None:
    if reason and reason != stored.waiting_for:
        _log.info("job.waiting", job=stored.job, kind=stored.job_kind, reason=reason)
    space.release_if_full(steward.home)
    queue.postpone(steward, stored, reason)


def _log_end(stored: StoredTask, outcome: Outcome | None) -> None:
    if outcome and stored.cause != "file-changed":
        _log.info("job.finished", job=stored.job, kind=stored.job_kind, cause=stored.cause, outcome=outcome)


def _is_small(follow_up: FollowUp) -> bool:
    task = follow_up.task
    return not follow_up.waiting_for and isinstance(task, ForIds) and len(task.ids) < LARGE_BATCH_SESSIONS
