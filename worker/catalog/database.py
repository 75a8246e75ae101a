"""A database in `cache/`, which is made anew when it is damaged or of another version."""

import sqlite3
from pathlib import Path

from dsh_steward.worker.core import system
from dsh_steward.worker.core.database import PAGE_BYTES, Database, error_code
from dsh_steward.worker.core.errors import Contended
from dsh_steward.worker.core.home import Home

_NOT_THE_FILES_FAULT = tuple(
    f"SQLITE_{name}"
    for name in ("BUSY", "LOCKED", "FULL", "IOERR", "CANTOPEN", "READONLY", "NOMEM", "TOOBIG", "INTERRUPT")
)


class WasReset(Contended):
    """It was damaged, and is empty now."""


class _OtherVersion(sqlite3.DatabaseError):
    pass


class CacheDatabase(Database):
    _synchronous = "NORMAL"

    def __init__(
        self, home: Home, name: str, schema: Path, version: int, page_bytes: int = PAGE_BYTES
    ) -> None:
        super().__init__(home, home.cache / name)
        self._page_bytes = page_bytes
        self._schema = schema
        self._version = version

    @property
    def connection(self) -> sqlite3.Connection:
        """Another process may have thrown the file away."""
        kept = getattr(self._local, "connection", None)
        if kept and not kept.in_transaction and self._was_replaced():
            self._local.connection = None
        return super().connection

    def reset(self, cause: object) -> WasReset:
        """Returns the error to raise."""
        with self._setting_up():
            if not self._was_replaced():
                self.discard()
        self._local.connection = None
        return WasReset(f"{self.path} was damaged ({cause}) and is now reset; try again")

    def discard(self) -> None:
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)

    def _as_damage(self, error: Exception) -> WasReset | None:
        return self.reset(error) if _is_damage(error) else None

    def _connect(self) -> sqlite3.Connection:
        try:
            connection = super()._connect()
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if not _is_damage(error):
                raise
            self.discard()
            connection = super()._connect()
        self._local.file = system.identity(self.path)
        return connection

    def _prepare(self, connection: sqlite3.Connection, found_version: int) -> None:
        if found_version == 0:
            schema = self._schema.read_text("utf-8")
            connection.executescript(f"BEGIN; {schema}; PRAGMA user_version = {self._version}; COMMIT;")
        elif found_version != self._version:
            raise _OtherVersion

    def _was_replaced(self) -> bool:
        return system.identity(self.path) != getattr(self._local, "file", None)


def _is_damage(error: Exception) -> bool:
    """A spoilt byte can also show as bad text, a missing column or a broken constraint."""
    return not isinstance(error, sqlite3.ProgrammingError) and not error_code(error).startswith(
        _NOT_THE_FILES_FAULT
    )
