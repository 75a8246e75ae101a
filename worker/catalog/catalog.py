"""The index of a home's sessions. An unchanged one costs two `stat` calls, an append its new bytes."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from zlib import crc32

from dsh_steward.worker.catalog import scan
from dsh_steward.worker.catalog.database import CacheDatabase, WasReset
from dsh_steward.worker.catalog.lookups import Lookups, pack
from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core import flock, parallel
from dsh_steward.worker.core.database import IN_LIST, each
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.dsh.damage import Fault

if TYPE_CHECKING:
    from dsh_steward.worker.catalog.reading import StoredForm

VERSION = 2
BATCH_SESSIONS = 400

T = TypeVar("T")
Progress = Callable[[int, int], None]

_STAMPS = "SELECT folder, log, stamp, folder_time FROM sessions"
_UNREAD = "SELECT folder FROM sessions WHERE fault IS NOT NULL AND NOT stamp"
_IN_PROJECT = "WHERE folder > ?1 || '/' AND folder < ?1 || '0'"
_INSERT = f"INSERT INTO sessions VALUES ({', '.join('?' * (len(Session.__struct_fields__) + 1))})"

_PROJECTS = """
WITH RECURSIVE projects (name) AS (
    SELECT NULL UNION SELECT (
        SELECT substr(folder, 1, instr(folder, '/') - 1) FROM sessions
        WHERE folder >= ifnull(name || '0', '') ORDER BY folder LIMIT 1
    ) FROM projects
) SELECT name FROM projects WHERE name NOT NULL"""


class Catalog(Lookups):
    def __init__(self, home: Home) -> None:
        self._home = home
        schema = Path(__file__).with_name("catalog.sql")
        self.database = CacheDatabase(home, "catalog.db", schema, VERSION)
        self._held = threading.local()
        self._scanner = scan.Scanner(home.sessions, self)

    def refresh(self, depth: Depth = Depth.EVERYTHING, progress: Progress | None = None) -> None:
        """Catch up with the disk."""
        projects = {row[0] for row in self._rows(_PROJECTS)}
        changed, arrived = self._scanner.differences(projects, depth)
        changed += [row[0] for row in self._rows(_UNREAD)] if depth is Depth.ARRIVALS else []
        total = len(changed) + len(arrived)
        arrived = sorted(filter(scan.is_folder_name, arrived))
        shares = parallel.shares(arrived, partial(scan.stored_bytes, self._home.sessions))
        if len(shares) == 1:
            changed += shares.pop()
        for done in range(0, len(changed), BATCH_SESSIONS):
            if progress:
                progress(done, total)
            self.reread(changed[done : done + BATCH_SESSIONS])
        for done in self._add_many(shares):
            if progress:
                progress(len(changed) + done, total)

    def stamps_in(self, project: str) -> list[scan.Stamps]:
        return self._rows(f"{_STAMPS} {_IN_PROJECT}", project)

    def names_in(self, project: str) -> set[str]:
        query = f"SELECT group_concat(substr(folder, length(?1) + 2), '/') FROM sessions {_IN_PROJECT}"
        ((names,),) = self._rows(query, project)
        return set(names.split("/")) if names else set()

    def count_in(self, project: str) -> int:
        return int(self._rows(f"SELECT count(*) FROM sessions {_IN_PROJECT}", project)[0][0])

    def _add_many(self, shares: list[list[str]]) -> Iterator[int]:
        """Other processes read them, without the lock. Whatever has changed by then is read again here."""
        if not shares:
            return
        from dsh_steward.worker.catalog import reading

        sessions, done = self._home.sessions, 0
        for folders, found in parallel.merged(
            partial(reading.stored_forms, sessions, BATCH_SESSIONS), shares
        ):
            with self.exclusive():
                current = [
                    (row, blob) for row, blob in found if scan.is_current(sessions, (row[0], *row[2:5]))
                ]
                self._healed(partial(self._store, current))
            self.reread(set(folders) - {row[0] for row, _ in current})
            yield (done := done + len(folders))

    def reread(self, folders: Iterable[str], copied_from: Mapping[str, str] | None = None) -> None:
        """`copied_from` gives, by folder, the one whose events were just copied there."""
        names = set(filter(scan.is_folder_name, folders))
        stamps = self._rows(f"{_STAMPS} WHERE folder {IN_LIST}", each(names))
        names -= {row[0] for row in stamps if scan.is_current(self._home.sessions, row)}
        if names:
            self._healed(lambda: self._read(sorted(names), copied_from or {}))

    def _read(self, names: list[str], copied_from: Mapping[str, str]) -> None:
        from dsh_steward.worker.catalog import reading

        with self.exclusive():
            last = self.details([*names, *copied_from.values()])
            stored = {session.folder: session for session in self.at(names)}
            stale, fresh = [], []
            for folder in names:
                previous = last.get(copied_from.get(folder, folder))
                examine = partial(
                    reading.examine, self._home.sessions, folder, previous, copied=folder in copied_from
                )
                if (found := examine()) and found[0].fault == Fault.UNREADABLE:
                    found = examine()  # one passing error must not mark it as damaged
                if (found and found[0]) != stored.get(folder):
                    stale.append(folder)
                    fresh += [found] if found else []
            self._store([reading.stored_form(*each) for each in fresh], stale)

    def _store(self, forms: "list[StoredForm]", stale: Collection[str] = ()) -> None:
        if forms or stale:
            with self.database.transaction():
                gone = each({*stale, *(row[0] for row, _ in forms)})
                self.database.run(f"DELETE FROM sessions WHERE folder {IN_LIST}", gone)
                self.database.run_many(_INSERT, [(*row, crc32(pack(row))) for row, _ in forms])
                blobs = [(row[0], blob, crc32(blob)) for row, blob in forms]
                self.database.run_many("INSERT INTO details VALUES (?, ?, ?)", blobs)

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """Held while folders are renamed, so that no reader takes a moving session for a lost one."""
        if getattr(self._held, "value", False):
            yield
            return
        with flock.holding(self._home.run / "catalog.lock"):
            self._held.value = True
            try:
                yield
            finally:
                self._held.value = False

    def verify(self) -> None:
        """A spoilt index hides rows, and no query can notice that."""
        with suppress(WasReset):
            if (verdict := self.database.value("PRAGMA integrity_check(1)")) != "ok":
                raise self.database.reset(verdict)
            return
        self.refresh()

    def _healed(self, use: Callable[[], T]) -> T:
        try:
            return use()
        except WasReset:
            if getattr(self._held, "is_healing", False):
                raise
        self._held.is_healing = True
        try:
            self.refresh()
            return use()
        finally:
            self._held.is_healing = False
