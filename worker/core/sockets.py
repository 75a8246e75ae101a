"""Owner-only Unix sockets in a home whose path may be too long for one.

Such a socket lies in /tmp, behind a link. Its folder's name says whose it is, since `cp -a` copies links.
"""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

MAX_SOCKET_PATH_BYTES = 100  # macOS allows 104


def reserve(link: Path) -> str:
    """A path to bind, at which `os.path.realpath(link)` then arrives."""
    release(link)
    if len(os.fsencode(link)) <= MAX_SOCKET_PATH_BYTES:
        return str(link)
    short = os.path.join(tempfile.mkdtemp(prefix=_prefix(link), dir="/tmp"), "socket")
    link.symlink_to(short)
    return short


def locate(link: Path) -> str | None:
    """The path to connect to. None if it is gone, is another home's, or another user has since taken it."""
    path = os.path.realpath(link)
    try:
        is_ours = not link.is_symlink() or Path(path).parent.name.startswith(_prefix(link))
        return path if is_ours and os.stat(path).st_uid in (os.geteuid(), link.parent.stat().st_uid) else None
    except OSError:
        return None


def release(link: Path) -> None:
    if link.is_symlink() and (short := locate(link)):
        with suppress(OSError):  # the system has already cleaned its temporary folder
            os.unlink(short)
            os.rmdir(os.path.dirname(short))
    link.unlink(missing_ok=True)


def _prefix(link: Path) -> str:
    """host/bridge/server.mjs names its own in the same way."""
    folder = link.parent.stat()
    return f"dsh-steward-{folder.st_dev}-{folder.st_ino}-"
