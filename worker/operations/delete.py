"""Puts archived sessions in the trash."""

import json

import msgspec

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.core.clock import now_ms
from dsh_steward.worker.dsh import schedule
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.dsh.storage import Document
from dsh_steward.worker.host.change import Change
from dsh_steward.worker.operations.dispatch import operation
from dsh_steward.worker.queries import rules, trash
from dsh_steward.worker.queries.trash import Member, TrashEntry
from dsh_steward.worker.requests.deleting import Delete, DeleteBatch
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction import families, journal
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import Transaction
from dsh_steward.worker.transaction.families import Family
from dsh_steward.worker.transaction.journal import Unit


@operation
def delete(attempt: Attempt, request: Delete) -> None:
    attempt.require_confirmation(request.confirm)
    attempt.catalog.refresh(Depth.ARRIVALS)
    sessions = attempt.resolve(request.ids)
    named = {session.id for session in sessions}
    # A child that is named beside its parent simply goes with it.
    for batch in families.in_batches([session.id for session in sessions if session.parent not in named]):
        attempt.follow_with(DeleteBatch(batch))


@operation
def delete_batch(attempt: Attempt, batch: DeleteBatch) -> None:
    def admit(found: list[Family]) -> list[Family]:
        archived = attempt.registry().archived
        by_root = {family[0].id: family for family in found}
        parents = attempt.catalog.with_ids(family[0].parent for family in found if family[0].parent)
        roots = attempt.permitted(
            (family[0] for family in found),
            lambda root: (
                rules.why_not_delete(root, archived=root.id in archived, has_parent=root.parent in parents)
                or next(filter(None, map(rules.why_not_archive, by_root[root.id])), None)
            ),
        )
        return [by_root[root.id] for root in roots]

    with families.holding(attempt, batch.ids, admit, DeleteBatch) as (current, held):
        registry, tasks = attempt.registry(), schedule.read_tasks(attempt.home.storages)
        current.commit([_deletion(attempt, current, family, registry, tasks) for family in held])


def _deletion(
    attempt: Attempt, current: Transaction, family: Family, registry: Registry, tasks: dict[str, Document]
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
            current.shelve(each.folder, trash.member_path(attempt.home, name, index))
            for index, each in enumerate(family)
        ],
        Change(forget=ids),
        notes={f"{entry.shelf}/{trash.MANIFEST_NAME}": json.dumps(msgspec.to_builtins(entry))},
    )
