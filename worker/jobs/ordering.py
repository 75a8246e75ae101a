"""Which sessions a task will change, so that jobs on one session take effect in the order asked."""

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.queries import naming, trash
from dsh_steward.worker.requests.archiving import Archive, Restore
from dsh_steward.worker.requests.base import ForIds
from dsh_steward.worker.requests.carrying import Export
from dsh_steward.worker.requests.codec import Task
from dsh_steward.worker.requests.deleting import Delete, DeleteBatch, EmptyTrash, RestoreTrash, Undo
from dsh_steward.worker.requests.moving import Move, MoveBatch, MoveProject
from dsh_steward.worker.requests.repairing import Repair
from dsh_steward.worker.requests.writing import Relocate, Rename
from dsh_steward.worker.state import jobs, results
from dsh_steward.worker.state.jobs import Needs
from dsh_steward.worker.steward import Steward

# Each of their ids can go ahead without the others.
_DIVISIBLE = (Archive, Restore, Move, MoveBatch, Delete, DeleteBatch, RestoreTrash, EmptyTrash)
# They only make other tasks, which then wait for their turn. Their ids come from our own records.
_PLANNING = (MoveProject, Undo)


def needs(task: Task) -> Needs:
    return "any" if isinstance(task, _DIVISIBLE) else "none" if isinstance(task, _PLANNING) else "all"


def sessions(steward: Steward, task: Task, *, has_whole_ids: bool) -> dict[str, str]:
    """The id for each name. One that fits no session stands for itself, and is refused in its turn."""
    names = _names(steward, task)
    if has_whole_ids or isinstance(task, _PLANNING):
        return {name: name for name in names}
    found = dict(zip(names, naming.as_ids(steward.catalog, names), strict=True))
    if unknown := set(found.values()) - steward.catalog.ids_among(found.values()):
        steward.catalog.refresh(Depth.ARRIVALS)
        absent = {*jobs.pending_sessions(steward.state), *trash.ids(steward.home)}
        for name, stored in zip(unknown, naming.as_ids(steward.catalog, list(unknown)), strict=True):
            fitting = [] if stored != name or name in absent else naming.matching(name, absent)
            found[name] = fitting[0] if len(fitting) == 1 else stored
    return found


def _names(steward: Steward, task: Task) -> list[str]:
    match task:
        case ForIds() | Export() | Repair():
            return task.ids
        case Rename():
            return [task.id]
        case Relocate() if task.into:
            return [task.into, *{pick.session for pick in task.picks}]
        case MoveProject():
            return [session.id for session in steward.catalog.within(task.source.rstrip("/"))]
        case Undo():
            try:
                return [
                    each.id for each in results.of_job(steward.state, jobs.named(steward.state, task.job).id)
                ]
            except Refusal:
                return []
    return []
