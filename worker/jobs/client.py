"""Waits for a job, and brings up Redis and a worker for as long as no other is there."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

from dsh_steward.worker.jobs import doorbell, records
from dsh_steward.worker.jobs.records import Job
from dsh_steward.worker.steward import Steward

SHORTEST_POLL_SECONDS = 0.002
LONGEST_POLL_SECONDS = 0.05
CHECK_WORKER_SECONDS = 0.2


def poll_pause(elapsed: float) -> float:
    """Short jobs are noticed at once, and long ones cost little to watch."""
    return min(max(elapsed / 20, SHORTEST_POLL_SECONDS), LONGEST_POLL_SECONDS)


class Client:
    def __init__(self, steward: Steward) -> None:
        self._steward = steward
        self._own_worker = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._own_worker.close()

    def ensure_worker(self) -> None:
        if doorbell.ring(self._steward.home):
            return
        from dsh_steward.worker.jobs import logs
        from dsh_steward.worker.jobs.connection import RedisConnection
        from dsh_steward.worker.jobs.worker import Worker

        logs.configure(verbose=False)
        connection = RedisConnection(self._steward.home, self._steward.settings.redis_url)
        self._own_worker.enter_context(connection)
        self._own_worker.enter_context(Worker(self._steward, connection))

    def wait(self, job_id: str, patience: float, on_progress: Callable[[Job], None] | None = None) -> Job:
        """Until the job ends, or has done nothing but wait for `patience` seconds."""
        started = moving_at = time.monotonic()
        checked_at = 0.0
        while not (job := records.get(self._steward.home, job_id)).has_ended:
            now = time.monotonic()
            if job.state != "waiting":
                moving_at = now
            elif now - moving_at >= patience:
                break
            if now - checked_at > CHECK_WORKER_SECONDS:  # the worker may have been another command's
                checked_at = now
                self.ensure_worker()
            if on_progress:
                on_progress(job)
            time.sleep(poll_pause(now - started))
        return job
