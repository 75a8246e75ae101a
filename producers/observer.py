"""Runs watchdog in a process of its own: `python -m dsh_steward.producers.observer`.

Each line of standard input is the `Roots` to watch, and each line of output a queue and a hint. It
ends with its input. Inside a worker, watchdog's threads would fight a batch move for the GIL.
"""

import os
import sys
import threading
import time
from collections import deque

import msgspec
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from dsh_steward.producers import handlers, inotify
from dsh_steward.producers.backlog import Backlog
from dsh_steward.producers.messages import FILE_CHANGED, Hint, Roots

# After a quiet spell the first change goes out at once. What follows it is gathered for this long.
COALESCE_SECONDS = 0.02


class Watches:
    def __init__(self, backlog: Backlog) -> None:
        self._backlog = backlog
        self._observer = Observer()
        self._observer.start()
        self._arrivals: deque[str] = deque()
        self._watches: dict[tuple[str, int], ObservedWatch | None] = {}

    def follow(self, roots: Roots) -> None:
        """A root may not exist yet, and git may remove one and make it again."""
        sessions = os.path.realpath(roots.sessions)
        wanted: dict[str, handlers.Handler] = {
            sessions: handlers.SessionsHandler(self._backlog, sessions, roots.staging_name, self._arrivals),
            os.path.realpath(roots.storages): handlers.StoragesHandler(self._backlog),
        }
        for project, folder in roots.projects.items():
            if not os.path.islink(folder):
                wanted[folder] = handlers.ProjectHandler(self._backlog, project)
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
        self._rewatch_arrivals(sessions)

    def _rewatch_arrivals(self, sessions: str) -> None:
        """The hint covers whatever was written there while no watch was."""
        if folders := list({self._arrivals.popleft() for _ in range(len(self._arrivals))}):
            for emitter in self._observer.emitters:
                if emitter.watch.path == sessions:
                    inotify.rewatch(emitter, (f"{sessions}/{folder}" for folder in folders))
            self._backlog.add(FILE_CHANGED, Hint(folders=folders))

    def _watch(self, path: str, handler: handlers.Handler) -> ObservedWatch | None:
        recursive = not isinstance(handler, handlers.StoragesHandler)
        try:
            return self._observer.schedule(
                handler, path, recursive=recursive, event_filter=handlers.EVENT_FILTER
            )
        except OSError as error:
            print(
                f"{path!r} cannot be watched ({error.strerror}); only the periodic scan covers it.",
                file=sys.stderr,
            )
            return None


def _report(backlog: Backlog) -> None:
    while backlog.has_news.wait():
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(backlog.take()))
        sys.stdout.buffer.flush()
        time.sleep(COALESCE_SECONDS)


def main() -> None:
    inotify.tune()
    backlog = Backlog()
    watches = Watches(backlog)
    for number, line in enumerate(sys.stdin.buffer):
        watches.follow(msgspec.json.decode(line, type=Roots))
        if number == 0:  # so that the first output also says that the watches are in place
            backlog.add(FILE_CHANGED, Hint(everything=True))
            threading.Thread(target=_report, args=(backlog,), daemon=True).start()
    os._exit(0)  # nothing is left to save, and taking down 100,000 watches one by one is slow


if __name__ == "__main__":
    main()
