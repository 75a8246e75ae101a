"""Which projects carry their sessions, and how each stands."""

import os
import subprocess
from pathlib import Path

from msgspec import Struct

from worker.core.errors import Refusal
from worker.dsh.paths import is_within
from worker.dsh.registry import Registry
from worker.operations import naming
from worker.operations.projects import layout, pairing
from worker.operations.requests import AddProject, RemoveProject
from worker.operations.results import Result
from worker.operations.steward import Steward
from worker.operations.work import Work

GIT_TIMEOUT_SECONDS = 30


class ProjectStatus(Struct):
    root: str
    sessions: list[str]
    not_exported: int
    held: dict[str, str]  # the reason, by id
    uncommitted: list[str] | None  # None outside a git work tree


def add(work: Work, request: AddProject) -> None:
    root = naming.directory_named(Registry.read(work.home.storages), request.directory)
    state = work.steward.state
    if is_within(root, str(work.home.root)):
        raise Refusal("a project cannot lie inside the dsh home")
    next(layout.scan(Path(root)), None)
    with state.transaction():
        added = roots(work.steward)
        if root in added:
            work.record([Result(root, reason="already added")])
            return
        if overlap := next((each for each in added if is_within(root, each) or is_within(each, root)), None):
            raise Refusal(f"it overlaps the project {overlap}")
        if not work.dry_run:
            state.run("INSERT INTO projects VALUES (?)", root)
        work.record([Result(root, "project.added")])


def remove(work: Work, request: RemoveProject) -> None:
    """Stops the mirroring. Both copies stay where they are."""
    if work.has_succeeded():
        return
    root = str(added_root(work.steward, request.directory))
    with work.alone(f"project:{root}"), work.steward.state.transaction():
        if not work.dry_run:
            work.steward.state.run("DELETE FROM projects WHERE path = ?", root)
        work.record([Result(root, "project.removed")])


def roots(steward: Steward) -> list[str]:
    return steward.state.column("SELECT path FROM projects")


def added_root(steward: Steward, name: str) -> Path:
    added = roots(steward)
    path = name if name in added else naming.place_named(Registry.read(steward.home.storages), name)
    if path not in added:
        raise Refusal(f"{path} has not been added; `project add` does that, and `project status` lists them")
    return Path(path)


def status(steward: Steward, root: Path) -> ProjectStatus:
    sessions = [found.id for found in layout.scan(root) if isinstance(found, layout.Carried)]
    held = {key: each.held for key, each in pairing.load(steward.state, str(root)).items() if each.held}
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
