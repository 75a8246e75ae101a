"""Puts archived sessions in the trash."""

import json

import msgspec

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.core.clock import now_ms
from dsh_steward.worker.host.change import Change
from dsh_steward.worker.queries import belongings, rules, trash
from dsh_steward.worker.queries.belongings import Belongings
from dsh_steward.worker.queries.trash import Member, TrashEntry
from dsh_steward.worker.requests.deleting import Delete, DeleteBatch
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction import families, journal
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import Transaction
from dsh_steward.worker.transaction.families import Family
from dsh_steward.worker.transaction.journal import Unit


def delete(attempt: Attempt, request: Delete) -> None:
    attempt.require_confirmation(request.confirm)
    attempt.catalog.refresh(Depth.ARRIVALS)
    sessions = belongings.without_followers(attempt.resolve(request.ids))
    for batch in families.in_batches([session.id for session in sessions]):
        attempt.follow_with(DeleteBatch(batch))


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
        found = belongings.of_families(attempt.home, attempt.registry(), held)
        current.commit([_deletion(attempt, current, each) for each in found])


def _deletion(attempt: Attempt, current: Transaction, conversation: Belongings) -> Unit:
    family, name = conversation.sessions, f"{now_ms()}-{journal.new_id()}"
    root, ids = family[0], [member.id for member in family]
    members = [
        Member(each.session.id, each.session.folder, each.workspace, each.archived)
        for each in conversation.members
    ]
    size = sum(member.bytes for member in family)
    entry = TrashEntry(1, name, conversation.title, root.cwd, size, now_ms(), members, conversation.schedules)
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
