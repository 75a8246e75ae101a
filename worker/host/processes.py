"""Finds dsh processes that use a home. An idle one holds no lock and no file there."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from dsh_steward.worker.dsh.lease import LOCK_NAME
from dsh_steward.worker.dsh.paths import unescape

_PROGRAM = re.compile(r"dsh(-desktop)?(\.[cm]?js|\.exe)?$|deepseek[-_ ]?harness", re.IGNORECASE)
_INTERPRETER = re.compile(r"(node(js)?|bun|deno|electron|python[\d.]*)$", re.IGNORECASE)
_PACKAGE = re.compile(r"@deepseek-ai[/+]dsh([/@]|$)|/apps/cli/(lib|src)/bin\.[jt]s$")
_CONTAINER_MARKS = ("/.dockerenv", "/run/.containerenv", "/var/run/secrets/kubernetes.io")
_WINDOWS_DRIVES = ("9p", "drvfs")


def dsh_processes(root: Path) -> list[psutil.Process]:
    """Where it cannot be told which home a dsh uses, it counts."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if _is_dsh(process.cmdline()) and _may_use(process, root):
                found.append(psutil.Process(process.pid))  # the iterator's own may date from an earlier scan
    return found


def unrelated(processes: list[psutil.Process], pids: Collection[int]) -> list[psutil.Process]:
    """Leaves out `pids`, with the launchers above them and the helpers below them."""
    launchers: set[int] = set()
    for pid in pids:
        with suppress(psutil.Error):
            launchers.update(parent.pid for parent in psutil.Process(pid).parents())
    others = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            family = {process.pid, *(parent.pid for parent in process.parents())}
            if process.pid not in launchers and family.isdisjoint(pids):
                others.append(process)
    return others


def open_sessions(root: Path) -> set[str]:
    """The sessions whose lease file a dsh has open, found without touching any lease."""
    ids: set[str] = set()
    for process in dsh_processes(root):
        with suppress(psutil.Error):
            paths = [Path(file.path) for file in process.open_files()]
            ids.update(unescape(path.parent.name) for path in paths if path.name == LOCK_NAME)
    return ids


@cache
def is_mounted_into_container(root: Path) -> bool:
    """If so, a dsh outside can use the home unseen."""
    if not any(map(os.path.exists, _CONTAINER_MARKS)):
        return False
    mount_point, kind = _mount_of(root)
    return mount_point != "/" and kind != "tmpfs"


@cache
def is_on_windows_drive(root: Path) -> bool:
    """Under WSL. dsh on Windows guards a session with a semaphore that Linux cannot take."""
    return "microsoft" in os.uname().release.lower() and _mount_of(root)[1] in _WINDOWS_DRIVES


def _mount_of(path: Path) -> tuple[str, str]:
    mounts = [(mount.mountpoint, mount.fstype) for mount in psutil.disk_partitions(all=True)]
    above = [mount for mount in mounts if path.is_relative_to(mount[0])]
    return max(above, key=lambda mount: len(mount[0]), default=("/", ""))


def _is_dsh(command: list[str]) -> bool:
    if not command:
        return False
    program = os.path.basename(command[0])
    if not _INTERPRETER.match(program):
        return _PROGRAM.match(program) is not None
    words = [word for word in command[1:] if not word.startswith("-")]
    # Node may have options with values before its script. Python's later words may be our own arguments.
    scripts = words[:1] if program.lower().startswith("python") else words[:3]
    return any(_PROGRAM.match(os.path.basename(script)) or _PACKAGE.search(script) for script in scripts)


def _may_use(process: psutil.Process, root: Path) -> bool:
    try:
        environment = process.environ()
        if not environment:
            return process.status() != psutil.STATUS_ZOMBIE
        home = environment.get("DSH_HOME", "").strip()
        if not home and _is_desktop(process):
            return True  # the desktop app may choose its home after it has started
        home = home or "~/.dsh"
        if home.startswith("~"):
            home = environment.get("HOME", os.path.expanduser("~" + process.username())) + home[1:]
        return Path(home if os.path.isabs(home) else os.path.join(process.cwd(), home)).resolve() == root
    except psutil.AccessDenied:
        return process.uids().effective in (0, root.stat().st_uid)


def _is_desktop(process: psutil.Process) -> bool:
    program = os.path.basename(process.cmdline()[0]).lower()
    return "desktop" in program or "deepseek harness" in program
