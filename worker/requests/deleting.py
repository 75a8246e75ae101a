"""Requests that fill and empty the trash, or reverse a job."""

from dsh_steward.worker.requests.base import Base, ForIds, Name


class Delete(ForIds, frozen=True, tag="delete"):
    confirm: bool = False


class RestoreTrash(ForIds, frozen=True, tag="restore_trash"):
    pass


class EmptyTrash(ForIds, frozen=True, tag="empty_trash"):
    confirm: bool = False


class Reclaim(Base, frozen=True, tag="reclaim"):
    """Frees what earlier erasures left, and whatever else in the attachment store no session names."""

    confirm: bool = False


class Undo(Base, frozen=True, tag="undo"):
    job: Name


class DeleteBatch(ForIds, frozen=True, tag="delete_part"):
    pass


Request = Delete | RestoreTrash | EmptyTrash | Reclaim | Undo
Task = Request | DeleteBatch
