"""A worker: dramatiq's threads, and the loop that feeds them and the audit stream."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Self

import dramatiq
import redis
import structlog

from dsh_steward.worker.audit.stream import Feed
from dsh_steward.worker.core.clock import now_ms
from dsh_steward.worker.core.errors import describe
from dsh_steward.worker.jobs import actors, dispatcher, doorbell, runner
from dsh_steward.worker.jobs.broker import Broker
from dsh_steward.worker.jobs.connection import JOBS_QUEUE, RedisConnection
from dsh_steward.worker.steward import Steward

TICK_SECONDS = 1.0

_log = structlog.get_logger()


class Worker:
    """Leaving it lets the current tasks end. Those that have not started stay for the next worker."""

    def __init__(self, steward: Steward, connection: RedisConnection) -> None:
        self._steward = steward
        self._connection = connection
        self._broker = Broker(connection, partial(actors.record_dead_letter, steward))
        self._threads = dramatiq.Worker(self._broker, worker_threads=steward.settings.threads)
        self._feed = Feed(
            connection.client, connection.namespace, steward.home.audit, steward.settings.audit_stream_length
        )
        self._loop = threading.Thread(target=self._dispatch, name="dispatcher", daemon=True)
        self._activity = threading.Condition()
        self._active = 0
        self._started_at = now_ms()
        self.on_tick: Callable[[], None] | None = None
        self.declare(JOBS_QUEUE, dispatcher.TASK_ACTOR, actors.TaskMessage, self._run_task)
        self.declare(JOBS_QUEUE, actors.SUBMIT_ACTOR, actors.Submission, partial(actors.accept, steward))

    def declare(self, queue: str, name: str, shape: type[actors.T], act: Callable[[actors.T], None]) -> None:
        def counted(message: actors.T) -> None:
            with self._at_work():
                act(message)

        actors.declare(self._steward, self._broker, queue, name, shape, counted)

    def __enter__(self) -> Self:
        self._listener = doorbell.Listener(self._steward.home)
        self._threads.start()
        self._loop.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._broker.closing.set()
        self._listener.wake()
        self._loop.join()
        self._listener.close()
        with self._activity:
            self._activity.wait_for(lambda: not self._active)
        self._threads.stop(timeout=0)  # they are idle, and would take a second to notice
        self._steward.audit.flush()
        with suppress(redis.RedisError):
            self._feed.catch_up(self._steward.audit.last_seq())

    def _run_task(self, message: actors.TaskMessage) -> None:
        if self._broker.closing.is_set():
            self._steward.state.run("UPDATE tasks SET sent_at = NULL WHERE id = ?", message.task)
        else:
            runner.run_task(self._steward, self._connection, message.task)
        doorbell.ring(self._steward.home)

    @contextmanager
    def _at_work(self) -> Iterator[None]:
        with self._activity:
            self._active += 1
        try:
            yield
        finally:
            with self._activity:
                self._active -= 1
                self._activity.notify_all()

    def _dispatch(self) -> None:
        last_problem = None
        while not self._broker.closing.is_set():
            pause, problem = TICK_SECONDS, None
            try:
                problem = self._tick()
                pause = dispatcher.seconds_until_due(self._steward.home, TICK_SECONDS)
            except Exception as error:  # such as a full disk; the next tick tries again
                problem = describe(error)
            if problem and problem != last_problem:
                _log.error("worker.hindered", problem=problem)
            last_problem = problem
            self._listener.wait(pause)

    def _tick(self) -> str | None:
        steward = self._steward
        try:
            try:
                if self.on_tick:
                    self.on_tick()
                dispatcher.send_due(steward.home, self._broker, self._started_at)
            finally:
                steward.audit.flush()
            self._feed.catch_up(steward.audit.last_seq())
        except redis.RedisError as error:
            self._connection.revive()
            if self._connection.problem() or not isinstance(error, redis.ConnectionError):
                dispatcher.note_outage(steward.home, self._connection.explain(error))
            return self._connection.explain(error)
        return None
