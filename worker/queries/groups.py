"""The groups that a sweep limits: each workspace, by its path, and the ungrouped, as None."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cache

from dsh_steward.worker.catalog.catalog import Catalog
from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.core.settings import WorkspaceLimits
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.queries import naming

Group = str | None


def grouping(registry: Registry) -> Callable[[Session], Group]:
    if registry.initialized:
        return lambda session: registry.path_of(session.id)

    @cache
    def future_workspace(cwd: str | None) -> Group:
        """dsh will group by `cwd` at its next start."""
        return os.path.realpath(cwd) if cwd and os.path.isdir(cwd) else None

    return lambda session: registry.path_of(session.id) or future_workspace(session.cwd)


def visible(
    catalog: Catalog, registry: Registry, only: Collection[Group] | None
) -> dict[Group, list[Session]]:
    """The sound top-level sessions that are not archived. Those of `only` some groups are read afresh."""
    if only is None:
        sessions = catalog.sessions()
    else:
        ids = _ids_in(catalog, registry, only) - registry.archived
        folders = [session.folder for copies in catalog.with_ids(ids).values() for session in copies]
        catalog.reread(folders)
        sessions = catalog.at(folders)
    groups, group_of = defaultdict(list), grouping(registry)
    for session in sessions:
        if session.kind != "subagent" and session.fault is None and session.id not in registry.archived:
            groups[group_of(session)].append(session)
    return {group: members for group, members in groups.items() if only is None or group in only}


def own_limits(registry: Registry, named: dict[str, WorkspaceLimits]) -> dict[Group, WorkspaceLimits]:
    """A name that fits nothing is refused, or a sweep would hide what the user meant to leave out."""
    try:
        return {workspace_path(registry, name): limits for name, limits in named.items()}
    except Refusal as refusal:
        raise Refusal(f"nothing is swept, because of the settings under [workspaces]: {refusal}") from None


def workspace_path(registry: Registry, name: str) -> str:
    path = naming.place_named(registry, name)
    if path not in registry.workspace_at and not os.path.isdir(path):
        raise Refusal(f"there is no workspace at {path}")
    return path


def _ids_in(catalog: Catalog, registry: Registry, groups: Collection[Group]) -> set[str]:
    workspaces = (each for each in registry.workspaces.values() if each.path in groups)
    ids = {member for workspace in workspaces for member in workspace.session_ids}
    if None in groups or not registry.initialized:
        ids |= set(catalog.top_level_ids()) - registry.workspace_of.keys()
    return ids
