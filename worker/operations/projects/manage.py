"""Which projects carry their sessions, and how each stands."""

import os
import subprocess
from pathlib import Path

from msgspec import Struct

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh.paths import is_within
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.operations.dispatch import operation
from dsh_steward.worker.operations.projects import layout
from dsh_steward.worker.queries import naming
from dsh_steward.worker.requests.carrying import AddProject, RemoveProject
from dsh_steward.worker.state import projects
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction.attempt import Attempt

GIT_TIMEOUT_SECONDS = 30


class ProjectStatus(Struct):
    root: str
    sessions: list[str]
    not_exported: int
    held: dict[str, str]  # the reason, by id
    uncommitted: list[str] | None  # None outside a git work tree


@operation
def add(attempt: Attempt, request: AddProject) -> None:
    root = naming.directory_named(Registry.read(attempt.home.storages), request.directory)
    state = attempt.steward.state
    if is_within(root, str(attempt.home.root)):
        raise Refusal("a project cannot lie inside the dsh home")
    next(layout.scan(Path(root)), None)
    with state.transaction():
        added = roots(attempt.steward)
        if root in added:
            attempt.record([Result(root, reason="already added")])
            return
        if overlap := next((each for each in added if is_within(root, each) or is_within(each, root)), None):
            raise Refusal(f"it overlaps the project {overlap}")
        if not attempt.dry_run:
            projects.add(state, root)
        attempt.record([Result(root, "project.added")])


@operation
def remove(attempt: Attempt, request: RemoveProject) -> None:
    """Stops the mirroring. Both copies stay where they are."""
    if attempt.has_succeeded():
        return
    root = str(added_root(attempt.steward, request.directory))
    with attempt.alone(f"project:{root}"), attempt.steward.state.transaction():
        if not attempt.dry_run:
            projects.remove(attempt.steward.state, root)
        attempt.record([Result(root, "project.removed")])


def roots(steward: Steward) -> list[str]:
    return projects.roots(steward.state)


def added_root(steward: Steward, name: str) -> Path:
    added = roots(steward)
    path = name if name in added else naming.place_named(Registry.read(steward.home.storages), name)
    if path not in added:
        raise Refusal(f"{path} has not been added; `project add` does that, and `project status` lists them")
    return Path(path)


def status(steward: Steward, root: Path) -> ProjectStatus:
    sessions = [found.id for found in layout.scan(root) if isinstance(found, layout.Carried)]
    held = {key: each.held for key, each in projects.load(steward.state, str(root)).items() if each.held}
    local = {session.id for session in steward.catalog.within(str(root)) if session.kind != "blank"}
    return ProjectStatus(str(root), sessions, len(local.difference(sessions)), held, _uncommitted(root))


def _uncommitted(root: Path) -> list[str] | None:
    command = ["git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-C", str(root), "status"]
    command += ["--porcelain", "--untracked-files=all", "--", layout.FOLDER_NAME]
    try:
        done = subprocess.run(command, capture_output=True, check=True, timeout=GIT_TIMEOUT_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return None
    return os.fsdecode(done.stdout).splitlines()
