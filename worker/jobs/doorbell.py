"""A named pipe that wakes the workers of a home. Whether it has a reader says whether any is alive.

A command that finds a worker here has no need to load a Redis client, which takes longer than most jobs.
"""

import os
import select
from contextlib import suppress

from dsh_steward.worker.core.durable import PRIVATE_FILE
from dsh_steward.worker.core.home import Home


def ring(home: Home) -> bool:
    """Returns whether a worker is listening."""
    try:
        descriptor = os.open(home.run / "doorbell", os.O_WRONLY | os.O_NONBLOCK)
    except OSError:
        return False
    with suppress(BlockingIOError, BrokenPipeError):  # a full pipe is ringing already
        os.write(descriptor, b".")
    os.close(descriptor)
    return True


class Listener:
    def __init__(self, home: Home) -> None:
        path = home.run / "doorbell"
        with suppress(FileExistsError):
            os.mkfifo(path, PRIVATE_FILE)
        # Also open for writing, or the pipe would read as ended whenever no one is ringing.
        self._descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        self._wake_read, self._wake_write = os.pipe()

    def wake(self) -> None:
        """End this listener's own wait. A ring could be answered by another worker."""
        os.write(self._wake_write, b".")

    def wait(self, seconds: float) -> None:
        if select.select([self._descriptor, self._wake_read], [], [], seconds)[0]:
            with suppress(BlockingIOError):  # another worker has answered
                os.read(self._descriptor, 1 << 16)

    def close(self) -> None:
        for descriptor in (self._descriptor, self._wake_read, self._wake_write):
            os.close(descriptor)
