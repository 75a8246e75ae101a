"""Everything after the commit point. Each part can be repeated, so recovery runs the same code."""

import sqlite3
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial

import msgspec

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import MustWait, Refusal, describe
from dsh_steward.worker.dsh import projections
from dsh_steward.worker.dsh.projections import Label
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.host.change import Change, Placement
from dsh_steward.worker.state import last_seen, results
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction import journal, reporting
from dsh_steward.worker.transaction.journal import Entry
from dsh_steward.worker.transaction.staging import Staging

# The user has picked these sessions out, unlike a whole project's, so sweeps leave them for a time.
_SPARING_ACTIONS = ("move", "relocate")
_OCCUPATIONS = {
    "turn": "a turn is running in it",
    "job": "it has a background job",
    "subagent": "a subagent of it is running",
    "schedule": "it has an active schedule",
    "terminal": "closing it would end its terminal in dsh; close that, or pass --close-terminals",
}


def occupation(kind: str) -> str:
    return _OCCUPATIONS.get(kind, f"it has {kind}")


def publish(steward: Steward, entry: Entry) -> None:
    """Bring the staged folders into the store."""
    if steps := entry.steps:
        with steward.catalog.exclusive():
            Staging(steward.home, entry.id).publish(steps)
            moved = {step.target: step.source for step in steps if step.source and step.target}
            folders = [folder for step in steps for folder in (step.source, step.target) if folder]
            steward.catalog.reread(folders, moved)


def settle(steward: Steward, entry: Entry) -> dict[str, str]:
    """Tell dsh and record the results. Returns why each id that was to be archived was not."""
    staging = Staging(steward.home, entry.id)
    notes = {name: text for unit in entry.units for name, text in unit.notes.items()}
    staging.shelve(entry.steps, notes)
    change = _change_for(steward, entry)
    with steward.registry_lock():
        left_out = {}
        if change != Change():
            change.place = _in_order_of_age(steward, change.place)
            left_out = steward.host.route().apply(change)
        # A copy goes only once the other has been seen where it belongs.
        spare = [unit.discard for unit in entry.units if unit.discard and staging.has_arrived(unit.steps)]
        durable.side_by_side(partial(_discard, steward), spare)
        with steward.state.transaction():
            usual = reporting.Asker(entry.job, entry.task, entry.cause)
            reporting.store(steward, _outcomes(entry, change, left_out), usual, entry.askers)
            _note_seen(steward, entry, change, left_out)
            journal.clear(steward.state, entry)
    if entry.steps:
        with suppress(OSError):  # the change is complete, and the next recovery tidies up
            staging.remove()
    return left_out


def roll_back(steward: Steward, staging: Staging) -> None:
    """Put the parked folders back, and show them again to a dsh that started while they were away."""
    with steward.catalog.exclusive():
        steward.catalog.reread(staging.roll_back())
    if members := staging.saved_members():
        steward.catalog.refresh(Depth.ARRIVALS)
        with steward.registry_lock():
            grouped = Registry.read(steward.home.storages).workspace_of
            stored = steward.catalog.with_ids(member.id for member in members)
            dropped = [
                each
                for each in members
                if each.workspace
                and each.id not in grouped
                and each.id in stored
                and stored[each.id][0].cwd == each.workspace
            ]
            if dropped or steward.host.bridges():
                change = Change(
                    place=_in_order_of_age(steward, dropped), labels=_labels(steward, stored, replaced=())
                )
                steward.host.route().apply(change)
    staging.remove()


@contextmanager
def after_commit(steward: Steward, entry: Entry) -> Iterator[None]:
    """Once anything may have changed, a failure can only delay the rest."""
    try:
        yield
    except (Refusal, OSError, sqlite3.Error) as error:
        has_files = entry.proof or any(unit.steps or unit.discard for unit in entry.units)
        if has_files or not isinstance(error, Refusal):  # the registry may have been written already
            raise MustWait(
                f"the change is journaled and cannot be finished yet: {describe(error)}"
            ) from error
        journal.clear(steward.state, entry)
        raise


def _discard(steward: Steward, names: list[str]) -> None:
    for name in names:
        durable.remove(steward.home.steward / name)


def _change_for(steward: Steward, entry: Entry) -> Change:
    """Labels come from the logs as they are now, since dsh may have added to them since a crash."""
    change = Change()
    for unit in entry.units:
        change.absorb(unit.change)
    if relabel := [session_id for unit in entry.units for session_id in unit.relabel]:
        stored = steward.catalog.with_ids(relabel)
        if entry.proof:
            steward.catalog.reread(copies[0].folder for copies in stored.values())
        replaced = {each for unit in entry.units if unit.replaces_history for each in unit.relabel}
        change.labels = _labels(steward, stored, replaced)
    return change


def _labels(steward: Steward, stored: Mapping[str, list[Session]], replaced: Collection[str]) -> list[Label]:
    return [
        projections.label(detail.header, detail.summary, replaced=detail.header.id in replaced)
        for detail in steward.catalog.details(copies[0].folder for copies in stored.values()).values()
        if detail.header
    ]


def _note_seen(steward: Steward, entry: Entry, change: Change, left_out: Collection[str]) -> None:
    state, created = steward.state, [unit.results[0].id for unit in entry.units if unit.is_creation]
    last_seen.add(state, created, is_new=True)
    last_seen.add(state, [placement.id for placement in change.place], is_new=False)
    last_seen.note_archived(state, [each for each in change.archive if each not in left_out])
    last_seen.note_restored(state, change.restore)
    if entry.action in _SPARING_ACTIONS and not created:
        last_seen.spare(state, entry.sessions)
    last_seen.forget(state, change.forget)


def _in_order_of_age(steward: Steward, placements: list[Placement]) -> list[Placement]:
    """A workspace lists its newest first, so each arrival goes ahead of the first that is older."""
    if not placements:
        return []
    registry = Registry.read(steward.home.storages)
    arriving = {placement.id for placement in placements}
    members = {
        path: [member for member in registry.workspaces[key].session_ids if member not in arriving]
        for path in {placement.workspace for placement in placements}
        if path and (key := registry.workspace_at.get(path))
    }
    created = steward.catalog.creation_times([*arriving, *(each for ids in members.values() for each in ids)])
    # Users reorder by hand. The oldest so far is sorted, and first passes a time where the list does.
    oldest_so_far: defaultdict[str | None, list[int]] = defaultdict(list)
    for path, ids in members.items():
        oldest = 2**53
        for member in ids:
            oldest = min(oldest, created.get(member, oldest))
            oldest_so_far[path].append(-oldest)
    placed = []
    for placement in sorted(placements, key=lambda placement: -created.get(placement.id, 0)):
        ids = members.get(placement.workspace or "", [])
        index = bisect_left(oldest_so_far[placement.workspace], -created.get(placement.id, 0))
        placed.append(msgspec.structs.replace(placement, before=ids[index] if index < len(ids) else None))
    return placed


def _outcomes(entry: Entry, change: Change, left_out: dict[str, str]) -> list[Result]:
    outcomes = []
    for result in (result for unit in entry.units for result in unit.results):
        if result.id not in left_out:
            outcomes.append(result)
        elif not change.only_if_unused:  # nobody asked for that session, so nobody is refused
            outcomes.append(
                results.unsuccessful(result.id, entry.action, Refusal(occupation(left_out[result.id])))
            )
    return outcomes
