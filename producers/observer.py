"""Runs watchdog in a process of its own: `python -m dsh_steward.producers.observer`.

Each line of standard input is the `Roots` to watch, and each line of output a queue and a hint. It
ends with its input. Inside a worker, watchdog's threads would fight a batch move for the GIL.
"""

import os
import sys
import threading
import time
from typing import Protocol

import msgspec

from dsh_steward.producers import handlers
from dsh_steward.producers.backlog import Backlog
from dsh_steward.producers.messages import FILE_CHANGED, INCOMPLETE, Hint, Roots

# After a quiet spell the first change goes out at once. What follows it is gathered for this long.
COALESCE_SECONDS = 0.01

_output = threading.Lock()


class Watch(Protocol):
    def is_alive(self) -> bool: ...

    def stop(self) -> None: ...


class Watches:
    def __init__(self, backlog: Backlog) -> None:
        self._backlog = backlog
        self._watches: dict[tuple[str, int], Watch | None] = {}
        self._is_incomplete = False

    def follow(self, roots: Roots) -> None:
        """A root may not exist yet, and git may remove one and make it again."""
        sessions = os.path.realpath(roots.sessions)
        wanted: dict[str, handlers.Handler] = {
            sessions: handlers.SessionsHandler(self._backlog, sessions, roots.staging_name),
            os.path.realpath(roots.storages): handlers.StoragesHandler(self._backlog),
        }
        for project, folder in roots.projects.items():
            if not os.path.islink(folder):
                wanted[folder] = handlers.ProjectHandler(self._backlog, project)
        present = {(path, os.stat(path).st_ino) for path in wanted if os.path.isdir(path)}
        for root, watch in list(self._watches.items()):
            # A watch ends when its root is removed, and the new folder may get the same inode.
            if root not in present or (watch and not watch.is_alive()):
                del self._watches[root]
                if watch:
                    watch.stop()
        for root in present - self._watches.keys():
            self._watches[root] = self._start(root[0], wanted[root[0]])
            wanted[root[0]].on_start()

    def _start(self, path: str, handler: handlers.Handler) -> Watch | None:
        try:
            if sys.platform == "linux":
                from dsh_steward.producers.inotify import TreeWatch

                return TreeWatch(path, handler, self._note_incomplete)
            from watchdog.observers import Observer

            observer = Observer()
            observer.schedule(handler, path, recursive=handler.depth > 0, event_filter=handlers.EVENT_FILTER)
            observer.start()
            return observer
        except OSError as error:
            self._note_incomplete(error)
            return None

    def _note_incomplete(self, error: OSError) -> None:
        if not self._is_incomplete:
            self._is_incomplete = True
            print(
                f"Not all can be watched ({error.strerror}); the periodic scan covers the rest.",
                file=sys.stderr,
            )
            _write([(INCOMPLETE, Hint())])


def _write(hints: list[tuple[str, Hint]]) -> None:
    with _output:
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(hints))
        sys.stdout.buffer.flush()


def _report(backlog: Backlog) -> None:
    while backlog.has_news.wait():
        _write(backlog.take())
        time.sleep(COALESCE_SECONDS)


def main() -> None:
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
