"""dsh's write lease: an exclusive `flock` on a file in the session's folder.

While we hold it, a prompt to that session fails cleanly. So touch only what is about to change.
"""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dsh_steward.worker.core import flock
from dsh_steward.worker.core.errors import MustWait, Refusal

LOCK_NAME = "session.lock"
_NO_LOCKING = (errno.ENOLCK, errno.ENOTSUP, errno.ENOSYS)


@contextmanager
def holding(folder: Path) -> Iterator[None]:
    """The lock belongs to the file, so it travels with the folder when that is renamed."""
    try:
        descriptor = flock.acquire(f"{folder}/{LOCK_NAME}")
    except OSError as error:
        if error.errno in _NO_LOCKING:
            raise Refusal("dsh's lease cannot be taken on this file system") from error
        raise
    if descriptor is None:
        raise MustWait("the session is open in a dsh that cannot be asked to close it")
    try:
        yield
    finally:
        os.close(descriptor)


def is_held(sessions: Path, folder: str) -> bool:
    return flock.is_held(f"{sessions}/{folder}/{LOCK_NAME}")
