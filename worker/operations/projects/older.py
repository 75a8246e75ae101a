"""Whole logs in a mirror, as dsh-steward 0.1 and the dsh-external-session plugin write them. Only read."""

from collections.abc import Iterator
from functools import partial

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import header
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.operations.projects import layout
from dsh_steward.worker.operations.projects.layout import OlderLog
from dsh_steward.worker.operations.receiving.offer import OfferedLog


def offered(session_id: str, logs: list[OlderLog]) -> OfferedLog:
    """The newest generation, which is the one that counts."""
    if len({log.folder for log in logs}) > 1:
        raise Refusal("the repository holds this id in two folders; remove one")
    newest = max(logs)
    layout.require_content(newest.path)
    with Log(newest.path) as log:
        found, fields = header.read(log, newest.name)
    if found.id != session_id:
        raise Refusal(f"{newest.path} holds another session than its folder's name says")
    return OfferedLog(fields, newest.name.compressed, partial(_body, newest.path))


def _body(path: str) -> Iterator[bytes]:
    with Log(path) as log:
        for piece in log.stored(log.body_start, log.size):
            if not log.compressed:
                layout.require_no_conflict(path, piece)
            yield piece
