"""Requests that move sessions to another workspace."""

from msgspec import Struct

from dsh_steward.worker.requests.base import Base, ForIds, Name


class Move(ForIds, frozen=True, tag="move"):
    to: Name


class MoveProject(Base, frozen=True, tag="move_project"):
    source: Name
    to: Name


class Hop(Struct, frozen=True, omit_defaults=True):
    id: str
    cwd: str | None
    workspace: str | None
    expected_cwd: str | None = None  # refuse if the session has left this one meanwhile


class Renaming(Struct, frozen=True):
    """A folder with all that is under it, and where that is now."""

    old: list[str]  # each spelling that sessions may have for it
    new: str


class MoveBatch(ForIds, frozen=True, tag="move_part"):
    hops: list[Hop]
    named: bool  # by id, which may not name an archived session or a child
    renaming: Renaming | None = None  # by which subagents and changed directories find their places


class FinishProjectMove(Base, frozen=True, tag="finish_project_move"):
    pass


Request = Move | MoveProject
Task = Request | MoveBatch | FinishProjectMove
