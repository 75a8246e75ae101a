"""A watch of limited depth, on watchdog's inotify reader.

watchdog's own Linux watch follows every folder: through the worker's staging, where it loses track
of them, and down a nest so deep that its recursion ends the thread.
"""

import errno
import os
import warnings
from collections.abc import Callable

from watchdog import events
from watchdog.observers.inotify_c import (
    CallbackId,
    InotifyConstants,
    InotifyEvent,
    InotifyFD,
    Mask,
    WatchDescriptor,
)

from dsh_steward.producers.handlers import Handler

_MASK = Mask(
    InotifyConstants.IN_CREATE
    | InotifyConstants.IN_MODIFY
    | InotifyConstants.IN_MOVED_FROM
    | InotifyConstants.IN_MOVED_TO
    | InotifyConstants.IN_DELETE
    | InotifyConstants.IN_DONT_FOLLOW
)

warnings.filterwarnings("ignore", "Callback with id", RuntimeWarning)  # a folder that moved keeps its watch


class TreeWatch:
    def __init__(self, root: str, handler: Handler, on_limit: Callable[[OSError], None]) -> None:
        self._root = root
        self._handler = handler
        self._on_limit = on_limit
        self._reader = InotifyFD.get_instance()
        self._folders: dict[WatchDescriptor, str] = {}  # below the root, so "" or "/project/session"
        self._root_watch = self._watch("")
        self._watch_below("")

    def is_alive(self) -> bool:
        return self._root_watch in self._folders

    def stop(self) -> None:
        self._reader.remove_callbacks([(watch, CallbackId(id(self))) for watch in list(self._folders)])

    def on_event(self, event: InotifyEvent) -> None:
        if (folder := self._folders.get(event.wd)) is None or not event.name:
            return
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

    def on_watch_deleted(self, wd: WatchDescriptor) -> None:
        self._folders.pop(wd, None)

    def on_queue_overflow(self) -> None:
        self._watch_below("")

    def on_events_lost(self) -> None:
        self._handler.dispatch(events.EventsLostEvent(self._root))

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

    def _watch(self, folder: str) -> WatchDescriptor:
        watch = self._reader.add_callback(os.fsencode(self._root + folder), _MASK, self, CallbackId(id(self)))
        self._folders[watch] = folder
        return watch
