"""Every word in the index, as lines of text that are scanned for a part of a word or for a typo."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain

from dsh_steward.worker.catalog.search.chunks import codecs
from dsh_steward.worker.core.database import Database

MAX_LISTS = 200
# FTS5 cuts a word at 32 KB, so what a longer one holds is unknown. It is listed by a mark and its start.
OVERLONG_CHARACTERS = 8000
OVERLONG_START = 20
_OVERLONG_MARK = "\x01"
SHORTEST_TYPO_IN_PART = 6

_unpacked: dict[int, bytes] = {}  # by key, which is random and so names one list for good


def add(database: Database, words: Iterable[str]) -> None:
    lines = [
        word if len(word) < OVERLONG_CHARACTERS else _OVERLONG_MARK + word[:OVERLONG_START] for word in words
    ]
    if not lines:
        return
    if database.value("SELECT count(*) FROM vocabulary") >= MAX_LISTS:
        lines = sorted({*lines, *b"".join(_lists(database)).decode().split()})
        database.run("DELETE FROM vocabulary WHERE packed IS NOT NULL")
    _store(database, "\n".join(lines).encode())


def outdate(database: Database) -> None:
    database.run("REPLACE INTO vocabulary VALUES (0, NULL)")


def is_outdated(database: Database) -> bool:
    return bool(database.value("SELECT 1 FROM vocabulary WHERE key = 0"))


def rebuild(database: Database) -> None:
    with database.transaction():
        lines = database.value(
            "SELECT CAST(group_concat(iif(length(term) < ?, term, ? || substr(term, 1, ?)), char(10))"
            " AS BLOB) FROM distinct_words",
            *(OVERLONG_CHARACTERS, _OVERLONG_MARK, OVERLONG_START),
        )
        database.run("DELETE FROM vocabulary")
        _store(database, lines or b"")


def _store(database: Database, lines: bytes) -> None:
    database.run("INSERT INTO vocabulary VALUES (random() | 1, ?)", codecs.compress(b"\n%s\n" % lines))


def _lists(database: Database) -> list[bytes]:
    global _unpacked
    read = "SELECT packed FROM vocabulary WHERE key = ?"
    _unpacked = found = {
        key: _unpacked.get(key) or codecs.decompress(database.value(read, key))
        for key in database.column("SELECT key FROM vocabulary WHERE key != 0")
    }
    return list(found.values())


class Vocabulary:
    """A word may be listed though no chunk holds it any more."""

    def __init__(self, database: Database) -> None:
        self._lists = _lists(database)

    def holding(self, part: str) -> Iterator[str]:
        """Some come twice. A line break in `part` stands for the start or the end of a word."""
        needle = part.encode()
        for lines in self._lists:
            at = lines.find(needle)
            while at >= 0:
                inside = at + needle.startswith(b"\n")
                end = lines.index(b"\n", inside)
                yield lines[lines.rindex(b"\n", 0, inside) + 1 : end].decode()
                at = lines.find(needle, end)

    def overlong_starts(self) -> Iterator[str]:
        return (word[1:] for word in self.holding(_OVERLONG_MARK))

    def near(self, typed: str) -> list[str]:
        """The words one wrong, missing, extra or swapped letter away, or else those that hold one."""
        # One side of the middle letter is sure to be right.
        left, right = typed[: len(typed) // 2], typed[len(typed) // 2 + 1 :]
        edits = re.compile("|".join(_edits(typed)))
        alike = chain(self.holding(f"\n{left}"), self.holding(f"{right}\n"))
        found = {word for word in alike if abs(len(word) - len(typed)) < 2 and edits.fullmatch(word)}
        if not found and len(typed) >= SHORTEST_TYPO_IN_PART:
            found = set(filter(edits.search, chain(self.holding(left), self.holding(right))))
        return sorted(found - {typed}, key=lambda word: (len(word), word))


def _edits(word: str) -> Iterator[str]:
    """Patterns. A word has only letters and digits, which need no escape."""
    yield f"{word}."
    for at, letter in enumerate(word):
        before, after = word[:at], word[at + 1 :]
        yield f"{before}(?:.{letter}?)?{after}"
        if after:
            yield f"{before}{after[0]}{letter}{after[1:]}"
