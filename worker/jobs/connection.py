"""Reaches the Redis of a home: the configured one, or else its private one."""

from typing import Any, Self
from urllib.parse import urlsplit

import redis

from dsh_steward.producers.messages import FILE_CHANGED, SESSION_CREATED
from dsh_steward.worker.core.errors import StewardError, UsageError
from dsh_steward.worker.jobs.server import PrivateServer, find_program, private_pool
from dsh_steward.worker.steward import Steward

JOBS_QUEUE = "jobs"  # what other programs submit
SWEEPS_QUEUE = "sweeps"
EDITS_QUEUE = "edits"
BULK_QUEUE = "bulk"
QUEUES = (JOBS_QUEUE, SWEEPS_QUEUE, EDITS_QUEUE, BULK_QUEUE, SESSION_CREATED, FILE_CHANGED)
TIMEOUT_SECONDS = 5

_PROBE = "return redis.call('SET', KEYS[2], 1, 'PX', 1)"


class RedisConnection:
    """Entering it makes sure that the server is there. `client` alone only looks."""

    def __init__(self, steward: Steward) -> None:
        home, url = steward.home, steward.settings.redis_url
        self.namespace = steward.namespace
        self._server = None if url else PrivateServer(home)
        if url is None:
            self.address = "its private socket"
            self.client = redis.Redis(connection_pool=private_pool(home))
            return
        try:
            parts = urlsplit(url)
            self.client = redis.Redis.from_url(url, protocol=2, socket_connect_timeout=TIMEOUT_SECONDS)
            # Passwords can stand before the host and in the query.
            self.address = (
                f"{parts.scheme}://{parts.hostname or ''}{f':{parts.port}' if parts.port else ''}{parts.path}"
            )
            if (
                "@" in parts.path + parts.query + parts.fragment
                and parts.scheme != "unix"
                and "@" not in parts.netloc
            ):
                raise ValueError
        except ValueError:
            raise UsageError(
                "redis_url is not a valid URL; percent-encode any / # ? or @ in its password"
            ) from None

    def find_server(self) -> None:
        """Installs Redis if it must, which takes long enough for someone to want to interrupt it."""
        if self._server:
            find_program()

    def __enter__(self) -> Self:
        if self._server:
            self._server.join()
        if problem := self.problem():
            self.__exit__()
            raise StewardError(problem)
        return self

    def __exit__(self, *_: object) -> None:
        if self._server:
            self._server.leave()

    def problem(self) -> str | None:
        try:
            # Unlike a ping, this needs the rights that the queues need.
            self.client.eval(_PROBE, 2, self.namespace, f"{self.namespace}:probe")
        except (redis.RedisError, OSError, TypeError) as error:  # TypeError: an unknown option in the URL
            return self.explain(error)
        return None

    def depth(self, queue: str) -> int:
        length: Any = self.client.llen(f"{self.namespace}:{queue}")
        return int(length)

    def explain(self, error: Exception) -> str:
        is_denied = isinstance(error, redis.exceptions.NoPermissionError)
        remedy = f"; its user needs the keys ~{self.namespace}*" * is_denied
        return f"Redis at {self.address} cannot be used: {' '.join(str(error).split())}{remedy}"

    def revive(self) -> None:
        if self._server:
            self._server.revive()
