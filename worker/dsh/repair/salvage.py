"""Reads every row that can still be read from a file, past bad frames and spoilt lines."""

import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress

import zstandard

from dsh_steward.worker.dsh.damage import Damage, Fault
from dsh_steward.worker.dsh.frames import MAGIC
from dsh_steward.worker.dsh.log import COPY_BYTES, MAX_LINE_BYTES, MAX_WINDOW_BYTES, Log
from dsh_steward.worker.dsh.repair.changes import Changes
from dsh_steward.worker.dsh.validation import rows
from dsh_steward.worker.dsh.validation.flaw import Flaw, Row

PIECE_BYTES = 1 << 10  # small, because the decoder gives all that a piece expands to at once
# Inside a string the quotes would be escaped, so this only matches where a row begins.
_ROW_START = re.compile(rb'(?=\{"type": ?"[^"]{1,200}", ?"(?:seq0?|version)":)')


def salvaged_rows(log: Log, changes: Changes) -> Iterator[Row]:
    """The header too, if it is there. A row that is stored twice comes once."""
    seen: set[int] = set()
    for line in _lines(_text(log, changes)):
        if hash(line) in seen:
            changes.note("dropped", "a repeated row")
        elif line.strip(b"\0 \r"):
            seen.add(hash(line))
            yield from _rows_in(line, changes)


def _rows_in(line: bytes, changes: Changes) -> Iterator[Row]:
    """A write that was cut short leaves the next one on the same line."""
    whole = _row(line)
    for row in [whole] if whole else map(_row, filter(None, _ROW_START.split(line))):
        if row:
            yield row
        else:
            changes.note("dropped", "an unreadable line")


def _row(text: bytes) -> Row | None:
    with suppress(Flaw, RecursionError):
        if type(row := rows.parse(text)) is dict:
            return row
    return None


def _lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    partial = bytearray()
    for piece in pieces:
        first, *others = piece.split(b"\n")
        partial += first
        if len(partial) > MAX_LINE_BYTES:
            raise Damage(Fault.OVER_LIMIT, f"a line is over the limit of {MAX_LINE_BYTES >> 20} MiB")
        if others:
            yield bytes(partial)
            partial = bytearray(others.pop())
            yield from others
    yield bytes(partial)


def _text(log: Log, changes: Changes) -> Iterator[bytes]:
    opening = log.read(0, len(MAGIC))
    if opening != MAGIC and (not log.compressed or opening.startswith(b"{")):
        yield from log.stored(0, log.size)
        return
    decompressor = zstandard.ZstdDecompressor(max_window_size=MAX_WINDOW_BYTES)
    start = 0
    while start < log.size:
        end = yield from _frame(log, decompressor, start)
        if end is None:
            changes.note("kept what was readable of", "a bad frame")
            yield b"\n"
        start = end or _next_frame(log, start + 1)


def _frame(
    log: Log, decompressor: zstandard.ZstdDecompressor, start: int
) -> Generator[bytes, None, int | None]:
    """Yields the frame's text as far as it decodes. Returns where the frame ends, if it is sound."""
    decoder = decompressor.decompressobj()
    for at in range(start, log.size, PIECE_BYTES):
        piece = log.read(at, min(PIECE_BYTES, log.size - at))
        try:
            yield decoder.decompress(piece)
        except zstandard.ZstdError:
            yield from _before_the_error(log, decompressor, start, at)
            return None
        if decoder.eof:
            return at + len(piece) - len(decoder.unused_data)
    return None


def _before_the_error(
    log: Log, decompressor: zstandard.ZstdDecompressor, start: int, at: int
) -> Iterator[bytes]:
    """An error takes the text of its whole piece with it, so that piece is fed again byte by byte."""
    decoder = decompressor.decompressobj()
    with suppress(zstandard.ZstdError):
        for earlier in range(start, at, PIECE_BYTES):
            decoder.decompress(log.read(earlier, PIECE_BYTES))
        for byte in log.read(at, PIECE_BYTES):
            yield decoder.decompress(bytes([byte]))


def _next_frame(log: Log, start: int) -> int:
    for at in range(start, log.size, COPY_BYTES):
        if (found := log.read(at, COPY_BYTES + len(MAGIC) - 1).find(MAGIC)) >= 0:
            return at + found
    return log.size
