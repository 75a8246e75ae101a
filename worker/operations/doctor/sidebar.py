"""Repairs what dsh's sidebar is made from: the registry and the projection cache."""

from collections import Counter
from pathlib import Path

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import MustWait
from dsh_steward.worker.dsh import projections
from dsh_steward.worker.dsh.registry import Registry, registry_file
from dsh_steward.worker.host.change import Change, Placement
from dsh_steward.worker.host.files import FileRoute
from dsh_steward.worker.operations.doctor.findings import Kind
from dsh_steward.worker.operations.doctor.survey import Survey
from dsh_steward.worker.state import last_seen
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction import families
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import commit_now
from dsh_steward.worker.transaction.journal import Unit

REGISTRY_ID = "workspace.json"
CACHE_ID = "session_projcache"


def mend_registry(attempt: Attempt, survey: Survey, shelf: Path) -> bool:
    """Returns whether the registry can be changed now."""
    kinds = {finding.kind for finding in survey.storages.findings}
    if Kind.REGISTRY not in kinds or survey.named:
        return kinds.isdisjoint({Kind.REGISTRY, Kind.REGISTRY_VERSION})
    try:
        attempt.require_route()
    except MustWait as wait:
        raise MustWait(f"stop dsh, so that its registry can be mended ({wait})") from None
    change = _mending(attempt, survey)
    if not attempt.dry_run:
        original = registry_file(attempt.home.storages).read_bytes()
        durable.replace_file(durable.make_directory(shelf) / REGISTRY_ID, original)
    commit_now(attempt, [Unit([Result(REGISTRY_ID, "store.repaired", reason=Kind.REGISTRY)], change=change)])
    return True


def _mending(attempt: Attempt, survey: Survey) -> Change:
    registry = survey.storages.registry
    if survey.storages.is_spoilt:
        # If the file has lost its archive marks, only we remember them.
        remembered = last_seen.archive_times(attempt.steward.state).keys() - registry.pinned
        return Change(mend=True, archive=[] if registry.archived else sorted(remembered))
    # Of two workspaces that list a session, its header says which is right.
    listed = Counter(member for workspace in registry.workspaces.values() for member in workspace.session_ids)
    headers = [copies[0].header for each, copies in survey.copies.items() if listed[each] > 1]
    homes = [Placement(each.id, each.cwd) for each in headers if each and each.cwd in registry.workspace_at]
    return Change(mend=True, place=homes)


def tidy(attempt: Attempt, survey: Survey, unannounced: list[str]) -> None:
    """`unannounced` are sessions whose events a repair changed before dsh could be told."""
    storages = survey.storages
    if unannounced or storages.untitled or storages.oversized or storages.stale_ids & survey.chosen_ids:
        attempt.catalog.refresh()
    for ids in families.in_batches(sorted(storages.ungrouped)):
        _regroup(attempt, {each: storages.ungrouped[each] for each in ids})
    _refill_cache(attempt, survey, unannounced)
    # Only when the user names it: a session may merely be out of sight.
    if forgotten := storages.stale_ids & survey.chosen_ids:
        with attempt.locked(forgotten):
            gone = sorted(forgotten - attempt.catalog.with_ids(forgotten).keys())
            results = [Result(each, "session.forgotten", reason=Kind.STALE_ID) for each in gone]
            commit_now(attempt, [Unit(results, change=Change(forget=gone))] if gone else [])


def _regroup(attempt: Attempt, places: dict[str, str]) -> None:
    with attempt.locked(places):
        registry = Registry.read_legible(attempt.home.storages)
        ids = [each for each in places if each not in registry.workspace_of]
        listed = set(attempt.without_result(ids))  # a session has one result in a job
        results = [
            Result(
                each,
                "session.regrouped",
                reason=Kind.UNGROUPED,
                after=places[each],
                follower=each not in listed,
            )
            for each in ids
        ]
        change = Change(place=[Placement(each, places[each]) for each in ids])
        commit_now(attempt, [Unit(results, change=change)] if ids else [])


def _refill_cache(attempt: Attempt, survey: Survey, unannounced: list[str]) -> None:
    storages, home = survey.storages, attempt.home
    single = str(projections.single_file(home.storages))
    large = {projections.id_of(file) for file in storages.oversized if file != single}
    anew = [*unannounced, *(survey.copies if single in storages.oversized else large & survey.copies.keys())]
    units = [Unit([], relabel=storages.untitled), Unit([], relabel=anew, replaces_history=True)]
    done = [f"{Kind.LOST_TITLE}: rebuilt {len(storages.untitled)}"] * bool(storages.untitled)
    done += [Kind.OVERSIZED_CACHE] * bool(storages.oversized)
    if done:
        units[0].results.append(Result(CACHE_ID, "store.repaired", reason="; ".join(done)))
    if storages.oversized and not attempt.dry_run:
        with attempt.steward.registry_lock():
            if isinstance(attempt.steward.host.route(), FileRoute):  # a running dsh would write them again
                projections.discard(home.storages, storages.oversized)
    if done or anew:
        commit_now(attempt, units)
