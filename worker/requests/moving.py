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


class MoveBatch(ForIds, frozen=True, tag="move_part"):
    hops: list[Hop]
    named: bool  # by id, which may not name an archived session or a child


Request = Move | MoveProject
Task = Request | MoveBatch
