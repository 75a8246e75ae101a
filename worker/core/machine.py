"""What the operating system says of its processes and its mounts."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from dsh_steward.worker.core import system

_CONTAINER_MARKS = ("/.dockerenv", "/run/.containerenv", "/var/run/secrets/kubernetes.io")
_WINDOWS_DRIVES = ("9p", "drvfs")


def command_of(pid: int) -> tuple[str, ...]:
    """Every change asks this of every process, and psutil takes five times as long as the kernel."""
    if not psutil.LINUX:
        return tuple(psutil.Process(pid).cmdline())
    with open(f"/proc/{pid}/cmdline", "rb", buffering=0) as file:
        return tuple(os.fsdecode(file.readall()).rstrip("\0").split("\0"))


def identity_for(process: psutil.Process, path: str) -> str | None:
    """As that process sees it: it may have mounts of its own."""
    with suppress(OSError):
        if found := system.identity(f"/proc/{process.pid}/root{path}"):
            return found
    return system.identity(path)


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


def give_back_memory() -> None:
    """glibc keeps what a large job has freed, until it is asked."""
    import ctypes

    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
