"""Finds dsh processes that use a home. An idle one holds no lock and no file there."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import psutil

from dsh_steward.worker.core import machine, system
from dsh_steward.worker.dsh.lease import LOCK_NAME
from dsh_steward.worker.dsh.paths import unescape
from dsh_steward.worker.host import launchers

# On macOS, psutil also lets these through for a process that is starting or ending.
_UNREADABLE = (psutil.Error, OSError, SystemError)


def dsh_processes(root: Path, sessions: Path | None = None) -> list[psutil.Process]:
    """Where it cannot be told which home a dsh uses, it counts."""
    found = []
    for pid in psutil.pids():
        with suppress(*_UNREADABLE):
            command = machine.command_of(pid)
            if launchers.may_be_dsh(command):
                process = psutil.Process(pid)
                if _is_dsh_for(process, command, root, sessions):
                    found.append(process)
    return found


def unrelated(processes: list[psutil.Process], pids: Collection[int]) -> list[psutil.Process]:
    """Leaves out `pids`, with the launchers above them and the helpers below them."""
    above: set[int] = set()
    for pid in pids:
        with suppress(*_UNREADABLE):
            above.update(parent.pid for parent in psutil.Process(pid).parents())
    others = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            family = {process.pid, *(parent.pid for parent in process.parents())}
            if process.pid not in above and family.isdisjoint(pids):
                others.append(process)
    return others


def open_sessions(root: Path) -> set[str]:
    """The sessions whose lease file a dsh has open, found without touching any lease."""
    ids: set[str] = set()
    for process in dsh_processes(root):
        with suppress(*_UNREADABLE):
            paths = [Path(file.path) for file in process.open_files()]
            ids.update(unescape(path.parent.name) for path in paths if path.name == LOCK_NAME)
    return ids


def _is_dsh_for(process: psutil.Process, command: tuple[str, ...], root: Path, sessions: Path | None) -> bool:
    try:
        environment, cwd = process.environ(), process.cwd()
    except psutil.AccessDenied:
        return launchers.is_dsh(command, {}, "/") and process.uids().effective in (0, root.stat().st_uid)
    if not launchers.is_dsh(command, environment, cwd):
        return False
    place = launchers.place(command, environment) if environment else None
    if place is None:
        return process.status() != psutil.STATUS_ZOMBIE
    ours = {system.identity(root), system.identity(sessions or root)} - {None}
    return machine.identity_for(process, os.path.join(cwd, place)) in ours
