"""Which operation serves which request."""

from collections.abc import Callable
from typing import Any

from worker.core.errors import Refusal
from worker.operations import archive, create, delete, move, relocate, rename, requests, sweep, undo
from worker.operations.doctor import repair
from worker.operations.projects import manage, sync
from worker.operations.requests import Task
from worker.operations.results import Result
from worker.operations.steward import Steward
from worker.operations.work import Work

_OPERATIONS: dict[type, Callable[[Work, Any], None]] = {
    requests.Archive: archive.archive,
    requests.Restore: archive.restore,
    requests.Sweep: sweep.sweep,
    requests.Move: move.move,
    requests.MoveProject: move.move_project,
    requests.MovePart: move.move_part,
    requests.Delete: delete.delete,
    requests.DeletePart: delete.delete_part,
    requests.RestoreTrash: delete.restore_trash,
    requests.EmptyTrash: delete.empty_trash,
    requests.Undo: undo.undo,
    requests.Relocate: relocate.relocate,
    requests.New: create.new,
    requests.Rename: rename.rename,
    requests.AddProject: manage.add,
    requests.RemoveProject: manage.remove,
    requests.SyncProject: sync.sync,
    requests.Repair: repair.repair,
}


def perform(work: Work, task: Task) -> None:
    _OPERATIONS[type(task)](work, task)


def rehearse(steward: Steward, request: Task) -> tuple[list[Result], str | None]:
    """A dry run: the results that a job would have, and why it would be refused as a whole."""
    preview: list[Result] = []
    tasks = [request]
    for task in tasks:
        work = Work(steward, request.kind, job="dry-run", task=0, cause="dry-run", locks=None)
        try:
            perform(work, task)
        except Refusal as refusal:
            work.reject((name, refusal) for name in (task.ids if isinstance(task, requests.Batch) else ()))
            return preview + work.preview, str(refusal)
        preview += work.preview
        tasks += [follow_up for follow_up, _ in work.follow_ups]
    return preview, None
