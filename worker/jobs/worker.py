"""A worker: dramatiq's threads, and the loop that feeds them and the audit stream."""

import sqlite3
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, Self

import dramatiq
import redis
import structlog

from dsh_steward.worker.audit.stream import Feed
from dsh_steward.worker.core.errors import StewardError, describe
from dsh_steward.worker.jobs import actors, doorbell, presence, queue, runner
from dsh_steward.worker.jobs.broker import Broker
from dsh_steward.worker.jobs.connection import BULK_QUEUE, EDITS_QUEUE, JOBS_QUEUE, QUEUES, RedisConnection
from dsh_steward.worker.jobs.dispatcher import ANY_TASK_ACTOR, Dispatcher
from dsh_steward.worker.requests import codec
from dsh_steward.worker.steward import Steward

TICK_SECONDS = 1.0
FLOODED_TICK_SECONDS = 0.05  # while submissions pour in, a tick for each would take longer than they do
BULK_THREADS = 3  # so that an export and a sync leave one for a move
IDLE_THREAD_WAKE_MS = 3_600_000

_log = structlog.get_logger()


class _Activity(dramatiq.Middleware):
    """Counts the messages in hand, and makes a dead letter of one whose actor has raised."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._count = 0

    @property
    def actor_options(self) -> set[str]:
        return {"throws"}

    def before_process_message(self, broker: Any, message: Any) -> None:
        with self._changed:
            self._count += 1

    def after_process_message(
        self, broker: Any, message: Any, *, result: Any = None, exception: Any = None
    ) -> None:
        if exception is not None:
            message.fail()
        with self._changed:
            self._count -= 1
            self._changed.notify_all()

    def wait_until_idle(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._count)


class Worker:
    """Leaving it lets the current tasks end. Those that have not started stay for the next worker."""

    def __init__(self, steward: Steward, connection: RedisConnection) -> None:
        self._steward = steward
        self._connection = connection
        threads = dict.fromkeys(QUEUES, 1) | {EDITS_QUEUE: steward.settings.threads, BULK_QUEUE: BULK_THREADS}
        bury = partial(queue.record_dead_letter, steward, cause=actors.QUEUE_CAUSE)
        self._broker = Broker(connection, threads, bury)
        self._activity = _Activity()
        self._broker.add_middleware(self._activity)
        self._threads = dramatiq.Worker(
            self._broker, worker_threads=sum(threads.values()), worker_timeout=IDLE_THREAD_WAKE_MS
        )
        self._dispatcher = Dispatcher(steward, self._broker)
        self._feed = Feed(
            connection.client, connection.namespace, steward.home.audit, steward.settings.audit_stream_length
        )
        self._loop = threading.Thread(target=self._dispatch, name="dispatcher", daemon=True)
        self.after_task: Callable[[], None] | None = None
        for kind, task in codec.TASKS_BY_KIND.items():
            self.declare(actors.queue_for(task), kind, actors.TaskMessage, self._run_task)
        self.declare(JOBS_QUEUE, ANY_TASK_ACTOR, actors.TaskMessage, self._run_task)
        self.declare(JOBS_QUEUE, "submit", actors.Submission, partial(actors.accept, steward))

    def declare(
        self, queue_name: str, name: str, shape: type[actors.T], act: Callable[[actors.T], None]
    ) -> None:
        actors.declare(self._steward, self._broker, queue_name, name, shape, act)

    def __enter__(self) -> Self:
        presence.beat(self._steward.home, "worker")
        self._listener = doorbell.Listener(self._steward.home)
        self._threads.start()
        self._loop.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._broker.closing.set()
        self._listener.wake()
        self._loop.join()
        self._listener.close()
        self._activity.wait_until_idle()
        self._threads.stop(timeout=0)  # they are idle, and would take long to notice
        with suppress(redis.RedisError, OSError, sqlite3.Error, StewardError):  # the next worker does it
            self._steward.audit.flush()
            self._feed.catch_up(self._steward.audit.last_seq())
            queue.prune(self._steward)

    def _run_task(self, message: actors.TaskMessage) -> None:
        if not self._broker.closing.is_set():
            runner.run_task(self._steward, self._connection, message.task)
            if self.after_task:
                self.after_task()
            self._steward.drop_caches()
        doorbell.ring(self._steward.home)

    def _dispatch(self) -> None:
        last_problem = None
        while not self._broker.closing.is_set():
            pause, problem = TICK_SECONDS, None
            presence.beat(self._steward.home, "worker")
            try:
                problem = self._tick()
                pause = queue.seconds_until_due(self._steward, TICK_SECONDS)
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
                self._dispatcher.send_ready()
            finally:
                steward.audit.flush()
            self._feed.catch_up(steward.audit.last_seq())
            if self._connection.depth(JOBS_QUEUE):
                self._broker.closing.wait(FLOODED_TICK_SECONDS)
        except redis.RedisError as error:
            self._connection.revive()
            if self._connection.problem() or not isinstance(error, redis.ConnectionError):
                queue.note_outage(steward, self._connection.explain(error))
            return self._connection.explain(error)
        return None
