"""Finds the folders that differ from the catalog, by `stat` alone."""

import os
from collections.abc import Callable, Iterator
from enum import Enum, auto
from pathlib import Path

from dsh_steward.worker.core.home import STAGING_NAME
from dsh_steward.worker.dsh.paths import LOG_SUFFIXES, NEWEST_VERSION, LogName

# A folder's log name, that log's stamp, and the folder's own modification time.
Stamps = tuple[str, str, int, int]

_NEWEST_LOGS = frozenset(str(LogName(NEWEST_VERSION, compressed)) for compressed in (True, False))


class Depth(Enum):
    ARRIVALS = auto()  # only the sessions that came or went: no `stat` at all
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


def differences(
    sessions: Path,
    stored_projects: set[str],
    rows_of: Callable[[str], list[Stamps]],
    names_of: Callable[[str], set[str]],
    depth: Depth,
) -> tuple[list[str], list[str]]:
    """The folders that are gone or altered, and those that are new. One project at a time is in memory."""
    changed: list[str] = []
    arrived = []
    for project, descriptor in _projects(sessions):
        if (
            descriptor is None
        ):  # `doctor` names it. Its sessions are not gone, and the others are still listed
            stored_projects.discard(project)
            continue
        if depth is Depth.ARRIVALS and set(os.listdir(descriptor)) == names_of(project):
            stored_projects.discard(project)  # as most are, and no Python has run for each session
            continue
        unseen = {row[0]: row for row in rows_of(project)} if project in stored_projects else {}
        stored_projects.discard(project)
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
            changed += _altered(descriptor, present, _NEWEST_LOGS if depth is Depth.READABLE else frozenset())
    return [*(row[0] for project in stored_projects for row in rows_of(project)), *changed], arrived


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
