"""What a search asks for, and what it gives."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec import Struct

from dsh_steward.worker.catalog.search.chunks import Entry, Role
from dsh_steward.worker.catalog.search.words import fold
from dsh_steward.worker.core.errors import UsageError

if TYPE_CHECKING:
    from dsh_steward.worker.catalog.search.terms import Term

MAX_QUERY_CHARACTERS = 1000
SNIPPET_BEFORE, SNIPPET_AFTER = 30, 70

Match = Literal["exact", "words", "typo"]


class Search(Struct, frozen=True):
    text: str
    exact: bool = False
    role: Role | None = None
    since: int | None = None  # epoch milliseconds
    until: int | None = None
    limit: int | None = 50
    ids_only: bool = False  # one hit for each conversation, and guesses only if nothing else is found

    def __post_init__(self) -> None:
        if not self.text.strip() or len(self.text) > MAX_QUERY_CHARACTERS or "\0" in self.text:
            raise UsageError(f"search needs from 1 to {MAX_QUERY_CHARACTERS} characters of text")


class Hit(Struct):
    id: str
    seq: int
    role: Role
    time: int
    snippet: str
    title: str | None
    match: Match
    marks: list[tuple[int, int]]  # where the matched text starts and ends in the snippet


class Found(NamedTuple):
    hits: list[Hit]  # best first, with those of one conversation together
    has_more: bool


def hit(session_id: str, entry: Entry, terms: "Sequence[Term]", match: Match) -> Hit:
    """Its snippet is around the first of the terms that the entry holds."""
    text, folded = entry.text, fold(entry.text)
    start, end = next(found.span() for term in terms if (found := term.pattern.search(folded)))
    start, end = max(start - SNIPPET_BEFORE, 0), end + SNIPPET_AFTER
    snippet = f"{'…' * (start > 0)}{' '.join(text[start:end].split())}{'…' * (end < len(text))}"
    folded, marks = fold(snippet), list[tuple[int, int]]()
    for start, end in sorted(found.span() for term in terms for found in term.pattern.finditer(folded)):
        if marks and start <= marks[-1][1]:
            marks[-1] = marks[-1][0], max(end, marks[-1][1])
        else:
            marks.append((start, end))
    return Hit(session_id, entry.seq, entry.role, entry.time, snippet, None, match, marks)
