"""How a project's mirror stands."""

import os
import subprocess
from pathlib import Path

from msgspec import Struct

from dsh_steward.worker.operations.projects import layout, outgoing
from dsh_steward.worker.operations.projects.mirror import is_in_checkout
from dsh_steward.worker.state import projects
from dsh_steward.worker.state.projects import Pairing
from dsh_steward.worker.steward import Steward

GIT_TIMEOUT_SECONDS = 30


class ProjectStatus(Struct):
    root: str
    sessions: list[str]  # in the checkout
    not_exported: int
    held: dict[str, str]  # the reason, by id
    uncommitted: list[str] | None  # None outside a git work tree
    elsewhere: list[str]  # exported, and on another branch, stashed or cleaned away
    excluded: list[str]
    chosen_only: bool


def status(steward: Steward, root: Path) -> ProjectStatus:
    files, pairings = layout.scan(root), projects.load(steward.state, str(root))
    chosen_only = projects.is_chosen_only(steward.state, str(root))
    held = {
        key: reason for key, each in pairings.items() if (reason := each.not_imported or each.not_exported)
    }
    found = ProjectStatus(str(root), [], 0, held, _uncommitted(root), [], [], chosen_only)
    present = {key for key, each in files.items() if each.folders}
    for conversation in outgoing.conversations(steward, root):
        session_id = conversation.root.session.id
        pairing = pairings.get(session_id, Pairing())
        if pairing.chosen is False:
            found.excluded.append(session_id)
        elif pairing.last and not is_in_checkout(pairing, files.get(session_id)):
            found.elsewhere.append(session_id)
        elif outgoing.is_wanted(conversation, pairing, chosen_only):
            found.not_exported += bool(pairing.not_exported) or pairing.home_stamp != outgoing.home_stamp(
                conversation
            )
        if session_id in present:
            present.update(session.id for session in conversation.sessions)
    found.sessions = sorted(present)
    return found


def _uncommitted(root: Path) -> list[str] | None:
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(root), "status"]
    command += ["--porcelain", "--untracked-files=all", "--", layout.FOLDER_NAME]
    try:
        done = subprocess.run(command, capture_output=True, check=True, timeout=GIT_TIMEOUT_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(done.stdout).splitlines()
