"""A SQLite file that many threads and processes share."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dsh_steward.worker.core import durable, flock
from dsh_steward.worker.core.errors import StewardError

BUSY_TIMEOUT_SECONDS = 60

# SQL for a list of any length, bound as one parameter by `each`.
IN_LIST = "IN (SELECT value FROM json_each(?))"


def each(values: Iterable[str]) -> str:
    return json.dumps(list(values))


class Database:
    """A `rebuildable` one is made anew when it is unreadable or of another version."""

    def __init__(self, path: Path, schema: Path, version: int, *, rebuildable: bool) -> None:
        self.path = path
        self._schema = schema
        self._version = version
        self._rebuildable = rebuildable
        self._local = threading.local()
        # SQLite's own wait for a writer sleeps in steps of milliseconds.
        self._writer = threading.RLock()

    @property
    def connection(self) -> sqlite3.Connection:
        connection: sqlite3.Connection | None = getattr(self._local, "connection", None)
        if connection is None:
            connection = self._local.connection = self._open()
        return connection

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        with self._healing():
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
    def transaction(self) -> Iterator[None]:
        """A nested one joins the outer."""
        if self.connection.in_transaction:
            yield
            return
        with self._writer, self._healing(), self.connection:
            self.connection.execute("BEGIN IMMEDIATE")
            yield

    def scrub(self) -> None:
        """Leave no deleted text behind in the write-ahead log."""
        with self._writer:
            self.rows("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _healing(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            if not _is_damage(error):
                raise
            if not self._rebuildable:
                raise StewardError(f"{self.path} is damaged ({error}); see docs/safety.md") from error
            self._local.connection = None
            self._discard()
            raise StewardError(f"{self.path} was damaged and is now reset; try again") from error

    def _open(self) -> sqlite3.Connection:
        durable.make_directory(self.path.parent)
        with flock.holding(self.path.with_suffix(".setup")):
            try:
                return self._connect()
            except (sqlite3.DatabaseError, StewardError) as error:
                if not (self._rebuildable and (isinstance(error, StewardError) or _is_damage(error))):
                    raise
                self._discard()
                return self._connect()

    def _connect(self) -> sqlite3.Connection:
        if not self.path.exists():  # closing a descriptor of a file in use would drop SQLite's locks
            os.close(durable.private(str(self.path), os.O_CREAT))
        connection = sqlite3.connect(self.path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None)
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON;"
            f"PRAGMA synchronous = {'NORMAL' if self._rebuildable else 'FULL'}; PRAGMA fullfsync = ON;"
        )
        (found,) = connection.execute("PRAGMA user_version").fetchone()
        if found == 0:
            schema = self._schema.read_text("utf-8")
            connection.executescript(f"BEGIN; {schema}; PRAGMA user_version = {self._version}; COMMIT;")
        elif found != self._version:
            raise StewardError(f"{self.path} has format {found}, from a newer dsh-steward; upgrade this one")
        return connection

    def _discard(self) -> None:
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)


def _is_damage(error: sqlite3.DatabaseError) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
