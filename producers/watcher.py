"""Watches a home and puts what changes on the queues, with a periodic scan behind it."""

import os
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import dramatiq
import msgspec
import redis
import structlog
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from producers import handlers
from producers.backlog import Backlog
from producers.messages import FILE_CHANGED, Hint

# After a quiet spell the first change goes out at once. What follows it is gathered for this long.
COALESCE_SECONDS = 0.02
CHECK_ROOTS_SECONDS = 1.0
RETRY_SECONDS = 0.5

_log = structlog.get_logger()


class Roots(NamedTuple):
    sessions: Path
    staging_name: str
    storages: Path
    projects: Callable[[], Mapping[str, Path]]  # the folder of carried sessions, by project


def _message(queue: str, hint: Hint) -> "dramatiq.Message[Any]":
    """Each queue has one actor, of its own name."""
    return dramatiq.Message(queue, queue, (), {"version": hint.version} | msgspec.to_builtins(hint), {})


class Watcher:
    def __init__(self, roots: Roots, broker: dramatiq.Broker, scan_seconds: float) -> None:
        self._roots = roots
        self._broker = broker
        self._scan_seconds = scan_seconds
        self._backlog = Backlog()
        self._observer = Observer()
        self._watches: dict[tuple[str, int], ObservedWatch | None] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="watcher", daemon=True)

    def __enter__(self) -> "Watcher":
        self._observer.start()
        self._follow_roots()
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._backlog.has_news.set()
        self._thread.join()
        self._observer.stop()

    def _run(self) -> None:
        next_check = next_scan = 0.0
        while not self._stopping.is_set():
            now = time.monotonic()
            try:
                if now >= next_scan:
                    next_scan = now + self._scan_seconds
                    self._backlog.add(FILE_CHANGED, Hint(everything=True))
                if now >= next_check:
                    next_check = now + CHECK_ROOTS_SECONDS
                    self._follow_roots()
                if self._backlog.has_news.wait(min(next_check, next_scan) - now):
                    self._send()
            except Exception as error:  # a watcher that has died would look like a quiet home
                _log.error("watcher.failed", error=repr(error))
                self._stopping.wait(RETRY_SECONDS)

    def _send(self) -> None:
        for queue, hint in self._backlog.take():
            try:
                self._broker.enqueue(_message(queue, hint))
            except redis.RedisError:
                self._backlog.add(queue, hint)
                self._stopping.wait(RETRY_SECONDS)
        self._stopping.wait(COALESCE_SECONDS)

    def _follow_roots(self) -> None:
        """A root may not exist yet, and git may remove one and make it again."""
        sessions = os.path.realpath(self._roots.sessions)
        wanted: dict[str, handlers.Handler] = {
            sessions: handlers.SessionsHandler(self._backlog, sessions, self._roots.staging_name),
            os.path.realpath(self._roots.storages): handlers.StoragesHandler(self._backlog),
        }
        for project, folder in self._roots.projects().items():
            if not folder.is_symlink():
                wanted[str(folder)] = handlers.ProjectHandler(self._backlog, project)
        present = {(path, os.stat(path).st_ino) for path in wanted if os.path.isdir(path)}
        # A watch ends when its root is removed, and the new folder may get the same inode.
        alive = {emitter.watch for emitter in self._observer.emitters if emitter.is_alive()}
        for root, watch in list(self._watches.items()):
            if root not in present or (watch and watch not in alive):
                del self._watches[root]
                if watch:
                    self._observer.unschedule(watch)
        for root in present - self._watches.keys():
            self._watches[root] = self._watch(root[0], wanted[root[0]])
            self._backlog.add(FILE_CHANGED, Hint(everything=True))

    def _watch(self, path: str, handler: handlers.Handler) -> ObservedWatch | None:
        recursive = not isinstance(handler, handlers.StoragesHandler)
        try:
            return self._observer.schedule(
                handler, path, recursive=recursive, event_filter=handlers.EVENT_FILTER
            )
        except OSError as error:
            _log.warning("watcher.scanning_only", path=path, cause=error.strerror)
            return None
