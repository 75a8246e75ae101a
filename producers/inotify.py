"""A watch of limited depth, on watchdog's inotify reader.

watchdog's own Linux watch follows every folder: through the worker's staging, where it loses track
of them, and down a nest so deep that its recursion ends the thread.
"""

import ctypes
import errno
import os
from collections.abc import Callable

from watchdog import events
from watchdog.observers.inotify_c import (
    InotifyConstants,
    InotifyEvent,
    InotifyFD,
    Mask,
    inotify_add_watch,
)

from dsh_steward.producers.folders import Folders
from dsh_steward.producers.handlers import Handler

_MASK = Mask(
    InotifyConstants.IN_CREATE
    | InotifyConstants.IN_MODIFY
    | InotifyConstants.IN_MOVED_FROM
    | InotifyConstants.IN_MOVED_TO
    | InotifyConstants.IN_DELETE
    | InotifyConstants.IN_DONT_FOLLOW
)


class TreeWatch(InotifyFD):
    """It keeps one path for each folder, where the reader's own table would take a kilobyte."""

    def __init__(self, root: str, handler: Handler, on_limit: Callable[[OSError], None]) -> None:
        super().__init__()
        self._root = root
        self._handler = handler
        self._on_limit = on_limit
        self._folders = Folders()  # below the root, so "" or "/project/session"
        self._root_watch = self._watch("")
        self._has_root = True
        self._watch_below("")
        self.start()

    def is_alive(self) -> bool:
        return super().is_alive() and self._has_root

    def handle_event(self, event: InotifyEvent) -> None:
        if event.is_queue_overflow:
            self._watch_below("")
            self._handler.dispatch(events.EventsLostEvent(self._root))
        elif event.is_ignored:
            self._folders.remove(event.wd)
            self._has_root &= event.wd != self._root_watch
        elif event.name and (folder := self._folders.get(event.wd)) is not None:
            self._pass_on(event, folder)

    def _pass_on(self, event: InotifyEvent, folder: str) -> None:
        name = f"{folder}/{os.fsdecode(event.name)}"
        path, has_arrived = self._root + name, event.is_create or event.is_moved_to
        if not event.is_directory:
            self._handler.dispatch(
                (events.FileCreatedEvent if has_arrived else events.FileModifiedEvent)(path)
            )
        elif has_arrived:
            self._add(name, is_news=True)
        else:
            self._handler.dispatch(events.DirDeletedEvent(path))

    def _add(self, folder: str, *, is_news: bool) -> None:
        """The event comes after the watch, so it covers whatever was written there before."""
        try:
            if self._handler.follows(folder[1:]):
                self._watch(folder)
                self._watch_below(folder, is_news=is_news)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EMFILE):
                self._on_limit(error)
        if is_news:
            self._handler.dispatch(events.DirCreatedEvent(self._root + folder))

    def _watch_below(self, folder: str, *, is_news: bool = False) -> None:
        if folder.count("/") < self._handler.depth:
            for entry in list(os.scandir(self._root + folder)):
                if entry.is_dir(follow_symlinks=False):
                    self._add(f"{folder}/{entry.name}", is_news=is_news)

    def _watch(self, folder: str) -> int:
        """A folder that has moved keeps its number."""
        watch: int = inotify_add_watch(self._inotify_fd, os.fsencode(self._root + folder), _MASK)
        if watch < 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        self._folders.put(watch, folder)
        return watch
