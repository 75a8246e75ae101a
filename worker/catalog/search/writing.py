"""Brings the index up to date with some logs. The caller holds the index's lock."""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path

from msgspec import Struct
from msgspec.structs import astuple

from dsh_steward.worker.catalog.catalog import Progress
from dsh_steward.worker.catalog.search import chunks, vocabulary
from dsh_steward.worker.catalog.search.chunks import CHUNK_CHARACTERS, Entry
from dsh_steward.worker.catalog.search.reading import RETRY_STAMP, Indexed, Reader
from dsh_steward.worker.catalog.search.words import words_of
from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.database import IN_LIST, Database, each

BATCH_CHARACTERS = 1_000_000
BATCH_LOGS = 500
ROWS_PER_STATEMENT = 1000
# With logs of more than both, listing the whole index's words anew is quicker than gathering the new ones.
BULK_BYTES = 500_000
BULK_SHARE_OF_INDEX = 0.1


class _Batch(Struct):
    """One transaction. A long log spans several."""

    logs: dict[int, Indexed] = {}
    stale_logs: list[int] = []
    stale_chunks: list[int] = []
    chunks: list[tuple[int, list[Entry]]] = []  # each with its log's number
    characters: int = 0


class Writer:
    def __init__(self, database: Database, sessions: Path) -> None:
        self._database = database
        self._sessions = sessions

    def index(self, sessions: Sequence[Session], progress: Progress | None) -> None:
        rows, done = self._rows_of(sessions), set[int]()
        unread = sum(session.bytes for session in sessions if not rows[session.id].position)
        is_bulk = unread > max(BULK_BYTES, BULK_SHARE_OF_INDEX * self._database.path.stat().st_size)
        batches = self._read(sessions, rows)
        for batch in _read_ahead(batches) if is_bulk else batches:
            with self._database.transaction():
                self._write(batch)
                if is_bulk:
                    vocabulary.outdate(self._database)
                else:
                    texts = (entry.text for _, entries in batch.chunks for entry in entries)
                    vocabulary.add(self._database, set(chain.from_iterable(map(words_of, texts))))
            done.update(batch.logs)
            if progress:
                progress(len(done), len(sessions))

    def drop(self, ids: Collection[str]) -> None:
        with self._database.transaction():
            numbers = self._database.column(f"SELECT number FROM logs WHERE id {IN_LIST}", each(ids))
            self._drop_chunks(self._chunks_of(numbers))
            self._database.run(f"DELETE FROM logs WHERE id {IN_LIST}", each(ids))

    def _rows_of(self, sessions: Sequence[Session]) -> dict[str, Indexed]:
        """With a number for each log that is new."""
        ids = [session.id for session in sessions]
        stored = self._database.rows(f"SELECT * FROM logs WHERE id {IN_LIST}", each(ids))
        first = (self._database.value("SELECT max(number) FROM logs") or 0) + 1
        new = {session_id: Indexed(number, session_id) for number, session_id in enumerate(ids, first)}
        return new | {row[1]: Indexed(*row) for row in stored}

    def _read(self, sessions: Sequence[Session], rows: dict[str, Indexed]) -> Iterator[_Batch]:
        batch = _Batch()
        for session in sessions:
            number = rows[session.id].number
            reader = Reader(self._sessions, session, rows[session.id])
            entries = reader.entries()
            first = [entry] if (entry := next(entries, None)) else []
            if not reader.goes_on:
                batch.stale_logs.append(number)
            elif first:
                first[:0] = self._reopen_last_chunk(number, batch)
            for chunk, characters in _in_chunks(chain(first, entries)):
                if batch.characters >= BATCH_CHARACTERS:
                    batch.logs[number] = Indexed(number, session.id, RETRY_STAMP)
                    yield batch
                    batch = _Batch()
                batch.chunks.append((number, chunk))
                batch.characters += characters
            batch.logs[number] = reader.row
            if len(batch.logs) >= BATCH_LOGS:
                yield batch
                batch = _Batch()
        yield batch

    def _reopen_last_chunk(self, log: int, batch: _Batch) -> list[Entry]:
        """Its entries if it has room, so that a conversation that grows leaves no trail of tiny chunks."""
        query = "SELECT chunk, packed FROM texts WHERE chunk = (SELECT max(id) FROM chunks WHERE log = ?)"
        for chunk, packed in self._database.rows(query, log):
            entries = chunks.unpack(packed)
            if sum(len(entry.text) for entry in entries) < CHUNK_CHARACTERS:
                batch.stale_chunks.append(chunk)
                return entries
        return []

    def _write(self, batch: _Batch) -> None:
        first = (self._database.value("SELECT max(id) FROM chunks") or 0) + 1
        self._drop_chunks(self._chunks_of(batch.stale_logs) + batch.stale_chunks)
        spans, texts, words = [], [], []
        for chunk, (log, entries) in enumerate(batch.chunks, first):
            times = [entry.time for entry in entries]
            spans.append((chunk, log, min(times), max(times)))
            texts.append((chunk, chunks.pack(entries)))
            words.append((chunk, *chunks.columns(entries)))
        self._insert("REPLACE INTO logs", list(map(astuple, batch.logs.values())))
        self._insert("INSERT INTO chunks", spans)
        self._insert("INSERT INTO texts", texts)
        self._insert("INSERT INTO words (rowid, said, other, title)", words)

    def _chunks_of(self, logs: list[int]) -> list[int]:
        return self._database.column(f"SELECT id FROM chunks WHERE log {IN_LIST}", str(logs))

    def _drop_chunks(self, ids: list[int]) -> None:
        """The table `words` keeps no text, so it must be told which words each row had."""
        if not ids:
            return
        texts = self._database.connection.execute(
            f"SELECT chunk, packed FROM texts WHERE chunk {IN_LIST} ORDER BY chunk", [str(ids)]
        )
        self._database.run_many(
            "INSERT INTO words (words, rowid, said, other, title) VALUES ('delete', ?, ?, ?, ?)",
            ((chunk, *chunks.columns(chunks.unpack(packed))) for chunk, packed in texts),
        )
        self._database.run(f"DELETE FROM texts WHERE chunk {IN_LIST}", str(ids))
        self._database.run(f"DELETE FROM chunks WHERE id {IN_LIST}", str(ids))

    def _insert(self, command: str, rows: Sequence[Sequence[object]]) -> None:
        """Many rows in a statement, since SQLite then runs for long without Python's lock."""
        for start in range(0, len(rows), ROWS_PER_STATEMENT):
            some = rows[start : start + ROWS_PER_STATEMENT]
            places = ", ".join([f"({', '.join('?' * len(some[0]))})"] * len(some))
            self._database.run(f"{command} VALUES {places}", *chain.from_iterable(some))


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


def _read_ahead(batches: Iterator[_Batch]) -> Iterator[_Batch]:
    """The next batch is read while SQLite takes the last one in."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, batches, None)
        while batch := coming.result():
            coming = reader.submit(next, batches, None)
            yield batch
