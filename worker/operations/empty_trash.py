"""Erases deleted sessions for good."""

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.operations.dispatch import operation
from dsh_steward.worker.requests.deleting import EmptyTrash
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import commit_now
from dsh_steward.worker.transaction.journal import Unit


@operation
def empty_trash(attempt: Attempt, request: EmptyTrash) -> None:
    attempt.require_confirmation(request.confirm)
    found = attempt.resolve_in_trash(request.ids)
    ids = {member.id for copies in found for entry in copies for member in entry.members}
    with attempt.locked(ids):
        units = []
        for copies in found:
            # A restore may have held the lock first.
            kept = [entry for entry in copies if (attempt.home.trash / entry.name).exists()]
            if not kept:
                attempt.reject([(copies[0].id, Refusal("it is no longer in the trash"))])
                continue
            members = dict.fromkeys(member.id for entry in kept for member in entry.members)
            results = [
                Result(each, "session.erased", before="trash", follower=each != kept[0].id)
                for each in members
            ]
            units.append(Unit(results, discard=[entry.shelf for entry in kept]))
        if units and not attempt.dry_run:
            attempt.steward.search.erase(ids - attempt.catalog.with_ids(ids).keys())
            attempt.catalog.database.scrub()
        commit_now(attempt, units)
        if not attempt.dry_run:
            attempt.steward.state.scrub()
