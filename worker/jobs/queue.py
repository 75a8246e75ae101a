"""Every change of a job's state. The records are in the home, so no Redis failure can lose a job.

submit ─▶ queued ─ start ─▶ running ─ conclude ─▶ its follow-up tasks, or ended
             ▲                 │
             └──── postpone ───┘
"""

import os
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from dsh_steward.worker.audit.record import Event, Outcome
from dsh_steward.worker.core.clock import DAY_MS, HOUR_MS, SECOND_MS, now_ms
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.jobs import doorbell, ordering
from dsh_steward.worker.requests import codec
from dsh_steward.worker.requests.base import ForIds
from dsh_steward.worker.requests.codec import FollowUp, Request, Task
from dsh_steward.worker.state import jobs, tasks
from dsh_steward.worker.state.jobs import Job
from dsh_steward.worker.state.tasks import Moment, NewTask
from dsh_steward.worker.state.tasks import Ready as Ready
from dsh_steward.worker.state.tasks import StoredTask as StoredTask
from dsh_steward.worker.steward import Steward

CONTENDED_PAUSE_MS = 50
SHORTEST_PAUSE_MS = 250
LONGEST_PAUSE_MS = 3 * SECOND_MS
READY_OF_EACH_KIND = 64
MOST_TOGETHER = 48  # fewer, so that those in the hands of a suspended worker do not hide the rest
KEEP_MS = 90 * DAY_MS
KEEP_UNEVENTFUL_MS = HOUR_MS
KEEP_ROUTINE_JOBS = 100
MAX_REASON_CHARACTERS = 300


class Stop(NamedTuple):
    """Why a task was given up as a whole."""

    outcome: Outcome
    error: str


def submit(
    steward: Steward,
    request: Request,
    cause: str,
    job_id: str | None = None,
    *,
    close_terminals: bool = False,
) -> str:
    """The same request under the same id is accepted once, however often it comes."""
    job_id, state = job_id or _new_id(), steward.state
    task = _new_task(steward, FollowUp(request), has_whole_ids=False)
    checksum = zlib.crc32(task.request.encode())
    with state.transaction():
        if tasks.add_job(state, job_id, task.kind, (task.request, codec.VERSION), checksum, cause, now_ms()):
            tasks.add(state, job_id, None, task)
        elif tasks.checksum_of(state, job_id) not in (None, checksum):
            raise Refusal(f"the job id {job_id} has been used for another request")
        if close_terminals:
            tasks.let_close_terminals(state, job_id)
    doorbell.ring(steward.home)
    return job_id


def submit_unless_pending(steward: Steward, request: Request, cause: str) -> bool:
    """Returns whether it was submitted."""
    if jobs.has_unfinished(steward.state, request.kind, cause, codec.encode(request)):
        return False
    submit(steward, request, cause)
    return True


def record_dead_letter(steward: Steward, reason: str, cause: str, request: Request | None = None) -> None:
    """As a failed job, so that it shows wherever jobs do."""
    state, job_id = steward.state, _new_id()
    reason = reason[:MAX_REASON_CHARACTERS].encode(errors="replace").decode()
    stored = (codec.encode(request) if request else "", codec.VERSION)
    with state.transaction():
        tasks.add_job(state, job_id, jobs.DEAD_LETTER, stored, 0, cause, now_ms())
        tasks.note_stop(state, job_id, "failed", reason)
        tasks.end_job(state, job_id, "failed", now_ms())
        steward.audit.add([Event("message.rejected", None, job_id, cause, "failed", reason)])
    doorbell.ring(steward.home)


def cancel(steward: Steward, job: Job, *, dry_run: bool = False) -> None:
    """What is under way is finished. A worker then drops the rest and records that."""
    if job.has_ended:
        raise Refusal(f"job {job.id} has already ended ({job.state})")
    if not dry_run:
        with steward.state.transaction():
            tasks.cancel_job(steward.state, job.id)
        doorbell.ring(steward.home)


def let_close_terminals(steward: Steward, job: Job) -> None:
    """For a job that waits because closing its session would end a terminal in dsh's sidebar."""
    tasks.let_close_terminals(steward.state, job.id)


def ready(steward: Steward) -> list[Ready]:
    """The tasks that can start, in the order asked. Those behind a waiting job are marked as waiting too."""
    while behind := tasks.behind_waiting_jobs(steward.state):
        with steward.state.transaction(durable=False):
            for task_id, job_id in behind.items():
                reason = f"job {job_id} was asked for the same session first, and is waiting"
                tasks.explain(steward.state, task_id, reason)
    return tasks.ready(steward.state, _moment(steward), READY_OF_EACH_KIND)


def seconds_until_due(steward: Steward, longest: float) -> float:
    now = now_ms()
    soonest = tasks.next_due(steward.state, now)
    return longest if soonest is None else min((soonest - now) / SECOND_MS, longest)


def note_outage(steward: Steward, reason: str) -> None:
    """So that `jobs`, and a command that is waiting, can say why nothing happens."""
    tasks.explain_unstarted(steward.state, reason)


def claim_path(home: Home, task_id: int) -> Path:
    """Whoever holds this file is the one to start the task."""
    return home.run / f"task-{task_id}.claim"


