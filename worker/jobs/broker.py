"""Dramatiq's Redis broker, with a consumer that starts a message at once and survives a bad one.

Keys, as dramatiq lays them out: `<namespace>:<queue>` lists message ids, `….msgs` holds the bodies,
`….XQ` the dead letters, and `<namespace>:__acks__.<worker>.<queue>` what a worker has taken.
"""

import json
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import dramatiq
import msgspec
import redis
from dramatiq.brokers.redis import MAINTENANCE_SCALE, RedisBroker
from msgspec import Struct

from dsh_steward.worker.jobs.connection import RedisConnection

MAX_MESSAGE_BYTES = 32 << 20
HEARTBEAT_TIMEOUT_MS = 5000
BLOCK_SECONDS = 3  # under the heartbeat's time-out, and the socket's
RECONNECT_SECONDS = 0.2


class _Options(Struct):
    redis_message_id: str


class _Envelope(Struct):
    actor_name: str
    kwargs: dict[str, Any]
    options: _Options


class Broker(RedisBroker):
    """No retries, delays or time limits: the job records do that work, and survive a Redis restart."""

    def __init__(
        self,
        connection: RedisConnection,
        threads: Mapping[str, int] | None = None,
        on_dead_letter: Callable[[str], None] | None = None,
    ) -> None:
        super().__init__(  # type: ignore[no-untyped-call]
            client=connection.client,
            namespace=connection.namespace,
            middleware=[],
            heartbeat_timeout=HEARTBEAT_TIMEOUT_MS,
            maintenance_chance=MAINTENANCE_SCALE,  # every fetch looks for a dead worker's messages
        )
        self.connection = connection
        self._threads = threads or {}  # by queue
        self.on_dead_letter = on_dead_letter
        self.closing = threading.Event()

    def declare_queue(self, queue_name: str) -> None:
        """Without the delay queue, whose consumer would only poll."""
        self.queues.add(queue_name)

    def consume(self, queue_name: str, prefetch: int = 1, timeout: int = 5000) -> dramatiq.Consumer:
        return _Consumer(self, queue_name, self._threads[queue_name])


class _Consumer(dramatiq.Consumer):
    def __init__(self, broker: Broker, queue_name: str, capacity: int) -> None:
        self._broker = broker
        self._queue = queue_name
        self._key = f"{broker.namespace}:{queue_name}"
        # Taking no more than can start leaves the rest to the home's other workers.
        self._room = threading.Semaphore(capacity)

    def __next__(self) -> dramatiq.MessageProxy | None:
        if self._broker.closing.is_set():
            time.sleep(RECONNECT_SECONDS)
            return None
        has_room = self._room.acquire(timeout=BLOCK_SECONDS)
        message = None
        try:
            bodies = self._broker.do_fetch(self._queue, int(has_room))  # also our heartbeat
            if bodies:
                message = self._decode(bodies[0])
            elif has_room:
                # Moves the last id onto itself: a way to sleep until the list has one, and take nothing.
                self._broker.client.blmove(self._key, self._key, BLOCK_SECONDS, "RIGHT", "RIGHT")
        except (redis.RedisError, OSError, ValueError):
            time.sleep(RECONNECT_SECONDS)
        finally:
            if has_room and message is None:
                self._room.release()
        return message

    def ack(self, message: dramatiq.MessageProxy) -> None:
        self._finish(self._broker.do_ack, message)

    def nack(self, message: dramatiq.MessageProxy) -> None:
        self._finish(self._broker.do_nack, message)

    def requeue(self, messages: Iterable[dramatiq.MessageProxy]) -> None:
        for message in messages:
            self._finish(self._broker.do_requeue, message)

    def _finish(self, command: Callable[[str, str], object], message: dramatiq.MessageProxy) -> None:
        self._room.release()
        with suppress(redis.RedisError):  # at worst it is delivered again
            command(self._queue, message.options["redis_message_id"])

    def _decode(self, body: bytes | None) -> dramatiq.MessageProxy | None:
        try:
            if body is None or len(body) > MAX_MESSAGE_BYTES:
                raise ValueError(f"it has no body, or one over the limit of {MAX_MESSAGE_BYTES >> 20} MiB")
            envelope = msgspec.convert(json.loads(body), _Envelope)
            actor = self._broker.actors.get(envelope.actor_name)
            if actor is None or actor.queue_name != self._queue:
                raise ValueError("this queue has no such actor")
        except (ValueError, RecursionError) as error:
            self._bury(body, f"a message on {self._queue} is malformed: {error}")
            return None
        options = {"redis_message_id": envelope.options.redis_message_id}
        return dramatiq.MessageProxy(
            dramatiq.Message(self._queue, actor.actor_name, (envelope.kwargs,), {}, options)
        )

    def _bury(self, body: bytes | None, reason: str) -> None:
        """A fetch gives only the body, so the id is looked up among those that we have taken."""
        broker = self._broker
        taken: Any = broker.client.smembers(f"{broker.namespace}:__acks__.{broker.broker_id}.{self._queue}")
        for message_id in taken:
            if broker.client.hget(f"{self._key}.msgs", message_id) == body:
                broker.do_nack(self._queue, message_id)
        if broker.on_dead_letter:
            broker.on_dead_letter(reason)
