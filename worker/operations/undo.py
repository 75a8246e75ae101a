"""Reverses a job by doing the opposite now, so whatever was said since is kept."""

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.operations import move
from dsh_steward.worker.operations.dispatch import operation
from dsh_steward.worker.queries import naming
from dsh_steward.worker.requests.archiving import Archive, Restore
from dsh_steward.worker.requests.deleting import Delete, RestoreTrash, Undo
from dsh_steward.worker.requests.moving import Hop
from dsh_steward.worker.state import results
from dsh_steward.worker.transaction.attempt import Attempt


@operation
def undo(attempt: Attempt, request: Undo) -> None:
    state = attempt.steward.state
    job = naming.job_named(state, request.job)
    if state.value("SELECT outcome FROM jobs WHERE id = ?", job) is None:
        raise Refusal(f"job {job} has not ended; wait for it or cancel it first")
    changes = [result for result in results.of_job(state, job) if result.ok]

    def ids_of(event: str) -> list[str]:
        return [result.id for result in changes if result.event == event]

    opposites: list[Restore | Archive | RestoreTrash | Delete] = [
        Restore(ids_of("session.archived"), pin=[result.id for result in changes if result.was_pinned]),
        Archive(ids_of("session.restored")),
        RestoreTrash(ids_of("session.deleted")),
        Delete(ids_of("session.undeleted"), confirm=True),
    ]
    for opposite in opposites:
        if opposite.ids:
            attempt.follow_with(opposite)
    moves = [result for result in changes if result.event == "session.moved"]
    move.share_out(
        attempt, [Hop(each.id, each.before, each.was_in, each.after) for each in moves], named=False
    )
    if not attempt.follow_ups:
        raise Refusal(f"job {job} archived, restored, moved and deleted nothing, so there is nothing to undo")
