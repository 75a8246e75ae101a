"""Writes logs. History is copied as bytes; only a header or new events are ever encoded."""

import os
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import msgspec

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.clock import now_ms
from dsh_steward.worker.dsh import frames
from dsh_steward.worker.dsh.compose import Draft
from dsh_steward.worker.dsh.header import Fields
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.paths import LogName

# The content of each generation, produced only as it is written.
Logs = Iterable[tuple[LogName, Iterable[bytes]]]


def framed(text: bytes, compressed: bool) -> bytes:
    return frames.encode(text) if compressed and text else text


def header_bytes(fields: Fields, compressed: bool) -> bytes:
    return framed(msgspec.json.encode(fields) + b"\n", compressed)


def event_bytes(drafts: Sequence[Draft], first_seq: int, compressed: bool, time: int | None = None) -> bytes:
    rows = [
        {"type": draft.type, "seq": seq, "time": time or now_ms(), "data": draft.data}
        | ({"surfaceOp": "append"} if draft.on_surface else {})
        for seq, draft in enumerate(drafts, first_seq)
    ]
    return framed(msgspec.json.Encoder().encode_lines(rows), compressed)


def mended_body(log: Log) -> Iterator[bytes]:
    """The body, with the whole lines of a torn tail in frames of their own, as dsh mends one."""
    end = log.whole_end(log.body_start)
    yield from log.stored(log.body_start, end)
    for block in log.torn_lines(end):
        yield framed(block, log.compressed)


def copy_with(log: Log, fields: Fields, addition: bytes = b"") -> Iterator[bytes]:
    """The log under another header. A torn tail stays as it is, unless something must follow it."""
    body = mended_body(log) if addition else log.stored(log.body_start, log.size)
    return chain([header_bytes(fields, log.compressed)], body, [addition])


def write_new(path: Path | str, pieces: Iterable[bytes]) -> None:
    """Not synced: a batch is cheaper to sync after its last write."""
    with open(path, "xb", opener=durable.private) as file:
        file.writelines(pieces)


def append(path: Path, addition: bytes) -> None:
    """A failed write is taken back. The caller holds the lease."""
    size = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.write(addition)
        durable.sync(path)
    except OSError:
        os.truncate(path, size)
        raise


def mend_tail(path: Path) -> None:
    """Replaces the log in one step, and keeps the torn bytes beside it. The caller holds the lease."""
    temporary = Path(f"{path}.mended.tmp")
    temporary.unlink(missing_ok=True)
    try:
        with Log(path) as log:
            kept = f"{path}.torn-{now_ms()}.bak"
            write_new(kept, log.stored(log.whole_end(log.body_start), log.size))
            write_new(temporary, chain(log.stored(0, log.body_start), mended_body(log)))
        durable.sync(kept)
        durable.sync(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    durable.sync(path.parent)
