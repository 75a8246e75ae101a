"""A SQLite file that many threads and processes share."""

import json
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dsh_steward.worker.core import durable, flock, system
from dsh_steward.worker.core.errors import Contended, MustWait, StewardError

BUSY_TIMEOUT_SECONDS = 60
OLDEST_SQLITE = (3, 35)  # for RETURNING and DROP COLUMN
_NOT_THE_FILES_FAULT = tuple(
    f"SQLITE_{name}"
    for name in ("BUSY", "LOCKED", "FULL", "IOERR", "CANTOPEN", "READONLY", "NOMEM", "TOOBIG", "INTERRUPT")
)

# SQL for a list of any length, bound as one parameter by `each`.
IN_LIST = "IN (SELECT value FROM json_each(?))"


def each(values: Iterable[str]) -> str:
    return json.dumps(list(values))


class WasReset(Contended):
    """A rebuildable database was damaged, and is empty now."""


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
        if connection is None or (
            self._rebuildable and not connection.in_transaction and self._was_replaced()
        ):
            connection = self._local.connection = self._open()
            self._local.file = system.identity(self.path)
        return connection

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
            connection.execute(
                f"PRAGMA synchronous = {'FULL' if durable and not self._rebuildable else 'NORMAL'}"
            )
            connection.execute("BEGIN IMMEDIATE")
            yield

    def scrub(self) -> None:
        """Leave no deleted text behind in the write-ahead log. SQLite does not raise if it cannot."""
        with self._writer:
            if self.value("PRAGMA wal_checkpoint(TRUNCATE)"):
                raise MustWait(
                    f"another process keeps reading {self.path.name}, which still holds erased text"
                )

    def reset(self, cause: object) -> "WasReset":
        """Throw a rebuildable one away. Returns the error to raise."""
        with flock.holding(self.path.with_suffix(".setup")):
            if not self._was_replaced():
                self.discard()
        self._local.connection = None
        return WasReset(f"{self.path} was damaged ({cause}) and is now reset; try again")

    @contextmanager
    def healing(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if not self._is_damage(error):
                raise
            if not self._rebuildable:
                raise StewardError(f"{self.path} is damaged ({error}); see docs/safety.md") from error
            raise self.reset(error) from error

    def _is_damage(self, error: Exception) -> bool:
        """A spoilt byte can also show as bad text, a missing column or a broken constraint."""
        code = getattr(error, "sqlite_errorname", None) or ""
        if self._rebuildable and not isinstance(error, sqlite3.ProgrammingError):
            return not code.startswith(_NOT_THE_FILES_FAULT)
        return code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))

    def _was_replaced(self) -> bool:
        return system.identity(self.path) != getattr(self._local, "file", None)

    def _open(self) -> sqlite3.Connection:
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise StewardError(
                f"this Python has SQLite {sqlite3.sqlite_version}, and 3.35 or later is needed"
            )
        os.stat(self.path.parents[1 + self._rebuildable])  # a home that was renamed must not be made again
        durable.make_directory(self.path.parent)
        with flock.holding(self.path.with_suffix(".setup")):
            try:
                return self._connect()
            except (sqlite3.DatabaseError, UnicodeDecodeError, StewardError) as error:
                if not (self._rebuildable and (isinstance(error, StewardError) or self._is_damage(error))):
                    raise
                self.discard()
                return self._connect()

    def _connect(self) -> sqlite3.Connection:
        if not durable.exists(self.path):  # closing a descriptor of a file in use would drop SQLite's locks
            os.close(durable.private(str(self.path), os.O_CREAT))
        connection = sqlite3.connect(self.path, timeout=BUSY_TIMEOUT_SECONDS, isolation_level=None)
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA secure_delete = ON; PRAGMA foreign_keys = ON;"
            f"PRAGMA synchronous = {'NORMAL' if self._rebuildable else 'FULL'}; PRAGMA fullfsync = ON;"
        )
        self._prepare(connection, connection.execute("PRAGMA user_version").fetchone()[0])
        return connection

    def _prepare(self, connection: sqlite3.Connection, found: int) -> None:
        if found == 0:
            schema = self._schema.read_text("utf-8")
            connection.executescript(f"BEGIN; {schema}; PRAGMA user_version = {self._version}; COMMIT;")
        elif found != self._version:
            raise StewardError(f"{self.path} has format {found}")

    def discard(self) -> None:
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)
