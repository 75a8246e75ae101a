"""Which conversations the index leads to, in the order in which they are worth reading."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import msgspec

from dsh_steward.worker.catalog.search.chunks import COLUMN_OF
from dsh_steward.worker.catalog.search.hits import Search
from dsh_steward.worker.catalog.search.terms import Lookup, Term
from dsh_steward.worker.core.clock import LATEST_MS, now_ms
from dsh_steward.worker.core.database import IN_LIST, Database, each

FIRST_POOL = 300  # of more candidates, this many of the newest are ranked first
PHRASES_FOR_A_LOG = 2  # looking up more takes longer than reading the log that they could rule out
FEW_PHRASES = 12  # bm25 looks each one up once more
SAMPLE_CHUNKS = 100
LEAST_PASSING = 0.15  # the share of candidates that should have the terms which are not looked up
COLUMN_WEIGHTS = "1.0, 0.3, 1.0"
TITLE_BOOST = 2.5
HALF_BOOST_MS = 30 * 86_400_000

_numbers = msgspec.json.Decoder(list[int]).decode


class Candidate(NamedTuple):
    number: int
    id: str
    title_seq: int
    own_seq: int
    score: float


class Candidates:
    def __init__(self, database: Database, search: Search, among: Collection[str] | None) -> None:
        self._database = database
        self._column = f"{COLUMN_OF[search.role]}: " if search.role else ""
        self._looked_up: dict[Lookup, dict[int, int]] = {}
        self.since, self.until = search.since or 0, LATEST_MS if search.until is None else search.until
        self.allowed: set[int] | None = None
        if among is not None:
            self.allowed = set(database.column(f"SELECT number FROM logs WHERE id {IN_LIST}", each(among)))

    def exists(self, term: Term) -> bool:
        return not term.whole or bool(self._first_chunks(term.whole, 1))

    def telling(self, terms: Sequence[Term]) -> set[Term]:
        """Without the commonest, whose chunks take longer to list than to check by reading."""
        shares = {term: self._share(term.whole) for term in terms if len(terms) > 1 and term.whole}
        telling, passing = set(terms), 1.0
        for term in sorted(shares, key=shares.__getitem__, reverse=True)[:-1]:
            if (passing := passing * shares[term]) >= LEAST_PASSING:
                telling.remove(term)
        return telling

    def chunks(self, lookup: Lookup) -> dict[int, int]:
        """The log of each chunk that the lookup leads to."""
        if lookup not in self._looked_up:
            # One phrase at a time, since FTS5's OR visits every phrase for each row.
            ((ids, logs),) = self._database.rows(
                "SELECT json_group_array(chunks.id), json_group_array(log) FROM json_each(?)"
                " CROSS JOIN words ON words MATCH value CROSS JOIN chunks ON chunks.id = words.rowid"
                " WHERE last_time >= ? AND first_time <= ?",
                *(each(f"{self._column}({phrase})" for phrase in lookup), self.since, self.until),
            )
            self._looked_up[lookup] = dict(zip(_numbers(ids), _numbers(logs), strict=True))
        return self._looked_up[lookup]

    def ranked(self, lookups: Sequence[Lookup], without: set[int]) -> Iterator[Candidate]:
        """The logs that every lookup leads to, by relevance and recency."""
        numbers = self.allowed
        for lookup in sorted(filter(None, lookups), key=len):
            if numbers is None or len(lookup) <= max(FEW_PHRASES, PHRASES_FOR_A_LOG * len(numbers)):
                logs = self.chunks(lookup).values()
                if not (numbers := (set(logs) if numbers is None else numbers.intersection(logs)) - without):
                    return
        short = list(filter(_is_quick, lookups)) if numbers and len(numbers) > 1 else []
        in_title = (f"title: ({' AND '.join(map(_any, short))})",)
        titled = numbers.intersection(self.chunks(in_title).values()) if numbers and short else set()
        waiting = (number for number in self._in_order(numbers, titled) if number not in without)
        size = FIRST_POOL
        while pool := set(islice(waiting, size)):
            yield from self._ranked(pool, short, titled)
            size *= 4

    def _share(self, lookup: Lookup) -> float:
        """Of all chunks, about how many the lookup leads to. Nothing if that is few."""
        first = self._first_chunks(lookup, SAMPLE_CHUNKS)
        return len(first) / (first[-1] - first[0] + 1) if len(first) == SAMPLE_CHUNKS else 0

    def _first_chunks(self, lookup: Lookup, count: int) -> list[int]:
        return self._database.column(
            "SELECT rowid FROM words WHERE words MATCH ? LIMIT ?", _any(lookup), count
        )

    def _in_order(self, numbers: set[int] | None, titled: set[int]) -> Iterator[int]:
        """The newest first, but before them, however old, the few whose title matches."""
        if numbers is not None and len(numbers) <= FIRST_POOL:
            yield from numbers
            return
        first = titled if len(titled) <= FIRST_POOL // 2 else set()
        yield from first
        newest = self._database.connection.execute("SELECT number FROM logs ORDER BY last_time DESC")
        for number in chain.from_iterable(newest):
            if (numbers is None or number in numbers) and number not in first:
                yield number

    def _ranked(self, pool: set[int], lookups: list[Lookup], titled: set[int]) -> list[Candidate]:
        relevance = dict.fromkeys(pool, 0.0)
        for lookup in lookups:
            for number, score in self._relevance(pool, lookup).items():
                relevance[number] += score
        for number in pool & titled:
            relevance[number] *= TITLE_BOOST
        query = f"SELECT number, id, title_seq, own_seq, last_time FROM logs WHERE number {IN_LIST}"
        now = now_ms()
        found = [
            Candidate(number, session_id, title_seq, own_seq, (relevance[number] or 1) * _boost(now - time))
            for number, session_id, title_seq, own_seq, time in self._database.rows(query, str(list(pool)))
        ]
        return sorted(found, key=lambda candidate: -candidate.score)

    def _relevance(self, pool: set[int], lookup: Lookup) -> dict[int, float]:
        """That of each log's best chunk."""
        logs = self.chunks(lookup)
        scores = self._database.rows(
            f"SELECT rowid, -bm25(words, {COLUMN_WEIGHTS}) FROM words"
            f" WHERE words MATCH ? AND +rowid {IN_LIST} ORDER BY 2",
            *(_any(lookup), str([chunk for chunk, log in logs.items() if log in pool])),
        )
        return {logs[chunk]: score for chunk, score in scores}


def _is_quick(lookup: Lookup) -> bool:
    """Enough to be run again for ranking."""
    return 0 < len(lookup) <= FEW_PHRASES and "*" not in _any(lookup)


def _any(lookup: Lookup) -> str:
    return f"({' OR '.join(lookup)})"


def _boost(age_ms: int) -> float:
    """From 2 for a conversation of just now down to 1."""
    return 1 + HALF_BOOST_MS / (HALF_BOOST_MS + max(age_ms, 0))
