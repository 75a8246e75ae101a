"""Finds Zstandard frames by their structure (RFC 8878), without decoding them.

The library's readers cannot say where a frame ends, and take a torn one for a whole one.
"""

import os
import threading
from collections.abc import Iterator

import zstandard

from dsh_steward.worker.dsh.damage import Damage, Fault

MAGIC = b"\x28\xb5\x2f\xfd"
MAX_FRAME_BYTES = 4 << 30
READ_BYTES = 1 << 16

_MAX_HEADER_BYTES = 18
_START_BYTES = 5  # the magic number and the flags
_BLOCK_HEADER_BYTES = 3
_LAST_BLOCK_BIT = 1
_RLE_BLOCK, _RESERVED_BLOCK = 1, 3
_CHECKSUM_BIT, _SINGLE_SEGMENT_BIT = 0x04, 0x20
_REFUSED_BITS = 0x1B  # a dictionary, or bits that the format reserves
_SIZE_FIELD_BYTES = (0, 2, 4, 8)


class _Encoders(threading.local):
    """Making one costs more than a header does."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(write_checksum=True).compress


_encoders = _Encoders()


def encode(text: bytes) -> bytes:
    return _encoders.compress(text)


def frame_ends(descriptor: int, position: int, size: int) -> Iterator[int]:
    """The offset just past each whole frame from `position` on. Stops quietly at a torn one."""
    window, base = b"", position
    while position < size:
        if position + _MAX_HEADER_BYTES > base + len(window):
            window, base = os.pread(descriptor, max(min(READ_BYTES, size - position), 0), position), position
        start = position
        head = window[start - base : start - base + _START_BYTES]
        if not (length := _USUAL_HEADER_LENGTHS.get(head)):
            if len(head) <= len(MAGIC) and MAGIC.startswith(head):
                return
            length = _header_length(window[start - base : start - base + _MAX_HEADER_BYTES], start)
        position += length
        block = 0
        while not block & _LAST_BLOCK_BIT:
            if position + _BLOCK_HEADER_BYTES > base + len(window):
                window, base = (
                    os.pread(descriptor, max(min(READ_BYTES, size - position), 0), position),
                    position,
                )
                if len(window) < _BLOCK_HEADER_BYTES:
                    return
            at = position - base
            block = window[at] | window[at + 1] << 8 | window[at + 2] << 16
            if (kind := block >> 1 & 3) == _RESERVED_BLOCK:
                raise Damage(Fault.BAD_FRAME, f"the frame at byte {start} is corrupt")
            position += _BLOCK_HEADER_BYTES + (1 if kind == _RLE_BLOCK else block >> 3)
        position += head[4] & _CHECKSUM_BIT  # the bit's value is also the checksum's length
        if position - start > MAX_FRAME_BYTES:
            raise _too_large(start)
        if position <= size:
            yield position


def _header_length(head: bytes, start: int) -> int:
    if not head.startswith(MAGIC) or head[4] & _REFUSED_BITS:
        raise Damage(Fault.BAD_FRAME, f"byte {start} does not start a frame that dsh accepts")
    size_bytes = _SIZE_FIELD_BYTES[head[4] >> 6]
    length = 5 + (size_bytes or 1) if head[4] & _SINGLE_SEGMENT_BIT else 6 + size_bytes
    if size_bytes == 8 and int.from_bytes(head[length - 8 : length], "little") > MAX_FRAME_BYTES:
        raise _too_large(start)
    return length


def _too_large(start: int) -> Damage:
    limit = MAX_FRAME_BYTES >> 30
    return Damage(Fault.OVER_LIMIT, f"the frame at byte {start} is over the limit of {limit} GiB")


# By a frame's start, where the flags allow no size over the limit. A log has thousands of frames.
_USUAL_HEADER_LENGTHS = {
    head: _header_length(head, 0)
    for head in (MAGIC + bytes([flags]) for flags in range(0xC0) if not flags & _REFUSED_BITS)
}
