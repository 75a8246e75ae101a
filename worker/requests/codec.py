"""Requests as JSON."""

from typing import NamedTuple, get_args

import msgspec

from dsh_steward.worker.core.errors import StewardError, UsageError
from dsh_steward.worker.requests import archiving, carrying, deleting, moving, repairing, writing
from dsh_steward.worker.requests.base import Base

Request = (
    archiving.Request
    | moving.Request
    | deleting.Request
    | writing.Request
    | carrying.Request
    | repairing.Request
)
# A job makes its other tasks itself, after its checks, and they are never accepted from outside.
Task = archiving.Task | moving.Task | deleting.Task | writing.Task | carrying.Task | repairing.Task

TASKS_BY_KIND: dict[str, type[Base]] = {task.__struct_config__.tag: task for task in get_args(Task)}
VERSION = 1


class FollowUp(NamedTuple):
    """A task that a job adds to itself."""

    task: Task
    waiting_for: str | None = None
    is_last: bool = False


def parse(text: bytes | str) -> Request:
    try:
        request: Request = msgspec.json.decode(text, type=Request)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"bad request: {error}") from None
    return request


def encode(request: Task) -> str:
    return msgspec.json.encode(request).decode()


def decode(text: str, version: int) -> Task:
    """A stored one. docs/formats.md says what to do here when `VERSION` is raised."""
    try:
        if version != VERSION:
            raise ValueError(f"it has format {version}")
        task: Task = msgspec.json.decode(text, type=Task)
    except (ValueError, RecursionError) as error:
        raise StewardError(f"the stored request cannot be read: {error}") from None
    return task
