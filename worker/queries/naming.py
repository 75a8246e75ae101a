"""Turns what a user typed into a session, a workspace or a job."""

import os
from collections.abc import Iterable

from dsh_steward.worker.catalog.catalog import Catalog
from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core import system
from dsh_steward.worker.core.database import Database
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh.paths import is_windows_path, project_path
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.state import jobs

ID_PREFIX = "session-"


def sessions_named(catalog: Catalog, names: Iterable[str]) -> dict[str, Session | Refusal]:
    """A name is an id or a unique prefix of one, with or without `session-`. Each is read afresh."""
    names = list(dict.fromkeys(names))
    catalog.reread(session.folder for copies in catalog.with_ids(names).values() for session in copies)
    exact = catalog.with_ids(names)
    if len(exact) < len(names):
        catalog.refresh()
        exact = catalog.with_ids(names)
    return {name: _only(name, exact.get(name) or _resembling(catalog, name)) for name in names}


def session_named(catalog: Catalog, name: str) -> Session:
    found = sessions_named(catalog, [name])[name]
    if isinstance(found, Refusal):
        raise found
    return found


def as_ids(catalog: Catalog, names: list[str]) -> list[str]:
    """Each name as a whole id where the catalog can tell which, without looking at the disk."""
    exact = catalog.ids_among(names)
    found = ((name, [] if name in exact else _resembling(catalog, name)) for name in names)
    return [sessions[0].id if len(sessions) == 1 else name for name, sessions in found]


def matching(name: str, ids: Iterable[str]) -> list[str]:
    """The ids that `name` may stand for. A whole id wins over those that it is a prefix of."""
    bare = name.removeprefix(ID_PREFIX)
    found = [each for each in ids if bare and each.removeprefix(ID_PREFIX).startswith(bare)]
    whole = [each for each in found if each.removeprefix(ID_PREFIX) == bare]
    return [name] if name in found else whole or found


def _resembling(catalog: Catalog, name: str) -> list[Session]:
    for spelling in dict.fromkeys((name, name.lower())):
        bare = spelling.removeprefix(ID_PREFIX)
        near = {
            each.folder: each for prefix in (bare, ID_PREFIX + bare) for each in catalog.starting_with(prefix)
        }
        if ids := matching(spelling, [session.id for session in near.values()]):
            return [session for session in near.values() if session.id in ids]
    return []


def _only(name: str, found: list[Session]) -> Session | Refusal:
    if len(found) == 1:
        return found[0]
    if not found:
        return Refusal("no session has this id (`trash list` shows deleted ones)")
    ids = sorted({session.id for session in found})
    if len(ids) == 1:
        return Refusal("this id is stored twice; run `dsh-steward doctor`")
    return Refusal(f"{name!r} is ambiguous: it begins {ids[0]}, {ids[1]}{' and more' * (len(ids) > 2)}")


def place_named(registry: Registry, name: str) -> str:
    """The path meant by an absolute path, or by a workspace's id or title. It need not exist."""
    if is_windows_path(name):
        return project_path(name)
    name = os.path.expanduser(name)
    if os.path.isabs(name):
        return name if name in registry.workspace_at else system.real_path(name)
    if name in registry.workspaces:
        return registry.workspaces[name].path
    titled = [workspace.path for workspace in registry.workspaces.values() if workspace.title == name]
    if len(titled) > 1:
        raise Refusal(f"several workspaces have that title ({', '.join(titled)}); give a path")
    if not titled:
        raise Refusal(f"{name!r} is not an absolute path, a workspace's id or a workspace's title")
    return titled[0]


def directory_named(registry: Registry, name: str) -> str:
    """Like `place_named`, for a place that sessions are to work in."""
    path = place_named(registry, name)
    if not (os.path.isabs(path) and os.path.isdir(path)):
        raise Refusal(f"{path} is not an existing directory")
    return system.real_path(path)


def job_named(state: Database, name: str) -> str:
    return jobs.named(state, name).id
