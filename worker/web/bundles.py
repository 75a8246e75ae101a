"""Bundles on their way to a browser or from one. They hold transcripts, so none is kept for long."""

import threading
from pathlib import Path

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.home import Home

KEEP_SECONDS = 3600


class Bundles:
    """A name has the form of a job's id."""

    def __init__(self, home: Home) -> None:
        self._folder = home.run / "bundles"
        self.clear()

    def path_of(self, name: str) -> Path:
        return self._folder / f"{name}.zip"

    def reserve(self, name: str) -> Path:
        """A place for one, which is cleared in time even if its page is closed."""
        path = self.path_of(name)
        durable.make_directory(self._folder)
        timer = threading.Timer(KEEP_SECONDS, self.discard, [name])
        timer.daemon = True
        timer.start()
        return path

    def discard(self, name: str) -> None:
        self.path_of(name).unlink(missing_ok=True)

    def clear(self) -> None:
        durable.remove(self._folder)
