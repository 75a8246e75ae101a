"""Finds what a killed process has left half done. Light enough for every command to ask."""

import os
from pathlib import Path

from dsh_steward.worker.core import durable, system
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.state import journal_rows
from dsh_steward.worker.steward import Steward

OWNER_SUFFIX = ".home"


def ids(steward: Steward) -> set[str]:
    """This home's transactions. Those that a live worker is still busy with are among them."""
    committed = journal_rows.ids(steward.state) if durable.exists(steward.state.path) else []
    return {*committed, *transaction_ids(steward.home)}


def transaction_ids(home: Home) -> set[str]:
    """Those of this home that have something in staging."""
    names = durable.listing(home.staging)
    found = {name.removesuffix(OWNER_SUFFIX) for name in names}
    return {each for each in found if each.isalnum() and is_ours(home, each, has_folder=each in names)}


def owner_file(home: Home, transaction_id: str) -> Path:
    return home.staging / f"{transaction_id}{OWNER_SUFFIX}"


def owner_note(home: Home) -> bytes:
    return b"\0".join(map(os.fsencode, (home.root, home.sessions)))


def is_ours(home: Home, transaction_id: str, *, has_folder: bool = True) -> bool:
    """Two homes can share one `sessions/`, by a link. One that was renamed or copied whole inherits."""
    try:
        note = owner_file(home, transaction_id).read_bytes()
    except FileNotFoundError:
        note = b""
    if b"\0" not in note:  # the note comes before the folder, and may be half written
        return has_folder
    root, sessions = map(os.fsdecode, note.split(b"\0", 1))
    is_elsewhere = system.identity(root) not in (None, system.identity(home.root))
    return not (is_elsewhere and system.identity(sessions) == system.identity(home.sessions))
