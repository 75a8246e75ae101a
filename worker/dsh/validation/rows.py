"""Turns lines into rows as JavaScript would, and checks what surrounds an event's data."""

import json
from functools import lru_cache
from itertools import pairwise
from typing import Any

import msgspec

from dsh_steward.worker.dsh.damage import Damage, Fault
from dsh_steward.worker.dsh.validation.flaw import Row, Unreadable
from dsh_steward.worker.dsh.validation.shapes import (
    Array,
    Integer,
    exactly,
    is_count,
    one_of,
    optional,
    require,
)

ENVELOPE = exactly(
    type=str,
    seq=Any,
    time=Integer,
    data=Any,
    ignorable=optional(one_of(True)),
    sourceEventSeqs=optional(Array),
    surfaceOp=optional(Any),
)

MAX_CONTAINERS = 2_000_000  # in one event. An empty one takes 3 bytes in a log, and 100 in memory

_REQUEST_HEADER = b'{"type":"request/header",'
_DATA = b',"data":'
_MAX_REMEMBERED_BYTES = 1 << 18


def _number(text: str) -> float:
    """JavaScript has one kind of number, so 1.0 is an integer."""
    number = float(text)
    return int(number) if number.is_integer() else number


def _no_constant(name: str) -> None:
    raise ValueError(name)


_decode = msgspec.json.Decoder(float_hook=_number).decode


def parse(line: bytes) -> Any:
    if len(line) > MAX_CONTAINERS and sum(map(line.count, b"{[")) > MAX_CONTAINERS:
        raise Damage(Fault.OVER_LIMIT, f"an event is over the limit of {MAX_CONTAINERS:,} objects and lists")
    try:
        try:
            return _decode(line)
        except ValueError:  # msgspec refuses lone surrogates and bad UTF-8, both of which dsh reads
            return json.loads(line.decode(errors="replace"), parse_float=_number, parse_constant=_no_constant)
    except ValueError:
        raise Unreadable("the line is not JSON") from None


def parse_shared(line: bytes) -> Any:
    """Like `parse`, for a reader that changes nothing.

    Most of a short log is the list of tools in its request header, which is the same in log after log.
    """
    if line.startswith(_REQUEST_HEADER) and line.endswith(b"}") and len(line) < _MAX_REMEMBERED_BYTES:
        start, _, data = line.partition(_DATA)
        try:
            return _decode(start + b"}") | {"data": _decode_remembered(data[:-1])}
        except ValueError:
            pass
    return parse(line)


_decode_remembered = lru_cache(maxsize=8)(_decode)


def cited_seqs(row: Row, seq: int) -> list[int]:
    """`sourceEventSeqs`, with its [first, last] pairs written out."""
    entries, at = row["sourceEventSeqs"], ("sourceEventSeqs",)
    require(entries, Array, at, Unreadable)
    seqs: list[int] = []
    for entry in entries:
        first, last = entry if type(entry) is list and len(entry) == 2 else (entry, entry)
        if not (is_count(first) and is_count(last) and first <= last < seq and len(seqs) < seq):
            raise Unreadable("must name earlier events", at)
        seqs += range(first, last + 1)
    has_pairs = any(type(entry) is list for entry in entries)
    if len(set(seqs)) < len(seqs) or (has_pairs and any(one > other for one, other in pairwise(seqs))):
        raise Unreadable("repeats an event or is out of order", at)
    return seqs
