"""Owner-only Unix sockets in a home whose path may be too long for one."""

import os
import tempfile
from pathlib import Path

MAX_SOCKET_PATH_BYTES = 100  # macOS allows 104


def reserve(link: Path) -> str:
    """A path to bind, at which `os.path.realpath(link)` then arrives."""
    release(link)
    if len(os.fsencode(link)) <= MAX_SOCKET_PATH_BYTES:
        return str(link)
    short = os.path.join(tempfile.mkdtemp(prefix="dsh-steward-", dir="/tmp"), "socket")
    link.symlink_to(short)
    return short


def locate(link: Path) -> str | None:
    """The path to connect to. None if it is gone, or if another user has since taken it."""
    path = os.path.realpath(link)
    try:
        return path if os.stat(path).st_uid in (os.geteuid(), link.parent.stat().st_uid) else None
    except OSError:
        return None


def release(link: Path) -> None:
    if link.is_symlink():
        short = link.readlink()
        try:
            short.unlink(missing_ok=True)
            short.parent.rmdir()
        except OSError:
            pass  # the system has already cleaned its temporary folder
    link.unlink(missing_ok=True)
