"""Gathers a burst of changes into few messages, in bounded memory."""

import threading

from dsh_steward.producers.messages import FILE_CHANGED, MAX_FOLDERS, SESSION_CREATED, Hint


class Backlog:
    def __init__(self) -> None:
        self.has_news = threading.Event()
        self._lock = threading.Lock()
        self._created: set[str] = set()
        self._changed: set[str] = set()
        self._projects: set[str] = set()
        self._registry = self._everything = False

    def add(self, queue: str, hint: Hint) -> None:
        with self._lock:
            (self._created if queue == SESSION_CREATED else self._changed).update(hint.folders)
            self._projects.update(hint.projects)
            self._registry |= hint.registry
            self._everything |= hint.everything
            if len(self._created) + len(self._changed) > MAX_FOLDERS:  # a scan is cheaper by now
                self._created, self._changed, self._everything = set(), set(), True
        self.has_news.set()

    def take(self) -> list[tuple[str, Hint]]:
        with self._lock:
            self.has_news.clear()
            created = Hint(folders=sorted(self._created))
            changed = Hint(
                1,
                sorted(self._changed - self._created),
                self._registry,
                sorted(self._projects),
                self._everything,
            )
            self._created, self._changed, self._projects = set(), set(), set()
            self._registry = self._everything = False
        return [
            (queue, hint)
            for queue, hint in ((SESSION_CREATED, created), (FILE_CHANGED, changed))
            if hint != Hint()
        ]
