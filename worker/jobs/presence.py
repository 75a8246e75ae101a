"""Which processes serve a home. Each holds a file lock while it lives, and beats while it gets on."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from dsh_steward.worker.core import durable, flock
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.jobs import doorbell

SILENT_SECONDS = 5
CONDITION_SECONDS = 2.5
POLL_SECONDS = 0.002
SILENT_WORKER = "the worker does not answer; if it is suspended, resume it"

Role = Literal["worker", "watcher", "panel"]
Condition = Literal["seeing", "following"]  # the watcher sees everything; the catalog is level with it


@contextmanager
def announced(home: Home, role: Role) -> Iterator[None]:
    for path in home.run.glob(f"{role}-*.alive"):
        with flock.claiming(path):  # removes what a killed process has left
            pass
    with flock.claiming(home.run / f"{role}-{os.urandom(4).hex()}.alive", wait=True):
        yield


def count(home: Home, role: Role) -> int:
    return sum(map(flock.is_held, home.run.glob(f"{role}-*.alive")))


def beat(home: Home, role: Role) -> None:
    with suppress(OSError):  # silence says as much
        (home.run / f"{role}.beat").touch(durable.PRIVATE_FILE)


def is_silent(home: Home, role: Role) -> bool:
    """As when it has been suspended. Either way from now, since the clock may have been put back."""
    return abs(time.time() - _last_beat(home, role)) > SILENT_SECONDS


def worker_answers(home: Home) -> bool:
    """Asks now, where `is_silent` takes some seconds to notice."""
    before, deadline = _last_beat(home, "worker"), time.monotonic() + SILENT_SECONDS
    while doorbell.ring(home) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        if _last_beat(home, "worker") != before:
            return True
    return False


def mark(home: Home, condition: Condition, holds: bool) -> None:
    """Say every second whether it holds. It lapses by itself."""
    with suppress(OSError):
        path = home.run / f"{condition}.beat"
        path.touch(durable.PRIVATE_FILE) if holds else path.unlink()


def holds(home: Home, condition: Condition) -> bool:
    return abs(time.time() - _last_beat(home, condition)) <= CONDITION_SECONDS


def is_following(home: Home) -> bool:
    """Whether a worker has just found the catalog level with the disk, so that a reader need not scan."""
    return holds(home, "following")


def _last_beat(home: Home, role: Role | Condition) -> float:
    try:
        return (home.run / f"{role}.beat").stat().st_mtime
    except FileNotFoundError:
        return 0
