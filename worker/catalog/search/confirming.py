"""Reads a candidate's text, to see whether it has the terms and which entries show that best."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from dsh_steward.worker.catalog.search import chunks
from dsh_steward.worker.catalog.search.candidates import Candidate, Candidates
from dsh_steward.worker.catalog.search.chunks import Entry
from dsh_steward.worker.catalog.search.hits import Search
from dsh_steward.worker.catalog.search.terms import Lookup, Term
from dsh_steward.worker.catalog.search.words import fold, lower_bytes, needles
from dsh_steward.worker.core.database import Database

MAX_LOOSE_HITS = 3  # in one conversation
FEW_CHUNKS = 2  # these are read without asking the index which of them matter
ROLE_WEIGHTS = {"user": 1.2, "title": 1.0, "assistant": 1.0, "context": 0.8, "tool": 0.8}

Lookups = Sequence[Lookup]  # for each term, the one that led to the candidate


class Conversation(NamedTuple):
    number: int
    id: str
    score: float
    entries: Iterator[Entry]  # best first; more are read as they are asked for


class _Match(NamedTuple):
    entry: Entry
    terms: set[Term]


class _Inheritance(NamedTuple):
    """What a fork has from its source, and the source still has: it may be a shorter copy, or renamed."""

    own_seq: int
    last_time: int
    title_seq: int

    def holds(self, entry: Entry) -> bool:
        is_there = entry.seq == self.title_seq if entry.role == "title" else entry.time <= self.last_time
        return is_there and entry.seq < self.own_seq


class Confirmer:
    def __init__(self, database: Database, search: Search, candidates: Candidates) -> None:
        self._execute = database.connection.execute  # a search may run it for every chunk
        self._role = search.role
        self._candidates = candidates
        self._needles = needles(search.text)
        self._has_letters = any(needle.islower() for needle in self._needles)
        self._chunks_of: dict[int, list[int]] = {}
        self._lacking: dict[int, set[bytes]] = {}  # by chunk, those that it was seen not to hold

    def exact(self, candidate: Candidate, terms: Sequence[Term], lookups: Lookups) -> Conversation | None:
        entries = self._holding(candidate, terms[0], lookups[0])
        if not (first := next(entries, None)):
            return None
        score = candidate.score * ROLE_WEIGHTS[first.role]
        return Conversation(candidate.number, candidate.id, score, chain([first], entries))

    def loose(self, candidate: Candidate, terms: Sequence[Term], lookups: Lookups) -> Conversation | None:
        inherited = self._inheritance(candidate)
        matches = self._gathered(candidate, dict(zip(terms, lookups, strict=True)), is_fork=bool(inherited))
        if inherited and len(_terms_in(each for each in matches if inherited.holds(each.entry))) == len(
            terms
        ):
            matches = [each for each in matches if not inherited.holds(each.entry)]  # those find the source
        if len(_terms_in(matches)) < len(terms):
            return None
        best = max(len(match.terms) * ROLE_WEIGHTS[match.entry.role] for match in matches)
        return Conversation(candidate.number, candidate.id, candidate.score * best, _covering(matches))

    def ruled_out(self, terms: Sequence[Term]) -> set[int]:
        """The logs that were seen to lack one of the terms."""
        lacking, wanted = self._lacking.get, set[bytes]().union(*(term.needles for term in terms))
        return {
            number
            for number, ids in self._chunks_of.items()
            if wanted.intersection(*(lacking(chunk, ()) for chunk in ids))
        }

    def _gathered(self, candidate: Candidate, lookups: dict[Term, Lookup], *, is_fork: bool) -> list[_Match]:
        """A long log is read only until each term is found, unless it matters where they are."""
        terms, ids = list(lookups), self._chunk_ids(candidate)
        if len(ids) <= FEW_CHUNKS:
            return [match for chunk in ids for match in self._matches(candidate, chunk, terms)]
        promised = {chunk: {term for term in terms if self._leads_to(lookups[term], chunk)} for chunk in ids}
        matches, missing = [], set(terms)
        for chunk in sorted(ids, key=lambda chunk: -len(promised[chunk])):
            if self._possible(chunk, promised[chunk] & missing):
                matches += (found := self._matches(candidate, chunk, terms))
                missing -= set() if is_fork else _terms_in(found)
        return matches

    def _holding(self, candidate: Candidate, term: Term, lookup: Lookup) -> Iterator[Entry]:
        """Every message that has the term, or if none has, the title."""
        ids, inherited = self._chunk_ids(candidate), self._inheritance(candidate)
        likely = dict.fromkeys(chunk for chunk in ids if self._leads_to(lookup, chunk))
        others = (chunk for chunk in ids if chunk not in likely and self._leads_to(term.anywhere, chunk))
        title, has_message = None, False
        for chunk in chain(likely, others):
            for entry, _ in self._matches(candidate, chunk, [term]):
                if inherited and inherited.holds(entry):
                    continue
                if entry.role == "title":
                    title = entry
                else:
                    has_message = True
                    yield entry
        if title and not has_message:
            yield title

    def _matches(self, candidate: Candidate, chunk: int, terms: Sequence[Term]) -> list[_Match]:
        """What people said comes before what tools printed, and the later before the earlier."""
        since, until = self._candidates.since, self._candidates.until
        if not self._possible(chunk, terms):
            return []
        (packed,) = self._execute("SELECT packed FROM texts WHERE chunk = ?", [chunk]).fetchone()
        stored = chunks.codecs.decompress(packed)
        if chunk not in self._lacking:
            lower = lower_bytes(stored) if self._has_letters else stored
            self._lacking[chunk] = {needle for needle in self._needles if needle not in lower}
        matches = []
        for entry in chunks.decode(stored) if (terms := self._possible(chunk, terms)) else ():
            text = fold(entry.text)
            if (
                (found := {term for term in terms if term.pattern.search(text)})
                and since <= entry.time <= until
                and self._role in (None, entry.role)
                and (entry.role != "title" or entry.seq == candidate.title_seq)
            ):
                matches.append(_Match(entry, found))
        return sorted(matches, key=lambda match: (-ROLE_WEIGHTS[match.entry.role], -match.entry.seq))

    def _possible(self, chunk: int, terms: Iterable[Term]) -> list[Term]:
        return [term for term in terms if term.needles.isdisjoint(self._lacking.get(chunk, ()))]

    def _chunk_ids(self, candidate: Candidate) -> list[int]:
        """The latest first."""
        if candidate.number not in self._chunks_of:
            rows = self._execute(
                "SELECT id FROM chunks WHERE log = ? AND last_time >= ? AND first_time <= ? ORDER BY id DESC",
                (candidate.number, self._candidates.since, self._candidates.until),
            )
            self._chunks_of[candidate.number] = list(chain.from_iterable(rows))
        return self._chunks_of[candidate.number]

    def _leads_to(self, lookup: Lookup, chunk: int) -> bool:
        return not lookup or chunk in self._candidates.chunks(lookup)

    def _inheritance(self, candidate: Candidate) -> _Inheritance | None:
        """None unless it is a fork whose source is searched too."""
        if not candidate.own_seq:
            return None
        sources = self._execute(
            "SELECT source.number, source.last_time, source.title_seq FROM logs AS fork JOIN logs AS source"
            " ON source.id = fork.source AND source.id != fork.id"
            " AND source.created_at <= fork.created_at WHERE fork.number = ?",
            [candidate.number],
        )
        for number, last_time, title_seq in sources:
            if self._candidates.allowed is None or number in self._candidates.allowed:
                return _Inheritance(candidate.own_seq, last_time, title_seq)
        return None


def _terms_in(matches: Iterable[_Match]) -> set[Term]:
    return set().union(*(match.terms for match in matches))


def _covering(matches: list[_Match]) -> Iterator[Entry]:
    """The fewest entries that show the terms. A title is shown anyway, so a message is better."""
    missing = _terms_in(matches)
    for _ in range(MAX_LOOSE_HITS):
        if not missing:
            return
        best = max(matches, key=lambda match: (len(match.terms & missing), match.entry.role != "title"))
        missing -= best.terms
        yield best.entry
