"""Finds the folders that differ from the catalog, by `stat` alone."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from worker.core.home import STAGING_NAME
from worker.dsh.paths import LOG_SUFFIXES


def stamp_of(folder: os.stat_result, log: os.stat_result) -> int:
    """The folder's time shows a new generation; the log's change time shows a restored backup."""
    return hash((folder.st_mtime_ns, log.st_ino, log.st_size, log.st_ctime_ns))


def is_folder_name(folder: str) -> bool:
    """Names arrive in queue messages too, and must not lead out of `sessions/`."""
    parts = folder.split("/")
    plain = all(part not in ("", ".", "..") for part in parts) and folder.isprintable()
    return len(parts) == 2 and plain and parts[0] != STAGING_NAME


def differences(sessions: Path, known: Mapping[str, tuple[str, int]], *, thorough: bool) -> list[str]:
    """`known` gives a log name and a stamp by folder. Unless `thorough`, appends are not looked for."""
    unseen = set(known)
    changed = []
    stat = os.stat
    for project, descriptor in _projects(sessions):
        for entry in os.scandir(descriptor):
            name = entry.name
            folder = f"{project}/{name}"
            if not (entry.is_dir(follow_symlinks=False) or name.endswith(LOG_SUFFIXES)):
                continue
            if folder not in known:
                changed.append(folder)
                continue
            unseen.remove(folder)
            if thorough:
                log, stamp = known[folder]
                try:
                    if stamp != stamp_of(
                        stat(name, dir_fd=descriptor), stat(f"{name}/{log}", dir_fd=descriptor)
                    ):
                        changed.append(folder)
                except OSError:
                    changed.append(folder)
    return [*unseen, *changed]


def _projects(sessions: Path) -> Iterator[tuple[str, int]]:
    """Like dsh, this does not follow a linked project folder."""
    try:
        entries = list(os.scandir(sessions))
    except FileNotFoundError:
        return
    for entry in entries:
        if entry.name != STAGING_NAME and entry.is_dir(follow_symlinks=False):
            try:
                descriptor = os.open(entry.path, os.O_RDONLY | os.O_DIRECTORY)
            except (FileNotFoundError, PermissionError):
                continue  # `doctor` names it; the other projects are still listed
            try:
                yield entry.name, descriptor
            finally:
                os.close(descriptor)
