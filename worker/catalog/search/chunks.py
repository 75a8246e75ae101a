"""What the index keeps of a conversation: its entries, compressed in chunks."""

import threading
from collections.abc import Iterable
from typing import Literal

import msgspec
import zstandard
from msgspec import Struct

from dsh_steward.worker.catalog.search.words import spaced

CHUNK_CHARACTERS = 16_000  # a chunk ends with the entry that reaches this

Role = Literal["user", "assistant", "context", "tool", "title"]
COLUMNS = ("said", "other", "title")
COLUMN_OF = {"user": "said", "assistant": "said", "context": "other", "tool": "other", "title": "title"}


class Entry(Struct, array_like=True, gc=False):
    """A message or a title."""

    seq: int
    role: Role
    time: int
    text: str


class _Codecs(threading.local):
    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


codecs = _Codecs()
_encode, decode = msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder(list[Entry]).decode


def pack(entries: list[Entry]) -> bytes:
    return codecs.compress(_encode(entries))


def unpack(packed: bytes) -> list[Entry]:
    return decode(codecs.decompress(packed))


def columns(entries: Iterable[Entry]) -> list[str]:
    """The chunk's row in the table `words`. Deleting that row takes the very same values."""
    texts: dict[str, list[str]] = {column: [] for column in COLUMNS}
    for entry in entries:
        texts[COLUMN_OF[entry.role]].append(spaced(entry.text))
    return list(map("\n".join, texts.values()))
