"""Reverses a job by doing the opposite now, so whatever was said since is kept."""

from typing import assert_never

from dsh_steward.worker.queries import naming, undoable
from dsh_steward.worker.queries.undoable import Reversible
from dsh_steward.worker.requests.archiving import Archive, Restore
from dsh_steward.worker.requests.deleting import Delete, RestoreTrash, Undo
from dsh_steward.worker.requests.moving import Hop
from dsh_steward.worker.transaction.attempt import Attempt


def undo(attempt: Attempt, request: Undo) -> None:
    """The heavier opposites are imported only when they are needed."""
    job = naming.job_named(attempt.steward.state, request.job)
    done = undoable.changes_of(attempt.steward.state, job)
    if done.keys() & {Reversible.WORKSPACE_MOVED, Reversible.PROJECT_MOVED}:
        done.setdefault(Reversible.MOVED, [])
    for event, changes in done.items():
        ids = [change.id for change in changes]
        match event:
            case Reversible.ARCHIVED:
                attempt.follow_with(Restore(ids, pin=[change.id for change in changes if change.was_pinned]))
            case Reversible.RESTORED:
                attempt.follow_with(Archive(ids))
            case Reversible.DELETED:
                attempt.follow_with(RestoreTrash(ids))
            case Reversible.UNDELETED:
                attempt.follow_with(Delete(ids, confirm=True))
            case Reversible.MOVED:
                from dsh_steward.worker.operations import move_project

                hops = [Hop(each.id, each.before, each.was_in, each.after) for each in changes]
                move_project.reverse(attempt, job, hops)
            case Reversible.WORKSPACE_MOVED | Reversible.PROJECT_MOVED:
                pass  # they go back with the sessions
            case Reversible.REPAIRED | Reversible.QUARANTINED:
                from dsh_steward.worker.operations.doctor.undoing import undo_repairs

                undo_repairs(attempt, job, changes)
            case Reversible.REGROUPED:
                from dsh_steward.worker.operations.doctor.undoing import undo_regrouping

                undo_regrouping(attempt, changes)
            case _:
                assert_never(event)
