"""Requests as JSON."""

import msgspec

from dsh_steward.worker.core.errors import UsageError
from dsh_steward.worker.requests import archiving, carrying, deleting, moving, repairing, writing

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
