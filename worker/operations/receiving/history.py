"""How two copies of one session relate.

Only what was said and done counts. Opening a session, renaming it or pointing it at another folder
adds events too, and two copies that differ in nothing else are the same conversation.
"""

from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from msgspec import Raw, Struct

from dsh_steward.worker.dsh import events, messages
from dsh_steward.worker.dsh.events import Event
from dsh_steward.worker.dsh.log import Log

_HOUSEKEEPING = frozenset(
    {
        "agent-preset/selected",
        "approval/policy",
        "command/done",
        "command/run",
        "model/selection",
        "permission/preset",
        "sandbox/mode",
        "session/end-seed",
        "session/title",
        "session/title-llm-request",
        "step/end",
        "subagent/catalog",
        "subagent/descriptor",
        "working-directory/change",
    }
)
# With these dsh closes a turn that it finds open, as in a copy that was taken while the model spoke.
_CLOSING_REASONS = ("interrupted", "forked")
_CLOSING_ERRORS = ("TOOL_NOT_STARTED", "TOOL_OUTCOME_UNKNOWN")


class Comparison(NamedTuple):
    ours_has_more: bool = False
    theirs_has_more: bool = False
    first_of_theirs: bytes = b""  # if both have more, what tells their branch from any other

    @property
    def has_diverged(self) -> bool:
        return self.ours_has_more and self.theirs_has_more


class _Cause(Struct, frozen=True):
    kind: str = ""
    code: str = ""


class _Telling(Struct):
    """The members that tell housekeeping from the rest, in the events that can be either."""

    inserted: list[Raw] = []
    reason: _Cause = _Cause()
    error: _Cause | None = None
    operation: str = ""


_telling = events.reader(_Telling)


def is_housekeeping(event: Event) -> bool:
    match event.type:
        case "agent/inbox/spliced":
            return not _telling(event.data).inserted
        case "schedule/change":
            return _telling(event.data).operation == "delete"
        case "turn/end":
            return _telling(event.data).reason.kind in _CLOSING_REASONS
        case "tool/result":
            error = _telling(event.data).error
            return error is not None and error.code in _CLOSING_ERRORS
        case _:
            return event.type in _HOUSEKEEPING


def compare(ours: Log, theirs: Log, *, same_version: bool) -> Comparison:
    """An upgrade rewrites events, so across versions only the messages can be compared."""
    if same_version:
        shared = shared_bytes(ours, theirs)
        return _first_difference(_deeds(ours, shared), _deeds(theirs, shared))
    return _first_difference(_words(ours), _words(theirs))


def are_identical(ours: Log, theirs: Log) -> bool:
    size = ours.size - ours.body_start
    return size == theirs.size - theirs.body_start and _equal_bytes(ours, theirs) == size


def shared_bytes(ours: Log, theirs: Log) -> int:
    """How much of the two bodies is the same, in whole frames. It need not be decoded."""
    return ours.whole_end(ours.body_start, ours.body_start + _equal_bytes(ours, theirs)) - ours.body_start


def _equal_bytes(ours: Log, theirs: Log) -> int:
    equal = 0
    for piece in ours.stored(ours.body_start, ours.size) if ours.compressed == theirs.compressed else ():
        other = theirs.read(theirs.body_start + equal, len(piece))
        if piece != other:
            difference = int.from_bytes(piece[: len(other)]) ^ int.from_bytes(other)
            return equal + len(other) - (difference.bit_length() + 7) // 8
        equal += len(piece)
    return equal


def _first_difference(ours: Iterator[bytes], theirs: Iterator[bytes]) -> Comparison:
    for our, their in zip_longest(ours, theirs):
        if our != their:
            return Comparison(our is not None, their is not None, their or b"")
    return Comparison()


def _deeds(log: Log, skipped: int) -> Iterator[bytes]:
    for event in events.decode(log.all_lines(log.body_start + skipped)):
        if not is_housekeeping(event):
            yield f"{event.type} {event.time} ".encode() + bytes(event.data)


def _words(log: Log) -> Iterator[bytes]:
    for message in messages.between(log):
        if message.role in ("user", "assistant"):
            yield f"{message.role} {message.text}".encode()
