"""The private Redis of a home: started by the first process that needs it, stopped by the last."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import redis

from dsh_steward.worker.core import durable, flock, sockets
from dsh_steward.worker.core.errors import StewardError, describe
from dsh_steward.worker.core.home import Home

START_SECONDS = 30
POLL_SECONDS = 0.002


class PrivateServer:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._data = home.steward / "redis"
        self._turn = home.run / "redis-turn.lock"  # held to start or stop it
        self._users = home.run / "redis-users.lock"  # shared by all who need it
        self._alive = home.run / "redis-alive.lock"  # held by the server itself
        self._child: subprocess.Popen[bytes] | None = None
        self._use: int | None = None

    def join(self) -> None:
        with flock.holding(self._turn):
            self._use = flock.acquire(self._users, wait=True, shared=True)
        self.revive()

    def revive(self) -> None:
        with flock.holding(self._turn):
            if flock.is_held(self._alive):
                return
            program = find_program()
            if not self._start(program):
                # Its files may be from another Redis version. Jobs and audit are all in the home.
                durable.remove(self._data)
                if not self._start(program):
                    raise StewardError(f"{program} did not start; see {self._data / 'redis.log'}")

    def leave(self) -> None:
        if not durable.exists(self._home.run):  # the home was renamed, and its locks with it
            self._reap()
            return
        with flock.holding(self._turn):
            if self._use is not None:
                os.close(self._use)
            last = flock.acquire(self._users)
            if last is None:
                return
            os.close(last)
            with suppress(redis.RedisError):
                self._client().shutdown(nosave=True)
            deadline = time.monotonic() + START_SECONDS
            while flock.is_held(self._alive) and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
            self._reap()
            sockets.release(self._home.redis_socket)

    def _start(self, program: str) -> bool:
        self._reap()
        options = {
            "port": "0",
            "unixsocket": sockets.reserve(self._home.redis_socket),
            "unixsocketperm": "600",
            "appendonly": "yes",
            "auto-aof-rewrite-min-size": "1mb",  # each start replays the file
            "save": "",
            "hz": "2",  # its housekeeping, which is most of what it costs when idle
            "loglevel": "warning",
        }
        alive = flock.acquire(self._alive, wait=True)
        assert alive is not None
        try:
            with open(durable.make_directory(self._data) / "redis.log", "wb", opener=durable.private) as log:
                self._child = subprocess.Popen(
                    [program, *(word for name, value in options.items() for word in (f"--{name}", value))],
                    cwd=self._data,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    pass_fds=[alive],
                    start_new_session=True,  # Ctrl-C must not stop it before the jobs that use it
                    umask=0o077,
                )
        finally:
            os.close(alive)
        deadline = time.monotonic() + START_SECONDS
        while self._child.poll() is None and time.monotonic() < deadline:
            with suppress(redis.RedisError), self._client() as client:
                return bool(client.ping())
            time.sleep(POLL_SECONDS)
        return False

    def _reap(self) -> None:
        if self._child:
            self._child.kill()
            self._child.wait()
            self._child = None

    def _client(self) -> redis.Redis:
        return redis.Redis(connection_pool=private_pool(self._home))


def private_pool(home: Home) -> redis.ConnectionPool:
    class Connection(redis.UnixDomainSocketConnection):
        def _connect(self) -> socket.socket:
            """The socket's short path is new at each start."""
            self.path = sockets.locate(home.redis_socket) or str(home.redis_socket)
            connected: socket.socket = super()._connect()  # type: ignore[no-untyped-call]
            return connected

    return redis.ConnectionPool(connection_class=Connection, path=str(home.redis_socket), protocol=2)


def find_program() -> str:
    if found := shutil.which("redis-server") or shutil.which("valkey-server"):
        return found
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dsh-steward"
    prefix, mark = cache / "redis", cache / "redis.installed"
    with flock.holding(durable.make_directory(cache) / "install.lock"):
        if not (mark.exists() and (prefix / "bin/redis-server").exists()):
            print(
                f"No redis-server is on PATH. Installing conda-forge's into {prefix}, once.", file=sys.stderr
            )
            _install(prefix)
            mark.touch()
    return str(prefix / "bin/redis-server")


def _install(prefix: Path) -> None:
    """In a process of its own, so that the worker does not keep the solver's memory and threads."""
    command = [
        sys.executable,
        "-P",
        str(Path(__file__).with_name("conda_forge.py")),
        "redis-server",
        str(prefix),
    ]
    try:
        subprocess.run(command, check=True, capture_output=True, text=True)
    except subprocess.CalledProcessError as error:
        cause = (error.stderr.strip().splitlines() or [describe(error)])[-1]
        raise StewardError(
            f"Redis could not be installed ({cause}); install redis-server, or set redis_url"
        ) from None
