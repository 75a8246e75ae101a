"""Brings the index up to date with some logs. The caller holds the index's lock."""

from collections.abc import Collection, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path

from msgspec.structs import astuple

from dsh_steward.worker.catalog.catalog import Progress
from dsh_steward.worker.catalog.search import batches, chunks, vocabulary
from dsh_steward.worker.catalog.search.batches import Batch, Source
from dsh_steward.worker.catalog.search.reading import Indexed
from dsh_steward.worker.catalog.search.words import tokens
from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core import parallel
from dsh_steward.worker.core.database import IN_LIST, Database, each

BATCHES_IN_TRANSACTION = 10  # each commit leaves FTS5 a segment to merge
# With logs of more than both, listing the whole index's words anew is quicker than gathering the new ones.
BULK_BYTES = 500_000
BULK_SHARE_OF_INDEX = 0.1

_REPLACE_LOG = f"REPLACE INTO logs VALUES ({', '.join('?' * len(Indexed.__struct_fields__))})"


class Writer:
    def __init__(self, database: Database, sessions: Path) -> None:
        self._database = database
        self._sessions = sessions

    def index(self, sessions: Sequence[Session], progress: Progress | None) -> None:
        rows, done = self._rows_of(sessions), set[int]()
        grown = (self._source(each, rows[each.id]) for each in sessions if rows[each.id].position)
        unread = [Source(each, rows[each.id], None) for each in sessions if not rows[each.id].position]
        index_bytes = self._database.path.stat().st_size
        is_bulk = sum(map(_bytes_of, unread)) > max(BULK_BYTES, BULK_SHARE_OF_INDEX * index_bytes)
        read = partial(batches.read, self._sessions)
        coming = chain(read(grown), parallel.merged(read, parallel.shares(unread, _bytes_of)))
        for first in coming:
            with self._database.transaction():
                for batch in chain([first], islice(coming, BATCHES_IN_TRANSACTION - 1)):
                    self._write(batch)
                    self._note_words(batch, is_bulk)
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

    def _source(self, session: Session, last: Indexed) -> Source:
        query = "SELECT chunk, packed FROM texts WHERE chunk = (SELECT max(id) FROM chunks WHERE log = ?)"
        return Source(session, last, next(iter(self._database.rows(query, last.number)), None))

    def _write(self, batch: Batch) -> None:
        database = self._database
        new = list(enumerate(batch.chunks, (database.value("SELECT max(id) FROM chunks") or 0) + 1))
        self._drop_chunks(self._chunks_of(batch.stale_logs) + batch.stale_chunks)
        database.run_many(_REPLACE_LOG, map(astuple, batch.logs.values()))
        database.run_many(
            "INSERT INTO chunks VALUES (?, ?, ?, ?)",
            ((key, chunk.log, chunk.first_time, chunk.last_time) for key, chunk in new),
        )
        database.run_many("INSERT INTO texts VALUES (?, ?)", ((key, chunk.packed) for key, chunk in new))
        database.run_many(
            "INSERT INTO words (rowid, said, other, title) VALUES (?, ?, ?, ?)",
            ((key, *chunk.columns) for key, chunk in new),
        )

    def _note_words(self, batch: Batch, is_bulk: bool) -> None:
        if is_bulk:
            vocabulary.outdate(self._database)
        else:
            texts = (text for chunk in batch.chunks for text in chunk.columns)
            vocabulary.add(self._database, set(chain.from_iterable(map(tokens, texts))))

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


def _bytes_of(source: Source) -> int:
    return source.session.bytes
