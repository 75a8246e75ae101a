"""What a job can be asked to do. These are the queue's and the HTTP API's public format."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from worker.core.errors import UsageError
from worker.core.settings import Count, Settings, Span, WorkspaceLimits

MAX_IDS = 200_000
MAX_PICKS = 10_000

Name = Annotated[str, Meta(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]
Names = Annotated[list[Name], Meta(max_length=MAX_IDS)]
Seq = Annotated[int, Meta(ge=0, lt=2**53)]


class Base(Struct, frozen=True, tag_field="kind", omit_defaults=True, forbid_unknown_fields=True):
    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class Batch(Base, frozen=True):
    """A request that gives a result for each id."""

    ids: Names


class Archive(Batch, frozen=True, tag="archive"):
    pass


class Restore(Batch, frozen=True, tag="restore"):
    pin: Names = []


class Sweep(Base, frozen=True, tag="sweep"):
    """A limit that is left out is the worker's own setting."""

    max_sessions: Count | None = None
    max_age_days: Span | None = None
    idle_days: Span | None = None
    workspaces: dict[str, WorkspaceLimits] | None = None
    idle_only: bool = False
    keep: Names = []

    @classmethod
    def under(cls, settings: Settings) -> "Sweep":
        return cls(settings.max_sessions, settings.max_age_days, settings.idle_days, settings.workspaces)


class Move(Batch, frozen=True, tag="move"):
    to: Name


class MoveProject(Base, frozen=True, tag="move_project"):
    source: Name
    to: Name


class Delete(Batch, frozen=True, tag="delete"):
    confirm: bool = False


class RestoreTrash(Batch, frozen=True, tag="restore_trash"):
    pass


class EmptyTrash(Batch, frozen=True, tag="empty_trash"):
    confirm: bool = False


class Undo(Base, frozen=True, tag="undo"):
    job: Name


class Pick(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    session: Name
    seq: Seq
    log_version: Seq | None = None  # an upgrade renumbers events; None means the current log


class Relocate(Base, frozen=True, tag="relocate"):
    picks: Annotated[list[Pick], Meta(max_length=MAX_PICKS)]
    to: Name | None = None
    into: Name | None = None
    title: Name | None = None
    basket: Name | None = None  # the picks leave this basket once they are delivered
    language: Literal["en", "zh"] | None = None
    max_tokens: Count | None = None


class New(Base, frozen=True, tag="new"):
    directory: Name
    title: Name | None = None
    preset: Name | None = None
    first_message: Annotated[str, Meta(min_length=1, max_length=1_000_000)] | None = None
    blank: bool = False  # as dsh makes one: hidden in the sidebar until its first prompt


class Rename(Base, frozen=True, tag="rename"):
    id: Name
    title: Annotated[str, Meta(max_length=4096)]


class AddProject(Base, frozen=True, tag="add_project"):
    directory: Name


class RemoveProject(Base, frozen=True, tag="remove_project"):
    directory: Name


class SyncProject(Base, frozen=True, tag="sync_project"):
    directory: Name
    trust: Names = []  # import these although they run with wider permissions
    allow_secrets: Names = []  # export these although they seem to hold a credential


class Repair(Base, frozen=True, tag="repair"):
    pass


class Hop(Struct, frozen=True, omit_defaults=True):
    id: str
    cwd: str | None
    workspace: str | None
    expected_cwd: str | None = None  # refuse if the session has left this one meanwhile


class MovePart(Batch, frozen=True, tag="move_part"):
    hops: list[Hop]
    named: bool  # by id, which may not name an archived session or a child


class DeletePart(Batch, frozen=True, tag="delete_part"):
    pass


Request = (
    Archive
    | Restore
    | Sweep
    | Move
    | MoveProject
    | Delete
    | RestoreTrash
    | EmptyTrash
    | Undo
    | Relocate
    | New
    | Rename
    | AddProject
    | RemoveProject
    | SyncProject
    | Repair
)
# Parts are made by the job itself, after its checks, and are never accepted from outside.
Task = Request | MovePart | DeletePart


def parse(text: bytes | str) -> Request:
    try:
        request: Request = msgspec.json.decode(text, type=Request)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"bad request: {error}") from None
    return request


def encode(request: Task) -> str:
    return msgspec.json.encode(request).decode()


def decode(text: str) -> Task:
    task: Task = msgspec.json.decode(text, type=Task)
    return task
