"""The actors. Each checks its message and hands it on; one that is malformed becomes a dead letter."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

import dramatiq
import msgspec
from msgspec import Meta, Struct

from dsh_steward.worker.audit.record import Event
from dsh_steward.worker.core.clock import now_ms
from dsh_steward.worker.jobs import doorbell, records
from dsh_steward.worker.jobs.broker import Broker
from dsh_steward.worker.requests import codec
from dsh_steward.worker.requests.codec import Request
from dsh_steward.worker.steward import Steward

SUBMIT_ACTOR = "submit"
QUEUE_CAUSE = "queue"
MAX_REASON_CHARACTERS = 300

T = TypeVar("T")


class TaskMessage(Struct, forbid_unknown_fields=True):
    version: Literal[1]
    task: Annotated[int, Meta(ge=0, lt=2**53)]


class Submission(Struct, forbid_unknown_fields=True):
    """A job from another program. docs/audit.md has an example."""

    version: Literal[1]
    home: str
    job: Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9_-]{0,63}\Z")]
    request: Request


class Rejected(Exception):
    """Makes dramatiq keep the message among its dead letters."""


class _RejectOnError(dramatiq.Middleware):
    def after_process_message(
        self, broker: Any, message: Any, *, result: Any = None, exception: Any = None
    ) -> None:
        if exception is not None:
            message.fail()


def declare(
    steward: Steward, broker: Broker, queue: str, name: str, shape: type[T], act: Callable[[T], None]
) -> None:
    def actor(fields: dict[str, Any]) -> None:
        try:
            message = msgspec.convert(fields, shape)
            msgspec.json.encode(message)  # half of a surrogate pair could not be stored
        except (ValueError, RecursionError) as error:
            record_dead_letter(steward, f"a message for {name} is malformed: {error}")
            raise Rejected from None
        act(message)

    if not broker.middleware:
        broker.add_middleware(_RejectOnError())
    dramatiq.Actor(
        actor, broker=broker, actor_name=name, queue_name=queue, priority=0, options={"throws": Rejected}
    )


def accept(steward: Steward, submission: Submission) -> None:
    if submission.home != steward.home.id:
        record_dead_letter(steward, "a job was addressed to another home", submission.request)
        raise Rejected
    records.submit(steward.home, submission.request, QUEUE_CAUSE, submission.job)


def record_dead_letter(steward: Steward, reason: str, request: Request | None = None) -> None:
    """As a failed job, so that it shows wherever jobs do."""
    job_id, reason = records.new_id(), reason[:MAX_REASON_CHARACTERS].encode(errors="replace").decode()
    with steward.state.transaction():
        steward.state.run(
            "INSERT INTO jobs (id, kind, request, cause, created_at, outcome, error, finished_at)"
            " VALUES (?1, ?2, ?3, ?4, ?5, 'failed', ?6, ?5)",
            *(
                job_id,
                records.DEAD_LETTER,
                codec.encode(request) if request else "",
                QUEUE_CAUSE,
                now_ms(),
                reason,
            ),
        )
        steward.audit.add([Event("message.rejected", None, job_id, QUEUE_CAUSE, "failed", reason)])
    doorbell.ring(steward.home)
