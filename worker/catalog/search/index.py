"""The index's file: keeping it up to date, searching it, and erasing from it."""

import sqlite3
import threading
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path

import msgspec
import zstandard

from dsh_steward.worker.catalog.catalog import Catalog, Progress
from dsh_steward.worker.catalog.database import CacheDatabase, WasReset
from dsh_steward.worker.catalog.search import vocabulary
from dsh_steward.worker.catalog.search.finder import Finder
from dsh_steward.worker.catalog.search.hits import Found, Search
from dsh_steward.worker.core import durable, flock
from dsh_steward.worker.core.database import IN_LIST, each
from dsh_steward.worker.core.errors import StewardError
from dsh_steward.worker.core.home import Home

FORMAT = 2
# Removing a row takes the very words that were added, and their case follows Python's Unicode tables.
VERSION = FORMAT * 10_000 + int(unicodedata.unidata_version.replace(".", ""))
PAGE_BYTES = 16_384  # its rows are long, and leave much of a smaller page empty
LATEST_CHANGES = 50
READER_PATIENCE_SECONDS = 2.0
BUILD_PATIENCE_SECONDS = 900  # another process may be building the index of a large home

Scope = tuple[str, ...]  # a condition on `id`, and its values

_NEEDED_FUNCTIONS = "fts5_source_id(), json_array()"
_DIGEST = "SELECT count(*), sum(stamp & 0xffffffffff) FROM"


class SearchIndex:
    def __init__(self, home: Home, catalog: Catalog) -> None:
        self._home = home
        self._catalog = catalog
        schema = Path(__file__).with_name("schema.sql")
        self.database = CacheDatabase(home, "search.db", schema, VERSION, PAGE_BYTES)
        self._checked = threading.local()

    @property
    def exists(self) -> bool:
        """It is built by the first search, so someone who never searches pays nothing."""
        return durable.exists(self.database.path)

    def catch_up(self, progress: Progress | None = None) -> None:
        """Index what the catalog has and this has not."""
        require_sqlite()
        if self._is_current():
            return
        with flock.holding(self._home.run / "search.lock", patience=BUILD_PATIENCE_SECONDS), self._healing():
            # The catalog adds a row anew when it changes, so its last rows are mostly all that differs.
            latest = "SELECT id FROM sessions ORDER BY rowid DESC LIMIT ?"
            self._update(
                [(f"WHERE id {IN_LIST}", each(self._catalog.database.column(latest, LATEST_CHANGES)))],
                progress,
            )
            if not self._is_current():
                pages = self._catalog.id_pages()
                self._update(
                    (("WHERE id > ? AND id <= ?", after, last) for after, last, _ in pages), progress
                )
            if vocabulary.is_outdated(self.database):
                vocabulary.rebuild(self.database)

    def query(
        self, search: Search, among: Collection[str] | None = None, progress: Progress | None = None
    ) -> Found:
        """As current as the catalog. `among` are the ids of the only sessions to search."""
        with suppress(WasReset):
            return self._query(search, among, progress)
        return self._query(search, among, progress)

    def erase(self, ids: Collection[str]) -> None:
        """Leave no trace of these sessions' text, nor of any that was dropped before."""
        if not self.exists:
            return
        with flock.holding(self._home.run / "search.lock"):
            try:
                is_clean = self._rewrite_without(ids)
            except (sqlite3.Error, OSError, StewardError):  # such as a full disk
                is_clean = False
            if not is_clean:  # a reader can keep old pages in the file, but cannot keep the file
                with flock.holding(self.database.path.with_suffix(".setup")):
                    self.database.discard()

    def _query(self, search: Search, among: Collection[str] | None, progress: Progress | None) -> Found:
        self.catch_up(progress)
        with self._healing(), self.database.connection as connection:
            connection.execute("BEGIN")  # one view, while another process may be indexing
            found = Finder(self.database, search, among).find()
        sessions = self._catalog.with_ids({hit.id for hit in found.hits})
        for hit in found.hits:
            hit.title = next((session.title for session in sessions.get(hit.id, ())), None)
        return found

    def _is_current(self) -> bool:
        database, catalog = self.database, self._catalog.database
        versions = [
            (each.connection, each.value("PRAGMA data_version"), each.connection.total_changes)
            for each in (database, catalog)
        ]
        if versions != getattr(self._checked, "versions", None):  # the digests read an index of every log
            is_alike = database.rows(f"{_DIGEST} logs") == catalog.rows(f"{_DIGEST} sessions")
            if not is_alike or vocabulary.is_outdated(database):
                return False
            self._checked.versions = versions
        return True

    def _update(self, scopes: Iterable[Scope], progress: Progress | None) -> None:
        from dsh_steward.worker.catalog.search.writing import Writer

        gone, changed = list[str](), list[str]()
        for scope, *values in scopes:
            stamps = f"SELECT id, max(stamp) FROM sessions {scope} GROUP BY id"
            wanted = dict(self._catalog.database.rows(stamps, *values))
            indexed = dict(self.database.rows(f"SELECT id, stamp FROM logs {scope}", *values))
            gone += indexed.keys() - wanted.keys()
            changed += [key for key, stamp in wanted.items() if indexed.get(key) != stamp]
        writer = Writer(self.database, self._home.sessions)
        if gone:
            writer.drop(gone)
        if changed:
            copies = self._catalog.with_ids(changed).values()
            writer.index([max(sessions, key=lambda session: session.stamp) for sessions in copies], progress)

    def _rewrite_without(self, ids: Collection[str]) -> bool:
        """Returns whether the old pages are gone."""
        from dsh_steward.worker.catalog.search.writing import Writer

        with self._healing():
            Writer(self.database, self._home.sessions).drop(ids)
            # Until its segments are merged, FTS5 keeps the words of deleted rows.
            self.database.run("INSERT INTO words (words) VALUES ('optimize')")
            vocabulary.rebuild(self.database)
        # A connection of its own, which gives up on a reader sooner.
        with closing(sqlite3.connect(self.database.path, timeout=READER_PATIENCE_SECONDS)) as connection:
            connection.execute("VACUUM")
            return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    @contextmanager
    def _healing(self) -> Iterator[None]:
        """SQLite does not notice a spoilt byte inside a value."""
        try:
            with self.database.healing():
                yield
        except (zstandard.ZstdError, msgspec.DecodeError) as error:
            raise self.database.reset(error) from error


@cache
def require_sqlite() -> None:
    """Its version is checked wherever a database is opened."""
    try:
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.execute(f"SELECT {_NEEDED_FUNCTIONS}")
    except sqlite3.OperationalError:
        raise StewardError(
            f"search needs FTS5 and JSON, and this Python's SQLite {sqlite3.sqlite_version} was built "
            "without one of them; install dsh-steward with another Python"
        ) from None
