"""A few megabytes held in reserve, so that on a full disk we can still list, report and empty the trash."""

import os
from contextlib import suppress

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.home import Home

RESERVE_BYTES = 4 << 20
FULL_BYTES = 1 << 20


def release_if_full(home: Home) -> None:
    if _free_bytes(home) < FULL_BYTES:
        with suppress(OSError):
            home.reserve.unlink()


def keep_reserve(home: Home, *, leaving: int) -> None:
    """Takes it back if `leaving` bytes then stay free. Random bytes, since a file system may compress."""
    with suppress(OSError):
        if not durable.exists(home.reserve) and (room := _free_bytes(home) - leaving) >= FULL_BYTES:
            with open(home.reserve, "xb", opener=durable.private) as file:
                file.write(os.urandom(min(room, RESERVE_BYTES)))


def _free_bytes(home: Home) -> int:
    disk = os.statvfs(home.root)
    return disk.f_bavail * disk.f_frsize
