"""Runs one search: the text as typed, then its words anywhere in a conversation, then guesses."""

from collections import deque
from collections.abc import Collection, Iterator
from itertools import islice

from dsh_steward.worker.catalog.search import terms
from dsh_steward.worker.catalog.search.candidates import Candidates
from dsh_steward.worker.catalog.search.chunks import Entry
from dsh_steward.worker.catalog.search.confirming import Confirmer, Conversation
from dsh_steward.worker.catalog.search.hits import Found, Hit, Match, Search, hit
from dsh_steward.worker.catalog.search.terms import Lookup, Term
from dsh_steward.worker.catalog.search.vocabulary import Vocabulary
from dsh_steward.worker.core.database import Database

# One or two words may be a typo that someone else made too, so guesses fill the results up to this many.
FEW_CONVERSATIONS = 5
COMPARED_CONVERSATIONS = 17  # so many at a time are read, and put in order by what they hold
UNLIMITED = 2**31


class Finder:
    def __init__(self, database: Database, search: Search, among: Collection[str] | None) -> None:
        self._search = search
        self._vocabulary = Vocabulary(database)
        self._candidates = Candidates(database, search, among)
        self._confirmer = Confirmer(database, search, self._candidates)
        self._limit = min(search.limit or UNLIMITED, UNLIMITED)
        self._hits: list[Hit] = []
        self._has_more = False
        self._found: set[int] = set()

    def find(self) -> Found:
        typed = Term(self._search.text, self._vocabulary)
        self._add_exact(typed)
        if not self._search.exact and not self._has_more:
            self._add_loose(typed.text)
        return Found(self._hits, self._has_more)

    def _add_exact(self, typed: Term) -> None:
        conversations = self._best([typed], is_exact=True)
        taken: dict[str, list[Hit]] = {}
        offered = _in_turns(conversations, once=self._search.ids_only)
        for session_id, entry in islice(offered, self._limit):
            taken.setdefault(session_id, []).append(hit(session_id, entry, [typed], "exact"))
        self._has_more = next(offered, None) is not None
        self._hits = [each for hits in taken.values() for each in hits]

    def _add_loose(self, text: str) -> None:
        words = terms.separate_words(text)
        if words != [text]:
            self._add("words", self._terms(words))
        may_be_chance = len(words) <= 2 and all(map(str.isalnum, words)) and not self._search.ids_only
        if len(self._found) < (FEW_CONVERSATIONS if may_be_chance else 1):
            self._add_respelt(words)
        if not self._found and (pieces := terms.pieces(words, self._is_known)) != words:
            self._add("words", self._terms(pieces))
            if not self._found:
                self._add_respelt(pieces)

    def _add_respelt(self, words: list[str]) -> None:
        """If some word is in no conversation, the typo is there."""
        suspects = [word for word in words if not self._is_known(word)] or words
        respellings = {word: terms.respellings(word, self._vocabulary) for word in suspects}
        if any(respellings.values()):
            respelt = [Term(word, self._vocabulary, respellings.get(word, ())) for word in words]
            self._add("typo", respelt, FEW_CONVERSATIONS - len(self._found) if self._found else None)

    def _add(self, match: Match, wanted: list[Term], most: int | None = None) -> None:
        for conversation in islice(self._best(wanted), most):
            for entry in islice(conversation.entries, 1 if self._search.ids_only else None):
                if len(self._hits) == self._limit:
                    self._has_more = True
                    return
                self._hits.append(hit(conversation.id, entry, wanted, match))

    def _best(self, wanted: list[Term], *, is_exact: bool = False) -> Iterator[Conversation]:
        """New conversations that have all the terms. Those that have them as whole words come first."""
        confirm = self._confirmer.exact if is_exact else self._confirmer.loose
        for lookups in self._lookups(wanted):
            candidates = self._candidates.ranked(lookups, self._found | self._confirmer.ruled_out(wanted))
            confirmed = filter(None, (confirm(candidate, wanted, lookups) for candidate in candidates))
            while some := list(islice(confirmed, COMPARED_CONVERSATIONS)):
                self._found.update(conversation.number for conversation in some)
                yield from sorted(some, key=lambda conversation: -conversation.score)

    def _lookups(self, wanted: list[Term]) -> Iterator[list[Lookup]]:
        telling = self._candidates.telling(wanted)
        yield (whole := [term.whole if term in telling else () for term in wanted])
        if (anywhere := [term.anywhere if term in telling else () for term in wanted]) != whole:
            yield anywhere

    def _is_known(self, word: str) -> bool:
        return self._candidates.exists(Term(word, self._vocabulary))

    def _terms(self, words: list[str]) -> list[Term]:
        return [Term(word, self._vocabulary) for word in words]


def _in_turns(conversations: Iterator[Conversation], *, once: bool) -> Iterator[tuple[str, Entry]]:
    """An entry of each, then a second, so that one with many matches does not crowd out the others."""
    waiting: deque[Conversation] = deque()
    while conversation := next(conversations, None) or (waiting and waiting.popleft()):
        if entry := next(conversation.entries, None):
            yield conversation.id, entry
            if not once:
                waiting.append(conversation)
