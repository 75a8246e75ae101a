"""Full-text search. Its index has its own file and lock, so it never holds up the catalog."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct

from dsh_steward.worker.catalog.catalog import Catalog, Progress
from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core import flock
from dsh_steward.worker.core.clock import LATEST_MS
from dsh_steward.worker.core.database import IN_LIST, Database, each
from dsh_steward.worker.core.errors import Refusal, UsageError
from dsh_steward.worker.core.home import Home

VERSION = 1
BATCH_SESSIONS = 500
MAX_QUERY_CHARACTERS = 1000
MAX_TERMS = 200
SNIPPET_MARGIN = 40
GRAM = 3
# With this after each text, its last characters also begin a trigram.
_PADDING = "\n" * (GRAM - 1)


class Hit(Struct):
    id: str
    seq: int
    role: str
    time: int
    snippet: str
    title: str | None = None


class Filters(Struct, frozen=True):
    sessions: Collection[str] | None = None
    role: str | None = None
    since: int | None = None
    until: int | None = None


class SearchIndex:
    def __init__(self, home: Home, catalog: Catalog) -> None:
        self._home = home
        self._catalog = catalog
        schema = Path(__file__).with_name("search.sql")
        self._database = Database(home.cache / "search.db", schema, VERSION, rebuildable=True)

    @property
    def exists(self) -> bool:
        """It is built by the first search, so someone who never searches pays nothing."""
        return self._database.path.exists()

    def catch_up(self, progress: Progress | None = None) -> None:
        """Index what the catalog has and this has not."""
        digest = "SELECT count(*), sum(stamp & 0xffffffffff) FROM"
        if self._database.rows(f"{digest} logs") == self._catalog.database.rows(f"{digest} sessions"):
            return
        with flock.holding(self._home.run / "search.lock"):
            wanted = dict(self._catalog.database.rows("SELECT id, max(stamp) FROM sessions GROUP BY id"))
            indexed = dict(self._database.rows("SELECT session, stamp FROM logs"))
            self._drop(indexed.keys() - wanted.keys())
            changed = [session_id for session_id, stamp in wanted.items() if indexed.get(session_id) != stamp]
            for done in range(0, len(changed), BATCH_SESSIONS):
                if progress:
                    progress(done, len(changed))
                copies = self._catalog.with_ids(changed[done : done + BATCH_SESSIONS]).values()
                self._index([max(sessions, key=lambda session: session.stamp) for sessions in copies])

    def erase(self, ids: Collection[str]) -> None:
        """Leave no trace of these sessions' text in the file."""
        if self.exists:
            with flock.holding(self._home.run / "search.lock"):
                self._drop(ids)
                self._database.run("INSERT INTO grams (grams) VALUES ('optimize')")
                self._database.scrub()

    def find(self, text: str, filters: Filters, limit: int) -> list[Hit]:
        """The newest messages that hold `text` exactly, whatever its case."""
        if not text.strip() or len(text) > MAX_QUERY_CHARACTERS or "\0" in text:
            raise UsageError(f"search needs from 1 to {MAX_QUERY_CHARACTERS} characters of text")
        hits = list(islice(self._confirmed(text, filters), limit))
        sessions = self._catalog.with_ids({hit.id for hit in hits})
        for hit in hits:
            hit.title = next((session.title for session in sessions.get(hit.id, ())), None)
        return hits

    def _confirmed(self, text: str, filters: Filters) -> Iterator[Hit]:
        pattern = re.compile(re.escape(text), re.IGNORECASE)
        for message_id in self._candidates(text, filters):
            for session, seq, role, time, whole in self._database.rows(
                "SELECT session, seq, role, time, text FROM messages WHERE id = ?", message_id
            ):
                if found := pattern.search(whole, 0, len(whole) - len(_PADDING)):
                    yield Hit(session, seq, role, time, _snippet(whole.removesuffix(_PADDING), *found.span()))

    def _candidates(self, text: str, filters: Filters) -> list[int]:
        conditions = ["time BETWEEN ? AND ?"]
        values: list[object] = [filters.since or 0, LATEST_MS if filters.until is None else filters.until]
        if len(text) >= GRAM:
            joiner, terms = " AND ", [text[at : at + GRAM] for at in range(len(text) - GRAM + 1)][:MAX_TERMS]
        else:
            starting = "SELECT term FROM vocabulary WHERE term >= ?1 AND term < ?1 || char(1114111) LIMIT ?2"
            joiner, terms = " OR ", self._database.column(starting, text.lower(), MAX_TERMS + 1)
        if not terms:
            return []
        if len(terms) <= MAX_TERMS:  # past that the text is so common that reading in order finds it sooner
            conditions.append("id IN (SELECT rowid FROM grams WHERE grams MATCH ?)")
            values.append(joiner.join('"{}"'.format(term.replace('"', '""')) for term in set(terms)))
        if filters.role:
            conditions.append("role = ?")
            values.append(filters.role)
        if filters.sessions is not None:
            conditions.append(f"+session {IN_LIST}")
            values.append(each(filters.sessions))
        query = f"SELECT id FROM messages WHERE {' AND '.join(conditions)} ORDER BY time DESC, id DESC"
        return self._database.column(query, *values)

    def _index(self, sessions: list[Session]) -> None:
        with self._database.transaction():
            newest = self._database.value("SELECT max(id) FROM messages") or 0
            for session in sessions:
                bookmark = None
                with suppress(Refusal, OSError):  # what was read before the damage stays searchable
                    bookmark = self._add_messages(session)
                row = (session.id, session.log, session.stamp, bookmark)
                self._database.run("INSERT OR REPLACE INTO logs VALUES (?, ?, ?, ?)", *row)
            # One statement for the batch, because FTS5 writes a segment at the end of each.
            self._database.run(
                "INSERT INTO grams (rowid, text) SELECT id, text FROM messages WHERE id > ? ORDER BY id",
                newest,
            )

    def _add_messages(self, session: Session) -> bytes | None:
        from dsh_steward.worker.dsh import events, header, messages
        from dsh_steward.worker.dsh.log import Bookmark, Log

        last = self._database.value(
            "SELECT bookmark FROM logs WHERE session = ? AND log = ?", session.id, session.log
        )
        with Log(f"{self._home.sessions}/{session.folder}/{session.log}") as log:
            header.read(log, session.log_name)
            start = log.resume(msgspec.msgpack.decode(last, type=Bookmark)) if last else None
            if start is None:
                self._drop([session.id])
                start = log.body_start
            rows = (
                (session.id, message.seq, message.role, message.time, message.text + _PADDING)
                for message in messages.from_events(events.decode(log.all_lines(start)))
            )
            insert = "INSERT OR IGNORE INTO messages (session, seq, role, time, text) VALUES (?, ?, ?, ?, ?)"
            self._database.run_many(insert, rows)
            return msgspec.msgpack.encode(log.bookmark(log.whole_end(start)))

    def _drop(self, ids: Collection[str]) -> None:
        listed = each(ids)
        if not self._database.value(f"SELECT 1 FROM logs WHERE session {IN_LIST}", listed):
            return
        with self._database.transaction():
            self._database.run(
                "INSERT INTO grams (grams, rowid, text) "
                f"SELECT 'delete', id, text FROM messages WHERE session {IN_LIST} ORDER BY id",
                listed,
            )
            self._database.run(f"DELETE FROM messages WHERE session {IN_LIST}", listed)
            self._database.run(f"DELETE FROM logs WHERE session {IN_LIST}", listed)


def _snippet(text: str, start: int, end: int) -> str:
    start, end = max(start - SNIPPET_MARGIN, 0), end + SNIPPET_MARGIN
    return f"{'…' * (start > 0)}{text[start:end]}{'…' * (end < len(text))}".replace("\n", " ")
