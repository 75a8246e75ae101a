"""A SQLite file that many threads and processes share."""

import json
import os
import sqlite3
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from dsh_steward.worker.core import durable, flock
from dsh_steward.worker.core.errors import MustWait, StewardError
from dsh_steward.worker.core.home import Home

BUSY_TIMEOUT_SECONDS = 60
PAGE_BYTES = 4096
KEPT_WAL_BYTES = 8 << 20  # what a large transaction has added beyond this is given back
OLDEST_SQLITE = (3, 35)  # for RETURNING and DROP COLUMN

# SQL for a list of any length, bound as one parameter by `each`.
IN_LIST = "IN (SELECT value FROM json_each(?))"


def each(values: Iterable[str]) -> str:
    return json.dumps(list(values))


class Database(ABC):
    _synchronous = "FULL"
    _page_bytes = PAGE_BYTES

    def __init__(self, home: Home, path: Path) -> None:
        self.path = path
        self._home = home
        self._local = threading.local()
        # SQLite's own wait for a writer sleeps in steps of milliseconds.
        self._writer = threading.RLock()

    @property
    def connection(self) -> sqlite3.Connection:
        connection: sqlite3.Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            connection = self._local.connection = self._open()
        return connection

    def close(self) -> None:
        """This thread's connection. The last one to close folds the write-ahead log into the file."""
        if connection := vars(self._local).pop("connection", None):
            connection.close()

    def drop_cache(self) -> None:
        """Each thread's connection keeps up to 2 MB of pages, and a worker has many threads."""
        if connection := getattr(self._local, "connection", None):
            connection.execute("PRAGMA shrink_memory")

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        with self.healing():
            return self.connection.execute(sql, parameters).fetchall()

    def column(self, sql: str, *parameters: object) -> list[Any]:
        return [row[0] for row in self.rows(sql, *parameters)]

    def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        return next(iter(self.column(sql, *parameters)), None)

    def run(self, sql: str, *parameters: object) -> int:
        """Run one change and count the rows that it touched."""
        return self.run_many(sql, [parameters])

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> int:
        with self.transaction():
            return self.connection.executemany(sql, rows).rowcount

    @contextmanager
    def transaction(self, *, durable: bool = True) -> Iterator[None]:
        """A nested one joins the outer. If not `durable`, it survives a kill but not a power cut."""
        connection = self.connection
        if connection.in_transaction:
            yield
            return
        with self._writer, self.healing(), connection:
            connection.execute(f"PRAGMA synchronous = {self._synchronous if durable else 'NORMAL'}")
            connection.execute("BEGIN IMMEDIATE")
            yield

    def scrub(self) -> None:
        """Leave no deleted text behind in the write-ahead log. SQLite does not raise if it cannot."""
        with self._writer:
            if self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                raise MustWait(
                    f"another process keeps reading {self.path.name}, which still holds erased text"
                )

    @contextmanager
    def healing(self) -> Iterator[None]:
        """Turns the signs of a damaged file into an error that says what to do."""
        try:
            yield
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if damage := self._as_damage(error):
                raise damage from error
            raise

    @abstractmethod
    def _as_damage(self, error: Exception) -> StewardError | None: ...

    @abstractmethod
    def _prepare(self, connection: sqlite3.Connection, found_version: int) -> None:
        """Bring the file to the current format."""

    def _open(self) -> sqlite3.Connection:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise StewardError(
                f"this Python has SQLite {sqlite3.sqlite_version}, and 3.35 or later is needed"
            )
        os.stat(self._home.root)  # a home that was renamed must not be made again
        durable.make_directory(self.path.parent)
        with self._setting_up():
            return self._connect()

    def _setting_up(self) -> AbstractContextManager[None]:
        return flock.holding(self.path.with_suffix(".setup"))

    def _connect(self) -> sqlite3.Connection:
        if not durable.exists(self.path):  # closing a descriptor of a file in use would drop SQLite's locks
            os.close(durable.private(str(self.path), os.O_CREAT))
        connection = sqlite3.connect(self.path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None)
        connection.executescript(
            f"PRAGMA page_size = {self._page_bytes}; PRAGMA journal_size_limit = {KEPT_WAL_BYTES};"
            "PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON;"
            f"PRAGMA synchronous = {self._synchronous}; PRAGMA fullfsync = ON;"
        )
        self._prepare(connection, connection.execute("PRAGMA user_version").fetchone()[0])
        return connection


def error_code(error: Exception) -> str:
    return getattr(error, "sqlite_errorname", None) or ""
