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
        lookup_of, inherited = dict(zip(terms, lookups, strict=True)), self._inherited_until(candidate)
        matches: list[_Match] = []
        missing = set(terms)
        ids = self._chunk_ids(candidate)
        if is_long := len(ids) > FEW_CHUNKS:
            ids = sorted(ids, key=lambda chunk: -sum(self._leads_to(lookup, chunk) for lookup in lookups))
        for chunk in ids:
            useful = self._possible(chunk, terms if inherited or not is_long else missing)
            if useful and (not is_long or any(self._leads_to(lookup_of[term], chunk) for term in useful)):
                matches += (found := self._matches(candidate, chunk, terms))
                missing -= _terms_in(found)
        if missing:
            return None
        own = [match for match in matches if not _is_inherited(match.entry, candidate, inherited)]
        theirs = (match for match in matches if _is_inherited(match.entry, candidate, inherited))
        if len(_terms_in(theirs)) == len(terms):  # the source is found by those
            matches = own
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

    def _holding(self, candidate: Candidate, term: Term, lookup: Lookup) -> Iterator[Entry]:
        """Every message that has the term, or if none has, the title."""
        ids, inherited = self._chunk_ids(candidate), self._inherited_until(candidate)
        likely = dict.fromkeys(chunk for chunk in ids if self._leads_to(lookup, chunk))
        others = (chunk for chunk in ids if chunk not in likely and self._leads_to(term.anywhere, chunk))
        title, has_message = None, False
        for chunk in chain(likely, others):
            for entry, _ in self._matches(candidate, chunk, [term]):
                if _is_inherited(entry, candidate, inherited):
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
        stored = chunks.codecs.decompress(
            self._execute("SELECT packed FROM texts WHERE chunk = ?", [chunk]).fetchone()[0]
        )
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

    def _inherited_until(self, candidate: Candidate) -> int:
        """The time up to which a fork's source is searched too, and so stands for what it handed down."""
        if not candidate.own_seq:
            return 0
        sources = self._execute(
            "SELECT source.number, source.last_time FROM logs AS fork JOIN logs AS source"
            " ON source.id = fork.source AND source.id != fork.id"
            " AND source.created_at <= fork.created_at WHERE fork.number = ?",
            [candidate.number],
        )
        allowed = self._candidates.allowed
        return next((time for number, time in sources if allowed is None or number in allowed), 0)


def _is_inherited(entry: Entry, candidate: Candidate, until: int) -> bool:
    """A title is not, since the source may have another by now."""
    return entry.seq < candidate.own_seq and entry.time <= until and entry.role != "title"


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
