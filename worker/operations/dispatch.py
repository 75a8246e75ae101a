"""Which operation serves which request."""

from typing import assert_never

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.requests import archiving, carrying, deleting, moving, repairing, writing
from dsh_steward.worker.requests.base import ForIds
from dsh_steward.worker.requests.codec import Task
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction.attempt import Attempt


def perform(attempt: Attempt, task: Task) -> None:  # noqa: C901
    """Each is imported when it is first needed, since a command runs only one."""
    match task:
        case archiving.Archive():
            from dsh_steward.worker.operations.archive import archive

            archive(attempt, task)
        case archiving.Restore():
            from dsh_steward.worker.operations.archive import restore

            restore(attempt, task)
        case archiving.Sweep():
            from dsh_steward.worker.operations.sweep import sweep

            sweep(attempt, task)
        case moving.Move():
            from dsh_steward.worker.operations.move import move

            move(attempt, task)
        case moving.MoveProject():
            from dsh_steward.worker.operations.move_project import move_project

            move_project(attempt, task)
        case moving.MoveBatch():
            from dsh_steward.worker.operations.move import move_batch

            move_batch(attempt, task)
        case moving.FinishProjectMove():
            from dsh_steward.worker.operations.move_project import finish_project_move

            finish_project_move(attempt, task)
        case deleting.Delete():
            from dsh_steward.worker.operations.delete import delete

            delete(attempt, task)
        case deleting.RestoreTrash():
            from dsh_steward.worker.operations.restore_trash import restore_trash

            restore_trash(attempt, task)
        case deleting.EmptyTrash():
            from dsh_steward.worker.operations.erasing.empty_trash import empty_trash

            empty_trash(attempt, task)
        case deleting.Reclaim():
            from dsh_steward.worker.operations.erasing.reclaim import reclaim

            reclaim(attempt, task)
        case deleting.Undo():
            from dsh_steward.worker.operations.undo import undo

            undo(attempt, task)
        case deleting.DeleteBatch():
            from dsh_steward.worker.operations.delete import delete_batch

            delete_batch(attempt, task)
        case writing.Relocate():
            from dsh_steward.worker.operations.relocate import relocate

            relocate(attempt, task)
        case writing.New():
            from dsh_steward.worker.operations.create import new

            new(attempt, task)
        case writing.Rename():
            from dsh_steward.worker.operations.rename import rename

            rename(attempt, task)
        case carrying.Export():
            from dsh_steward.worker.operations.bundles.export import export

            export(attempt, task)
        case carrying.Import():
            from dsh_steward.worker.operations.bundles.import_ import import_

            import_(attempt, task)
        case carrying.AddProject():
            from dsh_steward.worker.operations.projects.manage import add

            add(attempt, task)
        case carrying.RemoveProject():
            from dsh_steward.worker.operations.projects.manage import remove

            remove(attempt, task)
        case carrying.SyncProject():
            from dsh_steward.worker.operations.projects.sync import sync

            sync(attempt, task)
        case carrying.IncludeInProject():
            from dsh_steward.worker.operations.projects.choosing import include

            include(attempt, task)
        case carrying.ExcludeFromProject():
            from dsh_steward.worker.operations.projects.choosing import exclude

            exclude(attempt, task)
        case repairing.Repair():
            from dsh_steward.worker.operations.doctor.repair import repair

            repair(attempt, task)
        case _:
            assert_never(task)


def rehearse(steward: Steward, request: Task) -> tuple[list[Result], str | None]:
    """A dry run: the results that a job would have, and why it would be refused as a whole."""
    preview: list[Result] = []
    tasks = [request]
    last: list[Task] = []
    while tasks or last:
        task = (tasks or last).pop(0)
        attempt = Attempt(steward, request.kind, job="dry-run", task=0, cause="dry-run", locks=None)
        try:
            perform(attempt, task)
        except Refusal as refusal:
            attempt.reject((name, refusal) for name in (task.ids if isinstance(task, ForIds) else ()))
            return preview + attempt.preview, str(refusal)
        preview += attempt.preview
        tasks += [each.task for each in attempt.follow_ups if not each.is_last]
        last += [each.task for each in attempt.follow_ups if each.is_last]
    return preview, None
