"""Which processes serve a home. Each holds a file lock for as long as it lives."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from dsh_steward.worker.core import flock
from dsh_steward.worker.core.home import Home

Role = Literal["worker", "watcher", "panel"]


@contextmanager
def announced(home: Home, role: Role) -> Iterator[None]:
    for path in home.run.glob(f"{role}-*.alive"):
        with flock.claiming(path):  # removes what a killed process has left
            pass
    with flock.claiming(home.run / f"{role}-{os.urandom(4).hex()}.alive", wait=True):
        yield


def count(home: Home, role: Role) -> int:
    return sum(map(flock.is_held, home.run.glob(f"{role}-*.alive")))
