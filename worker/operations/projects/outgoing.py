"""Copies a session's whole frames into the repository.

It writes in place, so git never sees a lock or a temporary file. A write that is cut short leaves
a prefix of the home's log, which the next sync completes.
"""

import os
from pathlib import Path
from typing import NamedTuple

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import events
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.operations.projects import credentials

# Line-end conversion would alter a plain log, and a merge would interleave two histories.
_ATTRIBUTES = b"*.jsonl binary\n*.zstd binary\n"


class Addition(NamedTuple):
    """Bytes `start` to `end` of a log in the home belong at offset `at` of the repository's copy."""

    log: Log
    start: int
    end: int
    at: int


def require_no_credential(addition: Addition, session_id: str) -> None:
    log, start, end, _ = addition
    if found := credentials.first_credential(events.decode(log.lines(max(start, log.body_start), end))):
        raise Refusal(
            f"held back: seq {found[0]} seems to hold a credential ({found[1]}); "
            f"`project sync --allow-secrets {session_id}` exports it anyway"
        )


def write(addition: Addition, folder: Path) -> None:
    log, start, end, at = addition
    path = durable.make_directory(folder) / os.path.basename(log.path)
    attributes = folder.parent.parent / ".gitattributes"
    if not os.path.lexists(attributes):
        attributes.write_bytes(_ATTRIBUTES)
    with open(durable.private(str(path), os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW), "wb") as file:
        file.truncate(file.seek(at))
        file.writelines(log.stored(start, end))
