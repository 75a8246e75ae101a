"""Which projects carry their sessions."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh.paths import is_within
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.operations.projects import layout
from dsh_steward.worker.queries import naming
from dsh_steward.worker.queries.renamed import is_folder
from dsh_steward.worker.requests.carrying import AddProject, RemoveProject
from dsh_steward.worker.state import projects
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction.attempt import Attempt


def add(attempt: Attempt, request: AddProject) -> None:
    root = naming.directory_named(Registry.read(attempt.home.storages), request.directory)
    state = attempt.steward.state
    if is_within(root, str(attempt.home.root)):
        raise Refusal("a project cannot lie inside the dsh home")
    layout.scan(Path(root))
    with state.transaction():
        added = roots(attempt.steward)
        if root in added and projects.is_chosen_only(state, root) == request.chosen_only:
            attempt.record([Result(root, reason="already added")])
            return
        if overlap := _overlap(root, set(added) - {root}):
            raise Refusal(f"it overlaps the project {overlap}")
        if not attempt.dry_run:
            projects.add(state, root, request.chosen_only)
        attempt.record([Result(root, "project.added", reason="chosen only" if request.chosen_only else None)])


def remove(attempt: Attempt, request: RemoveProject) -> None:
    """Stops the mirroring. Both copies stay where they are."""
    if attempt.has_succeeded():
        return
    root = str(added_root(attempt.steward, request.directory))
    with attempt.alone(lock_name(root)), attempt.steward.state.transaction():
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


def lock_name(root: str) -> str:
    return f"project:{root}"


def renamed_roots(steward: Steward, old: str, new: str) -> dict[str, str]:
    """The new path of each project at or under `old` that goes on under `new`.

    Only a folder that is the same project counts, so nothing is exported to one that nobody added.
    """
    added, renamed = roots(steward), {}
    for root in (each for each in added if is_within(each, old)):
        target = os.path.normpath(os.path.join(new, os.path.relpath(root, old)))
        if target == root or not is_folder(target) or _overlap(target, set(added) - {root, target}):
            continue
        is_gone = not durable.exists(root) or os.path.realpath(root) == target
        if is_gone or durable.exists(Path(target, layout.FOLDER_NAME)):
            renamed[root] = target
    return renamed


def copies_of(steward: Steward, ids: Iterable[str]) -> dict[str, list[str]]:
    """The folders that hold each session in added projects. A subagent is in its parent's."""
    wanted = set(ids)
    found: defaultdict[str, list[str]] = defaultdict(list)
    for root in roots(steward):
        with suppress(Refusal):  # a mirror that is a link is never written to
            for session_id, files in layout.scan(Path(root)).items():
                if session_id in wanted and files.folders:
                    found[session_id] += files.folders
    return dict(found)


def _overlap(root: str, others: Iterable[str]) -> str | None:
    return next((each for each in others if is_within(root, each) or is_within(each, root)), None)
