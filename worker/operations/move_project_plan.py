"""Plans the move of a project: where each session goes, and how its workspaces and settings follow."""

import os
from collections.abc import Collection, Iterable
from typing import Literal

import msgspec
from msgspec import Struct

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core import system
from dsh_steward.worker.core.settings import WorkspaceLimits
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.host.change import Arrangement, default_title
from dsh_steward.worker.queries.renamed import Counterparts, is_folder
from dsh_steward.worker.requests.moving import Hop, Renaming

LAST = ""  # for `Arrangement.ahead_of`: no workspace has this path


class Layout(Struct):
    """Only what the move changes."""

    workspaces: list[Arrangement] = []
    members: dict[str, list[str]] = {}  # in the order that the user gave them
    limits: dict[str, WorkspaceLimits] = {}  # by path
    mirrors: dict[str, str] = {}  # each project's root, by the one that it has on the other side


class Plan(Struct):
    """All of `after` is set up before a session moves. What only `before` has is removed after the last."""

    version: Literal[1]
    renaming: Renaming
    folders: dict[str, str]  # the new path of each that has a workspace, a session or settings
    before: Layout
    after: Layout

    def reversed(self, workspaces: Collection[str], projects: Collection[str]) -> "Plan":
        """Takes the paths of those that there are now, since an earlier undo may have removed some."""
        present = [each for each in self.after.workspaces if each.path in workspaces]
        mirrors = {new: old for new, old in self.before.mirrors.items() if new in projects}
        return Plan(
            1,
            Renaming([self.renaming.new], self.renaming.old[0]),
            {new: old for old, new in self.folders.items()},
            msgspec.structs.replace(self.after, workspaces=present),
            msgspec.structs.replace(self.before, mirrors=mirrors),
        )


class Routes(Struct):
    hops: list[Hop]
    staying: dict[str, str]  # the folder of each session for which the new place has none
    folders: dict[str, str]  # those that sessions leave, and for which


def routes(renaming: Renaming, sessions: list[Session], registry: Registry) -> Routes:
    counterparts, found = Counterparts(renaming), Routes([], {}, {})
    spellings = {*registry.workspace_at, *(session.cwd for session in sessions)}
    targets = {path: _target(counterparts, path) for path in spellings if path and counterparts.covers(path)}
    moving = {}
    for session in sessions:
        # Its workspace has the real path, where its own may lead through a link.
        places = (
            place for place in (registry.path_of(session.id), session.cwd) if place and place in targets
        )
        if place := next(places, None):
            if target := targets[place]:
                moving[session.id] = session, place, target
            elif session.kind != "subagent":
                found.staying[session.id] = place
    parents = {session.id: session.parent for session in sessions}
    for session, place, target in moving.values():
        if not any(ancestor in moving for ancestor in _ancestors(session.id, parents)):
            is_listed = session.kind != "subagent" and (place in registry.workspace_at or is_folder(target))
            found.hops.append(Hop(session.id, target, target if is_listed else None, session.cwd))
            if is_listed:
                found.folders[place] = target
    return found


def plan(
    renaming: Renaming, left: dict[str, str], registry: Registry, limits: dict[str, WorkspaceLimits]
) -> Plan:
    """`left` has the folders that sessions leave, and `limits` the settings in force, by path."""
    counterparts = Counterparts(renaming)
    targets = {path: _target(counterparts, path) for path in (*registry.workspace_at, *limits)}
    folders = {old: new for old, new in (targets | left).items() if new and new != old}
    made = Plan(1, renaming, folders, Layout(), Layout())
    _plan_workspaces(made, set(left.values()), registry)
    _plan_limits(made, limits)
    return made


def plan_mirrors(made: Plan, following: dict[str, str], added: Collection[str]) -> None:
    made.after.mirrors = following
    made.before.mirrors = {new: old for old, new in following.items() if new not in added}


def _plan_workspaces(made: Plan, filled: set[str], registry: Registry) -> None:
    at = {path: registry.workspaces[key] for path, key in registry.workspace_at.items()}
    arriving: dict[str, Arrangement] = {}
    for old, new in made.folders.items():
        source, target = at.get(old), at.get(new)
        if new not in filled and not (source and is_folder(new)):
            continue  # nothing is in it, and its folder is gone
        chosen = (each.title for each in (target, source) if each and each.title != default_title(each.path))
        if source or not (target or new in arriving):
            arriving[new] = Arrangement(new, next(chosen, default_title(new)), old if source else None)
        if source and not target:
            made.after.members[new] = source.session_ids
    for new in made.folders.keys() & made.folders.values() & at.keys():  # it is left, and entered by others
        arriving.setdefault(new, Arrangement(new, at[new].title))
    made.after.workspaces = list(arriving.values())
    # From the last to the first, so that each is there by the time that another goes ahead of it.
    following = LAST
    for path in reversed(_in_order(registry)):
        if path in made.folders or path in arriving:
            made.before.workspaces.append(Arrangement(path, at[path].title, following))
            made.before.members[path] = at[path].session_ids
        following = path


def _plan_limits(made: Plan, limits: dict[str, WorkspaceLimits]) -> None:
    dropped = {each.path for each in made.before.workspaces if each.path in made.folders}
    dropped -= {each.ahead_of for each in made.after.workspaces}
    for old, new in made.folders.items():
        if old not in limits:
            continue
        made.before.limits |= {path: limits[path] for path in (old, new) if path in limits}
        if is_folder(old) and os.path.realpath(old) == old:  # it may be worked in again
            made.after.limits.setdefault(old, limits[old])
        if old in dropped and not is_folder(new):
            continue  # an entry that names nothing would stop every sweep
        # What the new place has of its own wins, but being left out of sweeps is never lost.
        own = msgspec.to_builtins(limits.get(new, WorkspaceLimits()))
        made.after.limits[new] = msgspec.structs.replace(limits[old], **own)


def _target(counterparts: Counterparts, path: str) -> str | None:
    """dsh knows a workspace only by its real path."""
    new = counterparts.of(path)
    return new and system.real_path(new)


def _in_order(registry: Registry) -> list[str]:
    keys = dict.fromkeys([*registry.document()["global"]["workspaceIds"], *registry.workspaces])
    return [registry.workspaces[key].path for key in keys if key in registry.workspaces]


def _ancestors(session_id: str, parents: dict[str, str | None]) -> Iterable[str]:
    """None for one whose headers name each other in a circle."""
    found: dict[str, None] = {}
    parent = parents[session_id]
    while parent in parents and parent not in found:
        found[parent] = None
        parent = parents[parent]
    return () if session_id in found else found
