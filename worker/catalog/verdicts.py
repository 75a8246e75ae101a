"""Remembers the verdict on each file for as long as the file has the same stamp. It holds no message text."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from dsh_steward.worker.catalog.database import CacheDatabase
from dsh_steward.worker.core.database import IN_LIST, each
from dsh_steward.worker.core.home import Home

VERSION = 1  # raise it with any change to the checks, so that every log is judged again


class Verdicts:
    def __init__(self, home: Home) -> None:
        schema = Path(__file__).with_name("verdicts.sql")
        self._database = CacheDatabase(home, "verdicts.db", schema, VERSION)

    def problems(self) -> dict[int, str]:
        """Why dsh does not open or cannot continue a session, by its log's stamp."""
        return dict(self._database.rows("SELECT stamp, problem FROM verdicts WHERE problem IS NOT NULL"))

    def stamps(self) -> dict[str, int]:
        return dict(self._database.rows("SELECT file, stamp FROM verdicts"))

    def recall(self, stamps: Mapping[str, int]) -> dict[str, bytes]:
        """The encoded verdicts on those of the files that still have these stamps."""
        query = f"SELECT file, stamp, verdict FROM verdicts WHERE file {IN_LIST}"
        rows = self._database.rows(query, each(stamps))
        return {file: verdict for file, stamp, verdict in rows if stamps[file] == stamp}

    def save(self, rows: Iterable[tuple[str, int, bytes]]) -> None:
        storable = (row for row in rows if _is_text(row[0]))
        self._database.run_many("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, NULL)", storable)

    def set_problems(self, problems: Iterable[tuple[str, int, str | None]]) -> None:
        """Apart from the verdict, since a problem also depends on the home: its presets and its images."""
        stored = self.problems()
        changed = [
            (problem, file, stamp)
            for file, stamp, problem in problems
            if stored.get(stamp) != problem and _is_text(file)
        ]
        if changed:
            self._database.run_many("UPDATE verdicts SET problem = ? WHERE file = ? AND stamp = ?", changed)

    def clear(self) -> None:
        self._database.run("DELETE FROM verdicts")

    def forget(self, files: Iterable[str]) -> None:
        if gone := list(files):
            self._database.run(f"DELETE FROM verdicts WHERE file {IN_LIST}", each(gone))


def _is_text(file: str) -> bool:
    """SQLite takes no name whose bytes are not UTF-8."""
    return file.encode(errors="ignore").decode() == file
