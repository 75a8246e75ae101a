"""Reads one log file, compressed or plain, in bounded memory."""

import os
import stat
import threading
import zlib
from collections.abc import Generator, Iterator
from itertools import islice
from typing import Self

import zstandard
from msgspec import Struct

from dsh_steward.worker.dsh import frames
from dsh_steward.worker.dsh.damage import Damage, Fault

MAX_LINE_BYTES = 64 << 20
MAX_HEADER_BYTES = 1 << 16
USUAL_HEADER_BYTES = 1 << 10
MAX_WINDOW_BYTES = 1 << 27  # dsh's own limit
TEXT_BLOCK_BYTES = 1 << 17
COPY_BYTES = 1 << 20
SEAL_BYTES = 64


class _Decoders(threading.local):
    """One decoder for each thread, lent to one reader at a time: making one costs more than a small log."""

    def __init__(self) -> None:
        self.spare: list[zstandard.ZstdDecompressor] = []


_decoders = _Decoders()


class Bookmark(Struct, frozen=True, array_like=True):
    """A place between frames. It counts from the header's end, so it survives a move."""

    body_bytes: int
    seal: int


class Log:
    """A view of the file at the size that it had when opened. dsh may be appending to it."""

    def __init__(self, path: os.PathLike[str] | str) -> None:
        self.path = os.fspath(path)
        self.compressed = self.path.endswith(".zstd")
        self._descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # a named pipe must not hang us
        self.stat = os.fstat(self._descriptor)
        self.size = self.stat.st_size
        self._header: tuple[bytes, int | None] | None = None
        if not stat.S_ISREG(self.stat.st_mode):
            os.close(self._descriptor)
            raise Damage(Fault.UNREADABLE, "the log is not a regular file")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)

    def _header_and_end(self) -> tuple[bytes, int | None]:
        self._header = self._header or self._read_header()
        return self._header

    def _read_header(self) -> tuple[bytes, int | None]:
        if not self.size:
            raise Damage(Fault.NO_HEADER, "the log is empty")
        if not self.compressed:
            line, newline, _ = self.read(0, MAX_HEADER_BYTES).partition(b"\n")
            if not newline:
                raise Damage(Fault.NO_HEADER, "the log has no whole header line")
            return line, len(line) + 1
        try:
            end = next(self.boundaries(0, min(self.size, USUAL_HEADER_BYTES)), 0) or next(
                self.boundaries(0), 0
            )
            text = b"".join(islice(self._text(0, end), 2))
        except Damage as damage:
            raise Damage(Fault.NO_HEADER, f"the header cannot be read: {damage}") from None
        line, newline, rest = text.partition(b"\n")
        if not newline or len(line) >= MAX_HEADER_BYTES:
            raise Damage(Fault.NO_HEADER, "the first frame holds no whole header line")
        return line, None if rest else end

    @property
    def header_line(self) -> bytes:
        return self._header_and_end()[0]

    @property
    def header_stands_alone(self) -> bool:
        return self._header_and_end()[1] is not None

    @property
    def body_start(self) -> int:
        end = self._header_and_end()[1]
        if end is None:
            raise Damage(Fault.SHARED_FRAME, "the header shares its frame with events")
        return end

    def read(self, start: int, count: int) -> bytes:
        return os.pread(self._descriptor, count, start)

    def stored(self, start: int, end: int) -> Iterator[bytes]:
        """The bytes as they are on disk."""
        while start < end:
            piece = self.read(start, min(COPY_BYTES, end - start))
            if not piece:
                raise Damage(Fault.UNREADABLE, "the log shrank while it was read")
            start += len(piece)
            yield piece

    def boundaries(self, start: int, size: int | None = None) -> Iterator[int]:
        """Offsets from which reading can resume: the ends of frames, or of some plain lines."""
        size = self.size if size is None else size
        if self.compressed:
            yield from frames.frame_ends(self._descriptor, start, size)
            return
        for piece in self.stored(start, size):
            if whole := piece.rfind(b"\n") + 1:
                yield start + whole
            start += len(piece)

    def whole_end(self, start: int, size: int | None = None) -> int:
        """Where the last whole frame or line ends. Anything after it is a torn tail."""
        return max(self.boundaries(start, size), default=start)

    def sound_end(self, start: int) -> tuple[int, Damage | None]:
        """Like `whole_end`, but it also gives the end of what lies before a corrupt frame."""
        try:
            for end in self.boundaries(start):
                start = end
        except Damage as damage:
            return start, damage
        return start, None

    def lines(self, start: int, end: int) -> Iterator[bytes]:
        """Blocks of whole lines, from between two boundaries."""
        if (yield from _whole_lines(self._text(start, end))):
            raise Damage(Fault.BAD_EVENT, "the last frame ends in the middle of a line")

    def torn_lines(self, start: int) -> Iterator[bytes]:
        """The whole lines that can be recovered from a torn tail, which dsh also keeps."""
        try:
            yield from _whole_lines(self._text(start, self.size))
        except Damage as damage:
            if damage.fault is not Fault.BAD_FRAME:
                raise

    def all_lines(self, start: int) -> Iterator[bytes]:
        """Everything up to the end of the file, or up to the first frame that is not one."""
        end, damage = self.sound_end(start)
        yield from self.lines(start, end)
        if damage:
            raise damage
        yield from self.torn_lines(end)

    def bookmark(self, offset: int) -> Bookmark:
        sealed = min(SEAL_BYTES, offset - self.body_start)
        return Bookmark(offset - self.body_start, zlib.crc32(self.read(offset - sealed, sealed)))

    def resume(self, bookmark: Bookmark) -> int | None:
        """The bookmark's offset, unless the bytes just before it have changed."""
        offset = self.body_start + bookmark.body_bytes
        return offset if offset <= self.size and self.bookmark(offset) == bookmark else None

    def _text(self, start: int, end: int) -> Iterator[bytes]:
        if not self.compressed or start >= end:
            yield from self.stored(start, end)
            return
        spare = _decoders.spare
        decoder = spare.pop() if spare else zstandard.ZstdDecompressor(max_window_size=MAX_WINDOW_BYTES)
        source = _Source(self.stored(start, end))
        try:
            reader = decoder.stream_reader(source, read_across_frames=True)  # type: ignore[arg-type]
            while text := reader.read(TEXT_BLOCK_BYTES):
                yield text
        except zstandard.ZstdError as error:
            cause = str(error).rpartition(": ")[2].lower()
            raise Damage(Fault.BAD_FRAME, f"a frame does not decode ({cause})") from None
        finally:
            if decoder.memory_size() < 8 * COPY_BYTES:  # it keeps the largest window that it has met
                spare.append(decoder)


class _Source:
    """The `read` method that zstandard pulls from."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces

    def read(self, _count: int) -> bytes:
        return next(self._pieces, b"")


def _whole_lines(pieces: Iterator[bytes]) -> Generator[bytes, None, bool]:
    """Regroup text at line ends. Returns whether a partial line was left over."""
    partial = bytearray()
    for piece in pieces:
        whole = piece.rfind(b"\n") + 1
        if len(partial) + (piece.find(b"\n") if whole else len(piece)) > MAX_LINE_BYTES:
            raise Damage(Fault.OVER_LIMIT, f"a line is over the limit of {MAX_LINE_BYTES >> 20} MiB")
        if whole:
            block = b"".join((partial, piece[:whole])) if partial else piece[:whole]
            partial.clear()
            yield block
        partial += piece[whole:]
    return bool(partial)
