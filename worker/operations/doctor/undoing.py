"""Reverses repairs. The original leaves the quarantine as a copy, and the repaired session goes there."""

from pathlib import Path

from dsh_steward.worker.catalog.reading import is_placed
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import lease, paths
from dsh_steward.worker.dsh.damage import STORE_FAULTS
from dsh_steward.worker.host.change import Change, Placement
from dsh_steward.worker.operations.doctor import logs, sessions, shelves
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction import families
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import Transaction, commit_now, transaction
from dsh_steward.worker.transaction.journal import Unit


def undo_repairs(attempt: Attempt, job: str, changes: list[Result]) -> None:
    """For a job's `session.repaired` and `session.quarantined`."""
    attempt.require_route()
    by_id, shelf = {change.id: change for change in changes}, shelves.new_shelf(attempt)
    for ids in families.in_batches(attempt.without_result(by_id)):
        with attempt.locked(ids), transaction(attempt) as current:
            closed = sessions.closed_in_dsh(attempt, ids)
            attempt.catalog.refresh()
            units = []
            for session_id in closed:
                with attempt.refusing(session_id):
                    units.append(_unit(attempt, current, job, by_id[session_id], shelf))
            current.commit(units)


def undo_regrouping(attempt: Attempt, changes: list[Result]) -> None:
    with attempt.locked([change.id for change in changes]):
        registry, pending = attempt.registry(), set(attempt.without_result(change.id for change in changes))
        still = [each for each in changes if each.id in pending and registry.path_of(each.id) == each.after]
        attempt.record(Result(each) for each in pending - {change.id for change in still})
        results = [Result(each.id, "session.ungrouped", before=each.after) for each in still]
        change = Change(place=[Placement(each.id, None) for each in still])
        commit_now(attempt, [Unit(results, change=change)] if still else [])


def _unit(attempt: Attempt, current: Transaction, job: str, change: Result, shelf: Path) -> Unit:
    folder, store = change.before or "", attempt.home.sessions
    found = shelves.original(attempt.home, job, folder)
    if not found:
        raise Refusal("its original is no longer in the quarantine")
    original, repaired_at = found
    present = attempt.catalog.with_ids([change.id]).get(change.id, [])
    if _would_stop_dsh(attempt, original, folder) or change.after not in (folder, str(original.parents[1])):
        raise Refusal(f"its original would keep dsh from listing sessions; it stays at {original}")
    if [each.folder for each in present] != [folder] * (change.after == folder):
        raise Refusal(f"it has been moved, deleted or replaced since; its original is at {original}")
    sessions.take_leases(current, {store / each.folder for each in present})
    attempt.catalog.reread([folder])
    if any((each.last_active or 0) > repaired_at for each in attempt.catalog.at([folder])):
        raise Refusal(f"it has been continued since, which undoing would lose; its original is at {original}")
    steps = [
        *(current.shelve(each.folder, shelf / each.folder) for each in present),
        current.build(folder, []),
    ]
    current.copy_into(steps[-1], original, {lease.LOCK_NAME})
    result = Result(change.id, "session.unrepaired", before=change.after, after=folder)
    return Unit([result], steps, relabel=[change.id], replaces_history=True)


def _would_stop_dsh(attempt: Attempt, original: Path, folder: str) -> bool:
    if not original.is_dir():
        return True
    names = paths.generations(original)
    examined = [logs.examine(f"{original}/{name}") for name in names]
    header = examined[-1].header if examined else None
    return (
        len({name.compressed for name in names} | attempt.catalog.encodings()) > 1
        or any(not STORE_FAULTS.isdisjoint(each.faults) for each in examined)
        or bool(header and not is_placed(attempt.home.sessions, folder, header))
    )
