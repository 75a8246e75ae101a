"""Makes the entries under `[workspaces]` follow a project. Each step can be repeated."""

import os
from collections.abc import Collection
from contextlib import suppress

from dsh_steward.worker.core import settings
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.core.settings import WorkspaceLimits
from dsh_steward.worker.dsh.paths import is_windows_path, is_within
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.operations import configure
from dsh_steward.worker.operations.move_project_plan import Plan
from dsh_steward.worker.queries import naming


def by_path(home: Home, registry: Registry) -> dict[str, WorkspaceLimits]:
    return dict(_entries(home, registry).values())


def set_up(home: Home, registry: Registry, plan: Plan) -> None:
    """Afterwards both places are covered, so no sweep in mid-move takes what was left out."""
    titles = {each.title for each in plan.after.workspaces}
    involved = {*plan.folders, *plan.folders.values()}
    entries = _entries(home, registry)
    for key, (path, _) in entries.items():
        # An id ends with its workspace, and a title may change or come to name two.
        is_path = os.path.isabs(os.path.expanduser(key)) or is_windows_path(key)
        if not is_path and (path in involved or key in titles) and path not in entries:
            configure.rename_workspace(home, key, path)
    entries = _entries(home, registry)
    keys = {path: key for key, (path, _) in entries.items()}
    for old, new in plan.folders.items():
        if old in keys and new not in keys and new in plan.after.limits:  # the entry takes its comments along
            keys[new] = _spelt_like(keys[old], new)
            configure.rename_workspace(home, keys[old], keys[new])
    entries = _entries(home, registry)
    for path, limits in (plan.before.limits | plan.after.limits).items():
        if entries.get(key := keys.get(path, path)) != (path, limits):
            configure.set_workspace(home, key, limits)


def remove(home: Home, registry: Registry, paths: Collection[str]) -> None:
    for key, (path, _) in _entries(home, registry).items():
        if path in paths or os.path.expanduser(key) in paths:  # the old name may be a link to the new
            configure.set_workspace(home, key, None)


def _entries(home: Home, registry: Registry) -> dict[str, tuple[str, WorkspaceLimits]]:
    """The path that each key stands for, and its limits, as the file has them now."""
    found = {}
    for key, limits in settings.load(home.settings_file, {}).workspaces.items():
        with suppress(Refusal):  # it names nothing, which the sweep reports
            found[key] = naming.place_named(registry, os.path.expanduser(key)), limits
    return found


def _spelt_like(key: str, path: str) -> str:
    user = os.path.expanduser("~")
    return f"~{path.removeprefix(user)}" if key.startswith("~/") and is_within(path, user) else path
