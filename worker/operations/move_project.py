"""Moves a project with all that is under it: sessions, workspaces, their settings and its mirror."""

import os
from collections.abc import Collection

import msgspec

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import MustWait, Refusal, describe
from dsh_steward.worker.dsh.paths import folder_for, is_windows_path, project_key
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.host.change import Change
from dsh_steward.worker.operations import move, move_project_plan, workspace_settings
from dsh_steward.worker.operations.move_project_plan import Plan
from dsh_steward.worker.operations.projects import manage
from dsh_steward.worker.queries import naming, store
from dsh_steward.worker.queries.renamed import is_folder
from dsh_steward.worker.queries.undoable import Reversible
from dsh_steward.worker.requests.moving import FinishProjectMove, Hop, MoveProject, Renaming
from dsh_steward.worker.state import project_moves, projects
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import commit_now
from dsh_steward.worker.transaction.journal import Unit

LOCK = "workspaces"


def move_project(attempt: Attempt, request: MoveProject) -> None:
    with attempt.alone(LOCK):
        attempt.finish_earlier()
        store.require_in_sight(attempt.home)
        registry, plan = attempt.registry(), _plan_of(attempt, attempt.job)
        renaming = plan.renaming if plan else _renaming(registry, request)
        _catch_up(attempt, renaming)
        routes = move_project_plan.routes(renaming, attempt.catalog.sessions(), registry)
        if plan is None:
            limits = workspace_settings.by_path(attempt.home, registry)
            plan = move_project_plan.plan(renaming, routes.folders, registry, limits)
            following = manage.renamed_roots(attempt.steward, renaming.old[0], renaming.new)
            move_project_plan.plan_mirrors(plan, following, manage.roots(attempt.steward))
        if not (routes.hops or routes.staying or plan.folders or plan.after.mirrors):
            raise Refusal(f"no session or workspace is at or under {renaming.old[0]}")
        _begin(attempt, plan, routes.hops)
        attempt.record(
            Result(session_id, reason=f"it stays in {folder}, since {renaming.new} has no such folder")
            for session_id, folder in routes.staying.items()
        )


def reverse(attempt: Attempt, job: str, hops: list[Hop]) -> None:
    """Moves these back, with the workspaces and settings that `job` moved, if it moved a project."""
    if (plan := _plan_of(attempt, job)) is None:
        move.share_out(attempt, hops, named=False)
        return
    with attempt.alone(LOCK):
        attempt.finish_earlier()
        back = plan.reversed(attempt.registry().workspace_at, manage.roots(attempt.steward))
        _begin(attempt, back, hops)


def _renaming(registry: Registry, request: MoveProject) -> Renaming:
    source, target = (
        naming.place_named(registry, request.source),
        naming.directory_named(registry, request.to),
    )
    spellings = [source]
    if os.path.isabs(request.source) and not is_windows_path(request.source):
        # The old name may since have become a link to the new folder.
        typed = os.path.normpath(request.source)
        spellings += [os.path.join(os.path.realpath(os.path.dirname(typed)), os.path.basename(typed)), typed]
    return Renaming([each for each in dict.fromkeys(spellings) if each != target] or [target], target)


def _catch_up(attempt: Attempt, renaming: Renaming) -> None:
    """A scan passes over a folder that it cannot list, and the move must not pass over its sessions."""
    attempt.catalog.refresh(Depth.ARRIVALS)
    sessions, starts = (
        attempt.home.sessions,
        tuple(project_key(old).removesuffix("--") for old in renaming.old),
    )
    keys = [name for name in durable.listing(sessions) if name.startswith(starts)]
    attempt.catalog.reread(f"{each}/{name}" for each in keys for name in durable.listing(sessions / each))


def _begin(attempt: Attempt, plan: Plan, hops: list[Hop]) -> None:
    move.share_out(attempt, hops, named=False, renaming=plan.renaming)
    if attempt.dry_run:
        attempt.record(_moved(plan))
        return
    attempt.require_route()
    if _plan_of(attempt, attempt.job) is None:  # a later attempt would take its own doing for the start
        project_moves.save(attempt.steward.state, attempt.job, msgspec.json.encode(plan).decode())
    registry = attempt.registry()
    workspace_settings.set_up(attempt.home, registry, plan)
    if arranged := plan.after.workspaces:
        added = [each.path for each in arranged if each.path not in registry.workspace_at]
        results = [Result(path, "workspace.added", follower=True) for path in added]
        commit_now(attempt, [Unit(results, change=Change(arrange=arranged))])
    attempt.finish_with(FinishProjectMove())


def finish_project_move(attempt: Attempt, _: FinishProjectMove) -> None:
    plan = _plan_of(attempt, attempt.job)
    assert plan
    with attempt.alone(LOCK):
        try:
            _finish(attempt, plan)
        except OSError as error:  # the sessions have moved, so it can only be put off
            raise MustWait(f"the move cannot be finished yet: {describe(error)}") from error


def _finish(attempt: Attempt, plan: Plan) -> None:
    """Whatever still has a session keeps its workspace and its settings."""
    attempt.finish_earlier()
    attempt.require_route()
    staying = {each.path for each in plan.after.workspaces}
    leaving = {each.path for each in plan.before.workspaces} - staying
    change = Change(reorder=plan.after.members, retire=_stale_members(attempt, leaving))
    commit_now(attempt, [Unit([], change=change)])
    registry = attempt.registry()
    unused = plan.before.limits.keys() - plan.after.limits.keys() - registry.workspace_at.keys()
    workspace_settings.remove(attempt.home, registry, unused)
    for old, new in plan.after.mirrors.items():
        with attempt.alone(manage.lock_name(old)):
            projects.rename(attempt.steward.state, old, new)
    results = _moved(plan, left_behind=leaving & registry.workspace_at.keys())
    if attempt.without_result(result.id for result in results):  # or an earlier attempt has ended it
        attempt.record(results)


def _stale_members(attempt: Attempt, workspaces: set[str]) -> dict[str, list[str]]:
    """For each, the ids that it lists and that no session has. They must not keep it in the sidebar."""
    store.require_in_sight(attempt.home)
    attempt.catalog.refresh(Depth.ARRIVALS)
    stale = {}
    for workspace in attempt.registry().workspaces.values():
        if workspace.path in workspaces:
            stored = attempt.catalog.with_ids(workspace.session_ids)
            stale[workspace.path] = [
                member
                for member in workspace.session_ids
                if member not in stored
                and not durable.exists(attempt.home.sessions / folder_for(workspace.path, member))
            ]
    return stale


def _moved(plan: Plan, left_behind: Collection[str] = ()) -> list[Result]:
    results = []
    for old in reversed([each.path for each in plan.before.workspaces if each.path in plan.folders]):
        new = plan.folders[old]
        reason = f"the workspace is now at {new}" + ", which does not exist" * (not is_folder(new))
        reason += "; so is its mirror" * (old in plan.after.mirrors)
        moved = Result(old, Reversible.WORKSPACE_MOVED.value, reason=reason, before=old, after=new)
        stayed = Result(old, reason=f"the workspace stays beside {new}, since it still has sessions")
        results.append(stayed if old in left_behind else moved)
    listed = {result.id for result in results}
    return results + [
        Result(old, Reversible.PROJECT_MOVED.value, before=old, after=new, follower=old in listed)
        for old, new in plan.after.mirrors.items()
    ]


def _plan_of(attempt: Attempt, job: str) -> Plan | None:
    text = project_moves.load(attempt.steward.state, job)
    return None if text is None else msgspec.json.decode(text, type=Plan)
