"""Deletes archived sessions into the trash, brings them back, and empties it."""

import json
from collections import defaultdict
from pathlib import Path

import msgspec

from worker.catalog.scan import Depth
from worker.core.clock import now_ms
from worker.core.errors import Refusal
from worker.dsh import header, paths, schedule
from worker.dsh.damage import STORE_FAULTS, Damage, Fault
from worker.dsh.log import Log
from worker.dsh.registry import Registry
from worker.dsh.storage import Document
from worker.host.change import Change, Placement
from worker.operations import families, journal, naming, rules, trash
from worker.operations.families import Family
from worker.operations.journal import Unit
from worker.operations.requests import Delete, DeletePart, EmptyTrash, RestoreTrash
from worker.operations.results import Result
from worker.operations.transaction import Transaction, commit_now, transaction
from worker.operations.trash import Member, TrashEntry
from worker.operations.work import Work


def delete(work: Work, request: Delete) -> None:
    _require_confirmation(work, request.confirm)
    work.catalog.refresh(Depth.ARRIVALS)
    sessions = work.resolve(request.ids)
    named = {session.id for session in sessions}
    # A child that is named beside its parent simply goes with it.
    for part in families.in_parts([session.id for session in sessions if session.parent not in named]):
        work.follow_with(DeletePart(part))


def delete_part(work: Work, part: DeletePart) -> None:
    def admit(found: list[Family]) -> list[Family]:
        archived = work.registry().archived
        by_root = {family[0].id: family for family in found}
        parents = work.catalog.with_ids(family[0].parent for family in found if family[0].parent)
        roots = work.permitted(
            (family[0] for family in found),
            lambda root: (
                rules.why_not_delete(root, archived=root.id in archived, has_parent=root.parent in parents)
                or next(filter(None, map(rules.why_not_archive, by_root[root.id])), None)
            ),
        )
        return [by_root[root.id] for root in roots]

    with families.seized(work, part.ids, admit, DeletePart) as (current, held):
        registry, tasks = work.registry(), schedule.read_tasks(work.home.storages)
        current.commit([_deletion(work, current, family, registry, tasks) for family in held])


def _deletion(
    work: Work, current: Transaction, family: Family, registry: Registry, tasks: dict[str, Document]
) -> Unit:
    root, ids, name = family[0], [member.id for member in family], f"{now_ms()}-{journal.new_id()}"
    members = [
        Member(each.id, each.folder, registry.path_of(each.id), each.id in registry.archived)
        for each in family
    ]
    schedules = {key: task for key, task in tasks.items() if task.get("sessionId") in ids}
    size = sum(member.bytes for member in family)
    entry = TrashEntry(1, name, root.title, root.cwd, size, now_ms(), members, schedules)
    return Unit(
        [
            Result(each, "session.deleted", before="archived", after="trash", follower=each != root.id)
            for each in ids
        ],
        [
            current.shelve(each.folder, trash.member_path(work.home, name, index))
            for index, each in enumerate(family)
        ],
        Change(forget=ids),
        notes={f"{_shelf(work, entry)}/{trash.MANIFEST_NAME}": json.dumps(msgspec.to_builtins(entry))},
    )


def restore_trash(work: Work, request: RestoreTrash) -> None:
    newest = [copies[0] for copies in _entries_named(work, request.ids)]
    if not newest:
        return
    if len(newest) > families.PART_SESSIONS:
        for part in families.in_parts([entry.id for entry in newest]):
            work.follow_with(RestoreTrash(part))
        return
    with (
        work.locked([member.id for entry in newest for member in entry.members]),
        transaction(work) as current,
    ):
        work.registry()
        work.require_door()
        work.catalog.refresh(Depth.ARRIVALS)
        encodings = work.catalog.encodings()
        units = []
        for entry in newest:
            with work.refusing(entry.id):
                units.append(_restoration(work, current, entry, encodings))
        current.commit(units)


def _restoration(work: Work, current: Transaction, entry: TrashEntry, encodings: set[bool]) -> Unit:
    ids = [member.id for member in entry.members]
    if taken := work.catalog.with_ids(ids):
        raise Refusal(f"the home already has a session {min(taken)}")
    change = Change(schedules=entry.schedules)
    unit = Unit([], change=change, relabel=ids, discard=[_shelf(work, entry)])
    for index, member in enumerate(entry.members):
        source = trash.member_path(work.home, entry.name, index)
        _require_acceptable(source, member.folder, encodings)
        unit.steps.append(current.build(member.folder, ()))
        current.copy_into(unit.steps[-1], source)
        after = "archived" if member.archived else "visible"
        unit.results.append(
            Result(member.id, "session.undeleted", before="trash", after=after, follower=index > 0)
        )
        change.place.append(Placement(member.id, member.workspace))
        change.archive += [member.id] * member.archived
    return unit


def _require_acceptable(source: Path, folder: str, encodings: set[bool]) -> None:
    """What was deleted because it broke dsh must not break it again."""
    for name in paths.generations(source):
        if encodings - {name.compressed}:
            raise Refusal("the home has since changed between plain and compressed logs")
        try:
            with Log(source / str(name)) as log:
                found = header.read(log, name)[0]
            if paths.folder_for(found.cwd, found.id).lower() != folder.lower():
                raise Damage(Fault.MISPLACED, "its header does not match its folder")
        except Damage as damage:
            if damage.fault in STORE_FAULTS:
                raise Refusal(f"it would stop dsh ({damage}); its files are in {source}") from None


def empty_trash(work: Work, request: EmptyTrash) -> None:
    _require_confirmation(work, request.confirm)
    found = _entries_named(work, request.ids)
    ids = {member.id for copies in found for entry in copies for member in entry.members}
    with work.locked(ids):
        units = []
        for copies in found:
            # A restore may have held the lock first.
            kept = [entry for entry in copies if (work.home.trash / entry.name).exists()]
            if not kept:
                work.reject([(copies[0].id, Refusal("it is no longer in the trash"))])
                continue
            members = dict.fromkeys(member.id for entry in kept for member in entry.members)
            results = [
                Result(each, "session.erased", before="trash", follower=each != kept[0].id)
                for each in members
            ]
            units.append(Unit(results, discard=[_shelf(work, entry) for entry in kept]))
        if units and not work.dry_run:
            work.steward.search.erase(ids - work.catalog.with_ids(ids).keys())
            work.catalog.database.scrub()
        commit_now(work, units)
        if not work.dry_run:
            work.steward.state.scrub()


def _entries_named(work: Work, names: list[str]) -> list[list[TrashEntry]]:
    """For each session that is still to do, its entries, newest first."""
    by_id = defaultdict(list)
    for entry in trash.entries(work.home):
        by_id[entry.id].append(entry)
    found = {
        name: [name] if name in by_id else naming.matching(name, by_id) for name in work.without_result(names)
    }
    work.reject(
        (
            name,
            Refusal(
                f"it begins the id of {len(ids)} sessions in the trash" if ids else "it is not in the trash"
            ),
        )
        for name, ids in found.items()
        if len(ids) != 1
    )
    return [by_id[each] for each in dict.fromkeys(ids[0] for ids in found.values() if len(ids) == 1)]


def _shelf(work: Work, entry: TrashEntry) -> str:
    return f"{work.home.trash.name}/{entry.name}"


def _require_confirmation(work: Work, confirmed: bool) -> None:
    if not confirmed and not work.dry_run:
        raise Refusal("this needs an explicit confirmation")