def start(steward: Steward, task_id: int, *, is_kept: bool = False) -> StoredTask | None:
    """None if it has ended, or cannot start yet."""
    moment = _moment(steward)
    if stored := tasks.if_ready(steward.state, task_id, moment._replace(latest_due=0) if is_kept else moment):
        count_starts(steward, [stored])
    return stored


def untouched_like(steward: Steward, task_id: int, kinds: Collection[str]) -> list[StoredTask]:
    """If it is of one of the `kinds`, the tasks of that kind that nothing has happened to. None overlap."""
    return tasks.untouched_like(steward.state, task_id, kinds, _moment(steward), MOST_TOGETHER)


def count_starts(steward: Steward, started: Sequence[StoredTask]) -> None:
    with steward.state.transaction(durable=False):
        tasks.count_starts(steward.state, [each.id for each in started])


def has_expired(steward: Steward, stored: StoredTask) -> bool:
    return stored.created_at < _moment(steward).expired_before


def share_that_can_start(steward: Steward, stored: StoredTask, task: Task) -> Task:
    """The ids that an earlier job has yet to change become a task of their own, and hold up no others."""
    state = steward.state
    if not isinstance(task, ForIds) or not (behind := tasks.sessions_behind_others(state, stored.id)):
        return task
    now = msgspec.structs.replace(task, ids=[name for name in task.ids if name not in behind])
    later = codec.encode(msgspec.structs.replace(task, ids=list(behind)))
    with state.transaction(durable=False):
        tasks.narrow(state, stored.id, (codec.encode(now), codec.VERSION), behind)
        tasks.add(
            state, stored.job, stored.position, NewTask(task.kind, later, codec.VERSION, stored.needs, behind)
        )
    return now


def postpone(steward: Steward, stored: StoredTask, reason: str | None) -> None:
    """With no reason, another of our own workers was in the way."""
    due_at = _next_try(stored) if reason else now_ms() + CONTENDED_PAUSE_MS
    with steward.state.transaction(durable=False):
        tasks.postpone(steward.state, stored.id, due_at, reason)


def conclude(
    steward: Steward, stored: StoredTask, follow_ups: Sequence[FollowUp], stop: Stop | None, *, keep: bool
) -> tuple[list[int], Outcome | None]:
    """Replace a task with its follow-ups. Returns their ids, and the job's outcome if nothing is left.

    To `keep` them is to start them oneself, before they come due for a dispatcher.
    """
    state = steward.state
    steward.audit.flush()  # whoever sees the job ended can read its records
    added = [_new_task(steward, each, has_whole_ids=True) for each in follow_ups]
    added = [each._replace(due_at=_next_try(stored)) if keep or each.waiting_for else each for each in added]
    with state.transaction(durable=not added):
        ids = [tasks.add(state, stored.job, stored.position, each) for each in added]
        if stop:
            tasks.note_stop(state, stored.job, *stop)
        return ids, _remove(steward, stored)


def conclude_together(steward: Steward, done: Sequence[StoredTask]) -> list[Outcome | None]:
    """For tasks that have all their results, and no follow-ups."""
    steward.audit.flush()
    with steward.state.transaction():
        return [_remove(steward, stored) for stored in done]


def prune(steward: Steward) -> None:
    """The audit keeps the history. Records are kept for as long as `undo` is likely to want them."""
    tasks.prune(steward.state, now_ms() - KEEP_MS, now_ms() - KEEP_UNEVENTFUL_MS, KEEP_ROUTINE_JOBS)


def _remove(steward: Steward, stored: StoredTask) -> Outcome | None:
    tasks.remove(steward.state, stored.id)
    tasks.note_total(steward.state, stored.job)
    return None if tasks.has_any(steward.state, stored.job) else _end_job(steward, stored)


def _end_job(steward: Steward, stored: StoredTask) -> Outcome:
    seen, stopped_as, error = tasks.how_it_went(steward.state, stored.job)
    worst = stopped_as or ("failed" if "failed" in seen else "refused" if "refused" in seen else "done")
    outcome: Outcome = msgspec.convert(worst, Outcome)
    tasks.end_job(steward.state, stored.job, outcome, now_ms())
    if seen or error or stored.cause not in jobs.AUTOMATIC_CAUSES:
        steward.audit.add(
            [Event("job.finished", None, stored.job, stored.cause, outcome, error, stored.job_kind)]
        )
    return outcome


def _new_task(steward: Steward, wanted: FollowUp, *, has_whole_ids: bool) -> NewTask:
    task = wanted.task
    sessions = ordering.sessions(steward, task, has_whole_ids=has_whole_ids)
    text, needs = codec.encode(task), ordering.needs(task)
    return NewTask(task.kind, text, codec.VERSION, needs, sessions, wanted.is_last, 0, wanted.waiting_for)


def _moment(steward: Steward) -> Moment:
    now = now_ms()
    return Moment(now, now + LONGEST_PAUSE_MS, now - round(steward.settings.job_expiry_hours * HOUR_MS))


def _next_try(stored: StoredTask) -> int:
    """Soon at first, when someone is probably watching."""
    now = now_ms()
    return now + min(max((now - stored.created_at) // 10, SHORTEST_PAUSE_MS), LONGEST_PAUSE_MS)


def _new_id() -> str:
    return os.urandom(6).hex()
