"""The messages in a log, labelled by who wrote them."""

import threading
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Literal

from msgspec import Struct

from dsh_steward.worker.dsh import events
from dsh_steward.worker.dsh.damage import Damage, Fault
from dsh_steward.worker.dsh.log import Log

Role = Literal["user", "assistant", "context", "tool"]

FIRST_REACH_FRAMES = 8
MAX_PARTS = 100_000  # in one message. An empty one takes 3 bytes in a log, and 100 in memory
_NOWHERE = 2**53


class Message(Struct, frozen=True):
    seq: int
    role: Role
    time: int
    text: str


class Attachment(Struct):
    name: str = ""  # a pasted image has none


class _PartCount(threading.local):
    value = 0


_decoded_parts = _PartCount()


class Part(Struct, gc=False):
    type: str = ""
    text: str = ""
    name: str = ""  # of a called tool
    arguments: str = ""
    id: str = ""  # of a tool call
    attachment: Attachment | None = None
    content: "tuple[Part, ...]" = ()

    def __post_init__(self) -> None:
        # Counted here, since msgspec checks the length of a list only when it has built all of it.
        _decoded_parts.value += 1
        if _decoded_parts.value > MAX_PARTS:
            raise Damage(Fault.OVER_LIMIT, f"a message is over the limit of {MAX_PARTS:,} parts")


class Source(Struct, rename="camel"):
    kind: str = ""
    plugin: str = ""  # before version 4, what is now the kind of injected context
    form: str = ""
    call_id: str = ""


class Body(Struct):
    content: list[Part] = []
    source: Source | None = None


class _Wrapped(Struct):
    message: Body


Render = Callable[[Iterable[Part]], str]

_body, _wrapped = events.reader(Body), events.reader(_Wrapped)
TYPES = frozenset({"user/message", "assistant/message", "tool/result"})


def read(event: events.Event) -> tuple[Role, Body]:
    """For an event of one of the `TYPES`."""
    _decoded_parts.value = 0
    if event.type == "user/message":
        body = _body(event.data)
        return "user" if body.source and body.source.kind == "user" else "context", body
    return "tool" if event.type == "tool/result" else "assistant", _wrapped(event.data).message


def unwrapped(parts: Sequence[Part]) -> Sequence[Part]:
    """Before version 4, a tool result wraps its parts once more."""
    return parts[0].content if len(parts) == 1 and parts[0].type == "tool-result" else parts


def text_of(parts: Iterable[Part]) -> str:
    return "\n".join(filter(None, map(part_text, parts)))


def part_text(part: Part) -> str:
    match part.type:
        case "text":
            return part.text
        case "tool-call":
            return f"[calls {part.name}] {part.arguments}"
        case "tool-result":
            return text_of(part.content)
        case "reasoning" | "":
            return ""
        case _ if part.attachment and part.attachment.name:
            return f"[{part.type} {part.attachment.name}]"
        case _:
            return f"[{part.type}]"


def from_events(rows: Iterable[events.Event], render: Render = text_of) -> Iterator[Message]:
    """Without the copies that dsh makes for the model alone."""
    for event in rows:
        if event.type in TYPES and not event.is_copy:
            role, body = read(event)
            yield Message(event.seq, role, event.time, render(unwrapped(body.content)))


def between(log: Log, first: int = 0, last: int | None = None, render: Render = text_of) -> Iterator[Message]:
    """Decodes from the frame that holds `first`, and no further than `last`."""
    found = _from_offset(log, start_of(log, first), last, render)
    return (message for message in found if message.seq >= first)


def start_of(log: Log, seq: int) -> int:
    """The offset of the frame that holds `seq`, found by bisection."""
    return _starts_up_to(log, seq)[-1] if seq else log.body_start


def picked(log: Log, seqs: Collection[int]) -> dict[int, Message]:
    """Those of `seqs` that are messages. Only the frames that hold them are decoded."""
    starts = _starts_up_to(log, None)
    frames = {_starts_before(log, starts, seq)[-1]: seq for seq in sorted(seqs)}
    found = (message for start, last in frames.items() for message in _from_offset(log, start, last))
    return {message.seq: message for message in found if message.seq in seqs}


def latest(log: Log, count: int, last: int | None = None, render: Render = text_of) -> list[Message]:
    """The last `count` messages up to seq `last`, reading back no further than it must."""
    starts = _starts_up_to(log, last)
    reach = FIRST_REACH_FRAMES
    while reach < len(starts):
        if _first_seq(log, starts[-reach]) != _NOWHERE:
            found = deque(_from_offset(log, starts[-reach], last, render), maxlen=count)
            if len(found) == count:
                return list(found)
        reach *= 4
    return list(deque(_from_offset(log, log.body_start, last, render), maxlen=count))


def _from_offset(log: Log, start: int, last: int | None, render: Render = text_of) -> Iterator[Message]:
    rows = events.decode(log.all_lines(start))
    return from_events(rows if last is None else takewhile(lambda event: event.seq <= last, rows), render)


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
