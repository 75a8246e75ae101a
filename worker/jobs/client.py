"""Brings up Redis and a worker for a command, for as long as no other worker is there."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Self

from dsh_steward.worker.core import signals
from dsh_steward.worker.jobs import doorbell, waiting
from dsh_steward.worker.state import jobs
from dsh_steward.worker.state.jobs import Job
from dsh_steward.worker.steward import Steward


class Client:
    def __init__(self, steward: Steward) -> None:
        self._steward = steward
        self._own_worker = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with signals.deferred():  # sessions may be out of the store just now
            self._own_worker.close()

    def ensure_worker(self) -> None:
        if doorbell.ring(self._steward.home):
            return
        from dsh_steward.worker.jobs import logs
        from dsh_steward.worker.jobs.connection import RedisConnection
        from dsh_steward.worker.jobs.worker import Worker

        logs.configure(verbose=False)
        connection = RedisConnection(self._steward)
        connection.find_server()
        with signals.deferred():
            self._own_worker.enter_context(connection)
            self._own_worker.enter_context(Worker(self._steward, connection))

    def wait(self, job_id: str, patience: float, on_progress: Callable[[Job], None] | None = None) -> Job:
        def on_look(job: Job) -> None:
            self.ensure_worker()  # the worker may have been another command's
            if on_progress:
                on_progress(job)

        if not jobs.has_ended(self._steward.state, job_id):
            self.ensure_worker()
        return waiting.wait(self._steward, job_id, patience=patience, on_look=on_look)
