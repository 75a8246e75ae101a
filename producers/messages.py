"""The messages that producers put on the queues. They are hints: the disk is the truth."""

from typing import Literal

from msgspec import Struct

SESSION_CREATED = "session-created"
FILE_CHANGED = "file-changed"
INCOMPLETE = "incomplete"  # no queue: the observer tells the watcher that it cannot see everything
MAX_FOLDERS = 2000


class Hint(Struct, omit_defaults=True, forbid_unknown_fields=True):
    version: Literal[1] = 1
    folders: list[str] = []  # "<project key>/<encoded id>"
    registry: bool = False
    projects: list[str] = []  # whose carried sessions changed in the repository
    everything: bool = False  # events may have been missed, so scan


class Roots(Struct):
    """What to watch."""

    sessions: str
    staging_name: str  # the folder in `sessions` through which the worker makes its own changes
    storages: str
    projects: dict[str, str]  # the folder of carried sessions, by project
