"""Which sessions each action applies to. Each gives the reason why not, or None."""

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.dsh.damage import BODY_FAULTS, Fault


def why_not_archive(session: Session) -> str | None:
    if session.fault == Fault.NEWER_VERSION:
        return session.problem
    return _damaged(session) if session.fault == Fault.LOOSE_LOG else None


def why_not_restore(session: Session, *, archived: bool) -> str | None:
    return why_not_archive(session) or (None if archived else "it is not archived")


def why_not_copy(session: Session) -> str | None:
    """Damage behind a sound header is no obstacle, since history is copied as bytes."""
    return None if session.fault is None or session.fault in BODY_FAULTS else _damaged(session)


def why_not_move(session: Session, *, archived: bool) -> str | None:
    """For a session named by its id. A whole project takes children and archived sessions along."""
    if session.kind == "subagent":
        return "a subagent child moves only with its parent"
    return "it is archived; restore it first" if archived else why_not_copy(session)


def why_not_delete(session: Session, *, archived: bool, has_parent: bool) -> str | None:
    if has_parent:
        return "a subagent child is deleted only with its parent"
    return why_not_archive(session) or (None if archived else "it is not archived; archive it first")


def why_not_write(session: Session) -> str | None:
    if session.kind == "subagent":
        return "a subagent child belongs to its parent and cannot be written to"
    return _damaged(session) if session.fault else None


def why_not_receive(session: Session, *, archived: bool) -> str | None:
    return "it is archived; restore it first" if archived else why_not_write(session)


def _damaged(session: Session) -> str | None:
    if session.fault == Fault.NEWER_VERSION:
        return session.problem
    return f"it is damaged ({session.problem}); run `dsh-steward doctor`"
