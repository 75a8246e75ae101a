"""Puts what the observer sees on the queues, with a periodic scan behind it."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import dramatiq
import msgspec
import redis
import structlog

from dsh_steward.producers.backlog import Backlog
from dsh_steward.producers.messages import FILE_CHANGED, INCOMPLETE, Hint, Roots

CHECK_ROOTS_SECONDS = 1.0
RETRY_SECONDS = 0.5
MAX_QUEUED_HINTS = 100  # past this no worker is reading, and the backlog gathers the rest

_log = structlog.get_logger()
_read_line = msgspec.json.Decoder(tuple[str, Hint]).decode


class Watcher:
    def __init__(
        self,
        roots: Callable[[], Roots],
        broker: dramatiq.Broker,
        depth: Callable[[str], int],
        scan_seconds: Callable[[], float],
    ) -> None:
        self.sees_everything = True
        self._depth = depth
        self._roots = roots
        self._broker = broker
        self._scan_seconds = scan_seconds
        self._backlog = Backlog()
        self._observer: subprocess.Popen[bytes] | None = None
        self._has_begun = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)

    def __enter__(self) -> Self:
        """Returns once changes are being seen."""
        self._thread.start()
        try:
            self._has_begun.wait()
        except KeyboardInterrupt:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._backlog.has_news.set()
        self._thread.join()
        if self._observer:
            self._observer.kill()
            self._observer.wait()

    def _run(self) -> None:
        next_check, next_scan = 0.0, time.monotonic() + self._scan_seconds()
        while not self._stopping.is_set():
            now = time.monotonic()
            try:
                if now >= next_scan:
                    next_scan = now + self._scan_seconds()
                    self._backlog.add(FILE_CHANGED, Hint(everything=True))
                if now >= next_check:
                    next_check = now + CHECK_ROOTS_SECONDS
                    self._tell_roots()
                if self._backlog.has_news.wait(min(next_check, next_scan) - now):
                    self._send()
            except Exception as error:  # a watcher that has died would look like a quiet home
                _log.error("watcher.failed", error=repr(error))
                self._has_begun.set()
                self._stopping.wait(RETRY_SECONDS)

    def _send(self) -> None:
        for queue, hint in self._backlog.take():
            with suppress(redis.RedisError):
                if self._depth(queue) < MAX_QUEUED_HINTS:
                    self._broker.enqueue(_message(queue, hint))
                    continue
            self._backlog.add(queue, hint)
            self._stopping.wait(RETRY_SECONDS)

    def _tell_roots(self) -> None:
        """Also starts the observer, and starts it again if it has died."""
        if self._observer is None or self._observer.poll() is not None:
            self._observer = subprocess.Popen(
                [sys.executable, "-P", "-m", "dsh_steward.producers.observer"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,  # Ctrl-C is for us to handle
            )
            threading.Thread(
                target=self._listen, args=(self._observer,), name="observer", daemon=True
            ).start()
        assert self._observer.stdin
        self._observer.stdin.write(msgspec.json.encode(self._roots()) + b"\n")
        self._observer.stdin.flush()

    def _listen(self, observer: "subprocess.Popen[bytes]") -> None:
        try:
            for line in observer.stdout or ():
                queue, hint = _read_line(line)
                if queue == INCOMPLETE:
                    self.sees_everything = False
                else:
                    self._backlog.add(queue, hint)
                    self._has_begun.set()
        finally:
            self._has_begun.set()


def _message(queue: str, hint: Hint) -> "dramatiq.Message[Any]":
    """Each queue has one actor, of its own name."""
    return dramatiq.Message(queue, queue, (), {"version": hint.version} | msgspec.to_builtins(hint), {})
