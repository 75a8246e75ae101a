"""Waits for a job, for every surface."""

import math
import time
from collections.abc import Callable

from dsh_steward.worker.jobs import presence
from dsh_steward.worker.state import jobs
from dsh_steward.worker.state.jobs import Job
from dsh_steward.worker.steward import Steward

SHORTEST_POLL_SECONDS = 0.002
LONGEST_POLL_SECONDS = 0.02
LOOK_SECONDS = 0.1


def wait(
    steward: Steward,
    job_id: str,
    *,
    patience: float,
    limit: float = math.inf,
    on_look: Callable[[Job], None] | None = None,
) -> Job:
    """Until the job ends, has done nothing but wait for `patience` seconds, or `limit` has passed."""
    started = moving_at = looked_at = time.monotonic()
    while not jobs.has_ended(steward.state, job_id):
        now = time.monotonic()
        if now - started >= limit:
            break
        if now - looked_at >= LOOK_SECONDS:
            looked_at, job = now, jobs.get(steward.state, job_id)
            if on_look:
                on_look(job)
            if not job.has_ended and presence.is_silent(steward.home, "worker"):
                job.state, job.waiting_for = "waiting", presence.SILENT_WORKER
            if job.state != "waiting":
                moving_at = now
            elif now - moving_at >= patience:
                return job
        # Short jobs are noticed at once, and long ones cost little to watch.
        time.sleep(min(max((now - started) / 50, SHORTEST_POLL_SECONDS), LONGEST_POLL_SECONDS))
    return jobs.get(steward.state, job_id)
