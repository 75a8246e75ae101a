"""Finds the folders that differ from the catalog, by `stat` alone."""

import os
import time
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import Path
from typing import Protocol

from dsh_steward.worker.core.home import STAGING_NAME
from dsh_steward.worker.dsh.paths import LOG_SUFFIXES, NEWEST_VERSION, LogName

# A folder's log name, that log's stamp, and the folder's own modification time.
Stamps = tuple[str, str, int, int]

SETTLED_SECONDS = 3  # within a tick of the coarsest clock, a folder can change again and keep its time

_NEWEST_LOGS = frozenset(str(LogName(NEWEST_VERSION, compressed)) for compressed in (True, False))


class Depth(Enum):
    ARRIVALS = auto()  # only the sessions that came or went: no `stat` for each
    READABLE = auto()  # also whatever this tool can read: one `stat` for most sessions
    EVERYTHING = auto()  # also a generation that is too new to read: two


def stamp_of(log: os.stat_result) -> int:
    """The change time, which nobody can set, also shows a backup that was copied over the log."""
    return hash((log.st_ino, log.st_size, log.st_ctime_ns))


def is_folder_name(folder: str) -> bool:
    """Names arrive in queue messages too, and must not lead out of `sessions/`."""
    project, _, name = folder.partition("/")
    odd = ("", ".", "..")
    return (
        project not in (*odd, STAGING_NAME) and name not in odd and "/" not in name and folder.isprintable()
    )


def is_current(sessions: Path, stamps: Stamps) -> bool:
    folder, log, stamp, folder_time = stamps
    try:
        path = f"{sessions}/{folder}"
        return os.lstat(path).st_mtime_ns == folder_time and stamp_of(os.stat(f"{path}/{log}")) == stamp
    except OSError:
        return False


def stored_bytes(sessions: Path, folder: str) -> int:
    """Only an estimate of the work to read it, so an error does not matter."""
    try:
        return sum(entry.stat().st_size for entry in os.scandir(f"{sessions}/{folder}"))
    except OSError:
        return 0


class Stored(Protocol):
    """What the catalog has of a project."""

    def stamps_in(self, project: str) -> list[Stamps]: ...

    def names_in(self, project: str) -> set[str]: ...

    def count_in(self, project: str) -> int: ...


class Scanner:
    def __init__(self, sessions: Path, stored: Stored) -> None:
        self._sessions = sessions
        self._stored = stored
        # By project, its folder's stamp and its number of sessions, when it was last found level.
        self._level: dict[str, tuple[int, int]] = {}

    def differences(self, stored_projects: set[str], depth: Depth) -> tuple[list[str], list[str]]:
        """The folders that are gone or altered, and those that are new. One project at a time is held."""
        changed: list[str] = []
        arrived = []
        gone = set(stored_projects)
        for project, descriptor in _projects(self._sessions):
            gone.discard(project)
            # `doctor` names one that cannot be opened. Its sessions are not gone, and the others are listed.
            if descriptor is None or (depth is Depth.ARRIVALS and self._is_level(project, descriptor)):
                continue
            unseen = {row[0]: row for row in self._stored.stamps_in(project)}
            present = []
            for entry in os.scandir(descriptor):
                name = entry.name
                if entry.is_dir(follow_symlinks=False) or name.endswith(LOG_SUFFIXES):
                    if stamps := unseen.pop(f"{project}/{name}", None):
                        present.append((name, stamps))
                    else:
                        arrived.append(f"{project}/{name}")
            changed += unseen
            if depth is not Depth.ARRIVALS:
                changed += _altered(
                    descriptor, present, _NEWEST_LOGS if depth is Depth.READABLE else frozenset()
                )
        return [*(row[0] for project in gone for row in self._stored.stamps_in(project)), *changed], arrived

    def _is_level(self, project: str, descriptor: int) -> bool:
        """Whether the catalog has just the names that the folder has. No Python runs for each session."""
        folder = os.fstat(descriptor)
        if (known := self._level.get(project)) and known == (
            stamp_of(folder),
            self._stored.count_in(project),
        ):
            return True
        has_settled = time.time() - folder.st_ctime > SETTLED_SECONDS
        if (names := set(os.listdir(descriptor))) != self._stored.names_in(project):
            return False
        if has_settled:
            self._level[project] = stamp_of(folder), len(names)
        return True


def _altered(project: int, present: list[tuple[str, Stamps]], trusted: frozenset[str]) -> Iterator[str]:
    """A folder's time shows a new generation, unless its log is `trusted` to be the last."""
    for name, (folder, log, stamp, folder_time) in present:
        try:
            if stamp != stamp_of(os.stat(f"{name}/{log}", dir_fd=project)) or (
                log not in trusted and folder_time != os.stat(name, dir_fd=project).st_mtime_ns
            ):
                yield folder
        except OSError:
            yield folder


def _projects(sessions: Path) -> Iterator[tuple[str, int | None]]:
    """Like dsh, this does not follow a linked project folder."""
    try:
        entries = list(os.scandir(sessions))
    except FileNotFoundError:
        return
    for entry in entries:
        if entry.name != STAGING_NAME and entry.is_dir(follow_symlinks=False):
            descriptor = _opened(entry.path)
            if descriptor is None:
                descriptor = _opened(entry.path)  # one passing error must not hide a project
            if descriptor is None:
                yield entry.name, None
                continue
            try:
                yield entry.name, descriptor
            finally:
                os.close(descriptor)


def _opened(folder: str) -> int | None:
    try:
        return os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    except (FileNotFoundError, PermissionError):
        return None
