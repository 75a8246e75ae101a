"""Reaches the Redis of a home: the configured one, or else its private one."""

from typing import Any, Self
from urllib.parse import urlsplit

import redis

from dsh_steward.producers.messages import FILE_CHANGED, SESSION_CREATED
from dsh_steward.worker.core.errors import StewardError, UsageError
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.jobs.server import PrivateServer, private_pool

JOBS_QUEUE = "jobs"
QUEUES = (JOBS_QUEUE, SESSION_CREATED, FILE_CHANGED)
TIMEOUT_SECONDS = 5


class RedisConnection:
    """Entering it makes sure that the server is there. `client` alone only looks."""

    def __init__(self, home: Home, url: str | None) -> None:
        self.namespace = home.namespace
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
            self.client.ping()
        except (redis.RedisError, OSError, TypeError) as error:  # TypeError: an unknown option in the URL
            return self.explain(error)
        return None

    def depth(self, queue: str) -> int:
        length: Any = self.client.llen(f"{self.namespace}:{queue}")
        return int(length)

    def explain(self, error: Exception) -> str:
        return f"Redis at {self.address} cannot be used: {' '.join(str(error).split())}"

    def revive(self) -> None:
        if self._server:
            self._server.revive()
