"""The actors and their queues. Each kind of task has an actor of its name.

Each queue has threads of its own, so a long move never keeps a sweep or a rename from starting.
"""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

import dramatiq
import msgspec
from msgspec import Meta, Struct

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.jobs import queue
from dsh_steward.worker.jobs.broker import Broker
from dsh_steward.worker.jobs.connection import BULK_QUEUE, EDITS_QUEUE, SWEEPS_QUEUE
from dsh_steward.worker.requests.archiving import Archive, Restore, Sweep
from dsh_steward.worker.requests.base import Base, JobId
from dsh_steward.worker.requests.codec import Request
from dsh_steward.worker.requests.deleting import Delete, Undo
from dsh_steward.worker.requests.moving import Move
from dsh_steward.worker.requests.writing import New, Relocate, Rename
from dsh_steward.worker.steward import Steward

QUEUE_CAUSE = "queue"

# A large move or delete only plans here. Its batches are bulk, as is whatever is not listed.
_QUEUES: dict[type[Base], str] = {
    Sweep: SWEEPS_QUEUE,
    Archive: EDITS_QUEUE,
    Restore: EDITS_QUEUE,
    Move: EDITS_QUEUE,
    Delete: EDITS_QUEUE,
    Undo: EDITS_QUEUE,
    New: EDITS_QUEUE,
    Rename: EDITS_QUEUE,
    Relocate: EDITS_QUEUE,
}

T = TypeVar("T")


class TaskMessage(Struct, forbid_unknown_fields=True):
    version: Literal[1]
    task: Annotated[int, Meta(ge=0, lt=2**53)]


class Submission(Struct, forbid_unknown_fields=True):
    """A job from another program. docs/audit.md has an example."""

    version: Literal[1]
    home: str
    job: JobId
    request: Request


class Rejected(Exception):
    """Makes dramatiq keep the message among its dead letters."""


def queue_for(task: type[Base]) -> str:
    return _QUEUES.get(task, BULK_QUEUE)


def declare(
    steward: Steward, broker: Broker, queue_name: str, name: str, shape: type[T], act: Callable[[T], None]
) -> None:
    """The actor checks its message. One that is malformed becomes a dead letter."""

    @dramatiq.actor(broker=broker, actor_name=name, queue_name=queue_name, throws=Rejected)
    def actor(fields: dict[str, Any]) -> None:
        try:
            message = msgspec.convert(fields, shape)
            msgspec.json.encode(message)  # half of a surrogate pair could not be stored
        except (ValueError, RecursionError) as error:
            queue.record_dead_letter(steward, f"a message for {name} is malformed: {error}", QUEUE_CAUSE)
            raise Rejected from None
        act(message)


def accept(steward: Steward, submission: Submission) -> None:
    try:
        if submission.home != steward.id:
            raise Refusal("a job was addressed to another home")
        queue.submit(steward, submission.request, QUEUE_CAUSE, submission.job)
    except Refusal as refusal:
        queue.record_dead_letter(steward, str(refusal), QUEUE_CAUSE, submission.request)
        raise Rejected from None
