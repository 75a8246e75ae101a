"""The messages in a log, labelled by who wrote them."""

from bisect import bisect_right
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Literal

from msgspec import Struct

from dsh_steward.worker.dsh import events
from dsh_steward.worker.dsh.damage import Damage
from dsh_steward.worker.dsh.log import Log

Role = Literal["user", "assistant", "context", "tool"]

FIRST_REACH_FRAMES = 8
_NOWHERE = 2**53


class Message(Struct, frozen=True):
    seq: int
    role: Role
    time: int
    text: str


class _Part(Struct):
    type: str = ""
    text: str = ""
    name: str = ""
    arguments: str = ""
    content: "list[_Part]" = []  # before version 4, a tool result wraps its text once more


class _Source(Struct):
    kind: str = ""


class _Body(Struct):
    content: list[_Part] = []
    source: _Source | None = None


class _Wrapped(Struct):
    message: _Body


_body, _wrapped = events.reader(_Body), events.reader(_Wrapped)


def from_events(rows: Iterable[events.Event]) -> Iterator[Message]:
    for event in rows:
        role: Role
        if event.type == "user/message":
            body = _body(event.data)
            role = "user" if body.source and body.source.kind == "user" else "context"
        elif event.type in ("assistant/message", "tool/result"):
            body = _wrapped(event.data).message
            role = "tool" if event.type == "tool/result" else "assistant"
        else:
            continue
        yield Message(event.seq, role, event.time, _text(body.content))


def _text(parts: list[_Part]) -> str:
    return "\n".join(filter(None, map(_part_text, parts)))


def _part_text(part: _Part) -> str:
    match part.type:
        case "text":
            return part.text
        case "tool-call":
            return f"[calls {part.name}] {part.arguments}"
        case "tool-result":
            return _text(part.content)
        case "reasoning":
            return ""
        case _:
            return f"[{part.type}]"


def between(log: Log, first: int = 0, last: int | None = None) -> Iterator[Message]:
    """Decodes from the frame that holds `first`, and no further than `last`."""
    return (message for message in _from_offset(log, start_of(log, first), last) if message.seq >= first)


def start_of(log: Log, seq: int) -> int:
    """The offset of the frame that holds `seq`, found by bisection."""
    return _starts_up_to(log, seq)[-1] if seq else log.body_start


def picked(log: Log, seqs: Collection[int]) -> dict[int, Message]:
    """Those of `seqs` that are messages. Only the frames that hold them are decoded."""
    starts = _starts_up_to(log, None)
    frames = {_starts_before(log, starts, seq)[-1]: seq for seq in sorted(seqs)}
    found = (message for start, last in frames.items() for message in _from_offset(log, start, last))
    return {message.seq: message for message in found if message.seq in seqs}


def latest(log: Log, count: int, last: int | None = None) -> list[Message]:
    """The last `count` messages up to seq `last`, reading back no further than it must."""
    starts = _starts_up_to(log, last)
    reach = FIRST_REACH_FRAMES
    while reach < len(starts):
        if _first_seq(log, starts[-reach]) != _NOWHERE:
            found = deque(_from_offset(log, starts[-reach], last), maxlen=count)
            if len(found) == count:
                return list(found)
        reach *= 4
    return list(deque(_from_offset(log, log.body_start, last), maxlen=count))


def _from_offset(log: Log, start: int, last: int | None) -> Iterator[Message]:
    rows = events.decode(log.all_lines(start))
    return from_events(rows if last is None else takewhile(lambda event: event.seq <= last, rows))


def _starts_up_to(log: Log, seq: int | None) -> list[int]:
    """Where each frame starts, as far as the one that holds `seq`."""
    starts = [log.body_start]
    with suppress(Damage):  # reading raises it, if it gets that far
        starts.extend(log.boundaries(log.body_start))
    return starts if seq is None else _starts_before(log, starts, seq)


def _starts_before(log: Log, starts: list[int], seq: int) -> list[int]:
    return starts[: bisect_right(starts, seq, key=lambda start: _first_seq(log, start)) or 1]


def _first_seq(log: Log, start: int) -> int:
    """`_NOWHERE` if no event starts there, which sends a search to an earlier frame."""
    try:
        event = next(events.decode(log.lines(start, next(log.boundaries(start), start))))
    except (Damage, StopIteration):
        return _NOWHERE
    return max(event.seq, event.seq0)
