"""Puts due tasks on the queue, and again if they went missing: with a killed worker or a wiped Redis."""

import dramatiq

from dsh_steward.worker.core import flock
from dsh_steward.worker.core.clock import SECOND_MS, now_ms
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.jobs.broker import Broker
from dsh_steward.worker.jobs.connection import JOBS_QUEUE
from dsh_steward.worker.jobs.runner import claim_path

TASK_ACTOR = "run-task"
RESEND_MS = 2 * SECOND_MS
# A short queue lets a task that is sent again go ahead of a long backlog.
QUEUE_WINDOW = 32


def send_due(home: Home, broker: Broker, started_at: int) -> None:
    """What was sent before this worker `started_at` may have gone with the last one."""
    now = now_ms()
    due = home.state.rows(
        "SELECT id, sent_at FROM tasks WHERE due_at <= ? AND (sent_at IS NULL OR sent_at < ?)"
        " ORDER BY id LIMIT ?",
        now,
        max(now - RESEND_MS, started_at),
        8 * QUEUE_WINDOW,
    )
    idle = [
        task_id for task_id, sent_at in due if sent_at is None or not flock.is_held(claim_path(home, task_id))
    ]
    if not idle:
        return
    chosen = idle[: max(QUEUE_WINDOW - broker.connection.depth(JOBS_QUEUE), 0)]
    if chosen:
        home.state.run_many(
            "UPDATE tasks SET sent_at = ? WHERE id = ?", [(now, task_id) for task_id in chosen]
        )
    for task_id in chosen:
        broker.enqueue(dramatiq.Message(JOBS_QUEUE, TASK_ACTOR, (), {"version": 1, "task": task_id}, {}))


def seconds_until_due(home: Home, longest: float) -> float:
    now = now_ms()
    soonest = home.state.value("SELECT min(due_at) FROM tasks WHERE due_at > ?", now)
    return longest if soonest is None else min((soonest - now) / SECOND_MS, longest)


def note_outage(home: Home, reason: str) -> None:
    """So that `jobs`, and a command that is waiting, can say why nothing happens."""
    if home.state.value("SELECT 1 FROM tasks WHERE waiting_for IS NULL AND starts = 0"):
        home.state.run("UPDATE tasks SET waiting_for = ? WHERE waiting_for IS NULL AND starts = 0", reason)
