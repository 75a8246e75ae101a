"""What watchdog's Linux backend needs to keep up with sessions that move by the thousand."""

import os
import warnings
from collections.abc import Iterable

from watchdog.observers.api import EventEmitter
from watchdog.observers.inotify_move_event_grouper import InotifyMoveEventGrouper

# watchdog holds every event back for half a second after a rename, to pair its halves, and searches
# all that it holds at each one. A pair that is missed only gives two hints in place of one.
PAIRING_SECONDS = 0.005
_NO_WATCH = -1


def tune() -> None:
    """Call before any thread starts."""
    InotifyMoveEventGrouper.delay = PAIRING_SECONDS
    warnings.filterwarnings("ignore", "Callback with id", RuntimeWarning)  # the case that `rewatch` mends
    # Its threads only pass events along, at a third of the cost on one core.
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[os.getpid() % len(cores)]])


def rewatch(emitter: EventEmitter, folders: Iterable[str]) -> None:
    """watchdog drops the watch on a folder that is renamed through a directory too new to be watched."""
    if group := getattr(emitter, "_inotify", None):
        for path in map(os.fsencode, folders):
            with group._lock:
                if node := group._find_node_by_path(path):
                    node.wd = _NO_WATCH  # its tree may still believe in the watch
                group._add_callback(path)
