"""Turns logs into rows for the index. It needs no database, so other processes can do it."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from dsh_steward.worker.catalog.search import chunks
from dsh_steward.worker.catalog.search.chunks import CHUNK_CHARACTERS, Entry
from dsh_steward.worker.catalog.search.reading import RETRY_STAMP, Indexed, Reader
from dsh_steward.worker.catalog.session import Session

BATCH_CHARACTERS = 500_000
BATCH_LOGS = 150


class Source(NamedTuple):
    session: Session
    last: Indexed
    last_chunk: tuple[int, bytes] | None  # its id and its packed entries


class Chunk(NamedTuple):
    log: int
    first_time: int
    last_time: int
    packed: bytes
    columns: list[str]


class Batch(Struct):
    """The index is sound after any of them. A long log spans several."""

    logs: dict[int, Indexed] = {}
    stale_logs: list[int] = []
    stale_chunks: list[int] = []
    chunks: list[Chunk] = []
    characters: int = 0


def read(sessions: Path, sources: Iterable[Source]) -> Iterator[Batch]:
    batch = Batch()
    for session, last, last_chunk in sources:
        reader = Reader(sessions, session, last)
        entries = reader.entries()
        first = [entry] if (entry := next(entries, None)) else []
        if not reader.goes_on:
            batch.stale_logs.append(last.number)
        elif first and last_chunk:
            first[:0] = _reopened(*last_chunk, batch)
        for some, characters in _in_chunks(chain(first, entries)):
            if batch.characters >= BATCH_CHARACTERS:
                batch.logs[last.number] = Indexed(last.number, session.id, RETRY_STAMP)
                yield batch
                batch = Batch()
            times = [entry.time for entry in some]
            batch.chunks.append(
                Chunk(last.number, min(times), max(times), chunks.pack(some), chunks.columns(some))
            )
            batch.characters += characters
        batch.logs[last.number] = reader.row
        if len(batch.logs) >= BATCH_LOGS:
            yield batch
            batch = Batch()
    if batch.logs:
        yield batch


def _reopened(chunk: int, packed: bytes, batch: Batch) -> list[Entry]:
    """Its entries if it has room, so that a conversation that grows leaves no trail of tiny chunks."""
    entries = chunks.unpack(packed)
    if sum(len(entry.text) for entry in entries) >= CHUNK_CHARACTERS:
        return []
    batch.stale_chunks.append(chunk)
    return entries


def _in_chunks(entries: Iterator[Entry]) -> Iterator[tuple[list[Entry], int]]:
    """Each with its number of characters."""
    chunk, characters = [], 0
    for entry in entries:
        chunk.append(entry)
        if (characters := characters + len(entry.text)) >= CHUNK_CHARACTERS:
            yield chunk, characters
            chunk, characters = [], 0
    if chunk:
        yield chunk, characters
