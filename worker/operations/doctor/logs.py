"""Reads one log in full, looking past the faults that can be mended, and writes it without them."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

from msgspec import Struct

from dsh_steward.worker.core.errors import describe
from dsh_steward.worker.dsh import events, header, writing
from dsh_steward.worker.dsh.damage import Damage, Fault
from dsh_steward.worker.dsh.header import Header
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.paths import LogName
from dsh_steward.worker.dsh.summary import Summary


class Examined(Struct):
    path: str
    name: LogName | None  # None for a loose log, whose name says nothing
    faults: dict[str, str]  # the cause, by kind
    header: Header | None = None
    events: int = 0
    is_whole: bool = False  # whether every event can be kept
    is_empty: bool = False


def examine(path: str, name: LogName | None) -> Examined:
    found = Examined(path, name, {})
    try:
        with Log(path) as log:
            found.is_empty = not log.size
            _examine_header(log, found)
            if found.header:
                _examine_body(log, found)
    except Damage as damage:
        found.faults[damage.fault] = str(damage)
    except OSError as error:
        found.faults[Fault.UNREADABLE] = describe(error)
    return found


def _examine_header(log: Log, found: Examined) -> None:
    try:
        name = found.name or LogName(header.parse(header.read_fields(log)).version, log.compressed)
        found.header = header.read(log, name)[0]
    except Damage as damage:
        found.faults[damage.fault] = str(damage)
        if damage.fault is not Fault.NEWER_VERSION:
            with suppress(Damage):
                found.header = header.parse(header.read_fields(log))


def _examine_body(log: Log, found: Examined) -> None:
    end, damage = log.sound_end(0)
    if _cut_zeros(log, end, damage):
        found.faults["zero-tail"] = "the log ends in zeros, as after a power cut"
    elif end < log.size and not damage:
        found.faults["torn"] = "the last write was cut short"
    summary = Summary()
    try:
        summary.fold(events.decode(_event_lines(log)))
        found.is_whole = True
    finally:
        found.events = summary.next_seq


def mended(found: Examined, identity: Header, compressed: bool) -> Iterator[bytes]:
    """The same events, under a header that dsh accepts and that agrees with `identity`."""
    with Log(found.path) as log:
        _cut_zeros(log, *log.sound_end(0))
        fields = header.only_allowed(header.read_fields(log) | {"cwd": identity.cwd})
        yield writing.header_bytes(fields, compressed)
        if log.compressed == compressed and log.header_stands_alone:
            yield from writing.mended_body(log)
        else:
            yield from (writing.framed(block, compressed) for block in _event_lines(log))


def _event_lines(log: Log) -> Iterator[bytes]:
    blocks = log.all_lines(0)
    return filter(None, chain([next(blocks, b"").partition(b"\n")[2]], blocks))


def _cut_zeros(log: Log, end: int, damage: Damage | None) -> bool:
    """Narrows this view of the log. The file stays as it is."""
    if damage is None or any(piece.strip(b"\0") for piece in log.stored(end, log.size)):
        return False
    log.size = end
    return True
