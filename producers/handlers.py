"""Reads the meaning of each file-system event."""

import os
from abc import ABC, abstractmethod

from watchdog import events
from watchdog.events import FileSystemEvent, FileSystemEventHandler

from dsh_steward.producers.backlog import Backlog
from dsh_steward.producers.messages import FILE_CHANGED, SESSION_CREATED, Hint

LOG_SUFFIXES = (".jsonl", ".jsonl.zstd")
REGISTRY_NAME = "workspace.json"

# Unfiltered, the worker's own reads would make events.
EVENT_FILTER: list[type[FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.FileDeletedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
    events.EventsLostEvent,
]


class Handler(FileSystemEventHandler, ABC):
    depth = 0  # how many levels of folders below its root matter

    def __init__(self, backlog: Backlog) -> None:
        self.backlog = backlog

    def follows(self, folder: str) -> bool:
        return folder.count("/") < self.depth

    def on_start(self) -> None:
        """Whatever happened before the watch was missed."""
        self.backlog.add(FILE_CHANGED, Hint(everything=True))

    def dispatch(self, event: FileSystemEvent) -> None:
        if isinstance(event, events.EventsLostEvent):
            self.backlog.add(FILE_CHANGED, Hint(everything=True))
        else:
            self.interpret(event, [os.fsdecode(path) for path in (event.src_path, event.dest_path) if path])

    @abstractmethod
    def interpret(self, event: FileSystemEvent, paths: list[str]) -> None: ...


class SessionsHandler(Handler):
    depth = 2

    def __init__(self, backlog: Backlog, sessions: str, staging_name: str) -> None:
        super().__init__(backlog)
        self._prefix = sessions + "/"
        self._staging_name = staging_name

    def follows(self, folder: str) -> bool:
        return super().follows(folder) and folder != self._staging_name

    def interpret(self, event: FileSystemEvent, paths: list[str]) -> None:
        # A name that is not text is not dsh's, and could not be sent. The doctor still sees it.
        places = [
            name.split("/") for path in paths if (name := path.removeprefix(self._prefix)).isprintable()
        ]
        for parts in places:
            if parts[0] == self._staging_name:
                continue
            is_log = parts[-1].endswith(LOG_SUFFIXES)
            if len(parts) == 1 and event.is_directory and not isinstance(event, events.DirCreatedEvent):
                self.backlog.add(FILE_CHANGED, Hint(everything=True))
            elif (len(parts) == 3 and is_log) or (len(parts) == 2 and (is_log or event.is_directory)):
                # dsh publishes a log by a hard link, which shows only as a creation.
                is_new = len(parts) == 3 and isinstance(event, events.FileCreatedEvent)
                self.backlog.add(
                    SESSION_CREATED if is_new else FILE_CHANGED, Hint(folders=["/".join(parts[:2])])
                )


class StoragesHandler(Handler):
    def interpret(self, event: FileSystemEvent, paths: list[str]) -> None:
        if REGISTRY_NAME in map(os.path.basename, paths):
            self.backlog.add(FILE_CHANGED, Hint(registry=True))


class ProjectHandler(Handler):
    depth = 6

    def __init__(self, backlog: Backlog, project: str) -> None:
        super().__init__(backlog)
        self._project = project

    def on_start(self) -> None:
        self.backlog.add(FILE_CHANGED, Hint(projects=[self._project]))

    def interpret(self, event: FileSystemEvent, paths: list[str]) -> None:
        self.backlog.add(FILE_CHANGED, Hint(projects=[self._project]))
