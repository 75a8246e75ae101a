"""Turns what was typed into terms: patterns for the text, each with the lookups that lead to it."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import islice

from dsh_steward.worker.catalog.search.vocabulary import Vocabulary
from dsh_steward.worker.catalog.search.words import LETTER, fold, needles, words_of

MAX_TERMS = 16
MAX_PHRASE_WORDS = 16
LONG_PHRASE_WORDS = 3  # so many narrow a search well enough without their neighbours
SHORTEST_PREFIX = 3  # a shorter one starts a large part of the index
# Past this many alternatives, a part of a word is so common that reading the texts finds it sooner.
MAX_ALTERNATIVES = 200
MAX_RESPELLINGS = 40
TYPO_LENGTHS = range(4, 60)
SHORTEST_PIECE = 2

# FTS5 queries, any of which may lead to a chunk. With none, every chunk must be read.
Lookup = tuple[str, ...]

_OPENING, _CLOSING = "\"'`*([“‘（「", "\"'`*()].,;:!?”’）」，。；：！？"
_letter = re.compile(LETTER).match
# Compiled when first used, which takes milliseconds for such wide classes.
_LETTERS = f"{LETTER}+"
_PIECES = f"(?:{LETTER}|_)+|[^\\W\0-\u1fff]+"  # an identifier, or a run of Chinese


class Term:
    """Text to be found whatever its case, with any white space for its own. A respelling counts too."""

    def __init__(self, text: str, vocabulary: Vocabulary, respellings: Sequence[str] = ()) -> None:
        self.text = fold(text)
        self._vocabulary = vocabulary
        self._words = words_of(self.text)
        self._respelt = [_phrase(words_of(each)) for each in respellings]
        as_typed = r"\s++".join(map(re.escape, self.text.split()))
        as_typed = r"\s" * text[0].isspace() + as_typed + r"\s" * text[-1].isspace()
        respelt = rf"|(?<![0-9a-z])(?:{'|'.join(map(re.escape, respellings))})(?![0-9a-z])"
        self._source = as_typed + respelt * bool(respellings)
        self.needles = set[bytes]() if respellings else needles(text)

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """For folded text."""
        return re.compile(self._source)

    @cached_property
    def whole(self) -> Lookup:
        """Leads to the chunks that have it as whole words."""
        return (_phrase(self._words), *self._respelt) if self._words else ()

    @cached_property
    def anywhere(self) -> Lookup:
        """Leads to every chunk that has it, also inside longer words."""
        words = self._words[:MAX_PHRASE_WORDS]
        open_left = bool(_letter(self.text[0]))
        open_right = bool(_letter(self.text[-1])) and words == self._words
        if not (open_left or open_right):
            return self.whole
        is_long = len(words) >= LONG_PHRASE_WORDS + 2
        if open_right and (is_long or len(words[-1]) < min(len(words), SHORTEST_PREFIX)):
            words, open_right = words[:-1], False
        overlong = _few(self._vocabulary.overlong_starts())
        star = "*" * open_right
        phrases = self._ending_a_word(words, star) if open_left else [_phrase(words) + star]
        if phrases is None or overlong is None:
            return ()
        return (*phrases, *(f'"{start}"*' for start in overlong), *self._respelt) or self.whole

    def _ending_a_word(self, words: list[str], star: str) -> list[str] | None:
        """The first word may be the end of a longer one, and with a `star` the last may be the start."""
        holding, (first, *rest) = self._vocabulary.holding, words
        if len(rest) >= LONG_PHRASE_WORDS:
            return [_phrase(rest) + star]
        if (starts := _few(holding(first if star and not rest else f"{first}\n"))) is None:
            return [_phrase(rest) + star] if rest else None
        if not (rest and star):
            return [_phrase([start, *rest]) for start in starts]
        # FTS5 gathers a prefix's words anew for each phrase, so only the likeliest phrase gets one.
        others = [start for start in starts if start != first]
        phrases = [_phrase(words) + star, *(_phrase([start, *rest]) for start in others)]
        ends = _few(end for end in holding(f"\n{rest[-1]}") if end != rest[-1])
        if others and ends != []:  # both ends may lie inside longer words
            right = " OR ".join(_phrase([*rest[:-1], end]) for end in ends) if ends else _phrase(rest) + star
            phrases.append(f"(({' OR '.join(_phrase([start]) for start in others)}) AND ({right}))")
        return phrases


def separate_words(text: str) -> list[str]:
    """Without a sentence's punctuation around them. Of very many, the longest."""
    words = (word.lstrip(_OPENING).rstrip(_CLOSING) or word for word in fold(text).split())
    return sorted(dict.fromkeys(words), key=len, reverse=True)[:MAX_TERMS]


def respellings(typed: str, vocabulary: Vocabulary) -> list[str]:
    """What it may be a typo for. A number is not respelt, since its neighbours are other things."""
    found = [
        typed[: word.start()] + near + typed[word.end() :]
        for word in re.finditer(_LETTERS, typed)
        if len(typed) in TYPO_LENGTHS and len(word[0]) > 2
        for near in vocabulary.near(word[0])
        if _digits(word[0]) in ([], _digits(near))
    ]
    return found[:MAX_RESPELLINGS]


def pieces(words: list[str], is_known: Callable[[str], bool]) -> list[str]:
    """Cut at punctuation too, and Chinese into the longest runs that are found anywhere."""
    cut = [piece for word in words for piece in re.findall(_PIECES, word) or [word]]
    if max(map(len, cut)) < SHORTEST_PIECE:  # single letters are in every conversation
        return words
    found: list[str] = []
    for piece in cut[:MAX_TERMS]:
        found += _known_runs(piece, is_known) if piece.isalpha() and not _letter(piece) else [piece]
    return list(dict.fromkeys(found))[:MAX_TERMS]


def _known_runs(text: str, is_known: Callable[[str], bool]) -> list[str]:
    """One character may be left over, as a typo. With more, the text stays whole."""
    runs, start = [], 0
    while start < len(text):
        end = start + SHORTEST_PIECE
        while end <= len(text) and end - start <= MAX_PHRASE_WORDS and is_known(text[start:end]):
            end += 1
        if end - 1 - start >= SHORTEST_PIECE:
            runs.append(text[start : end - 1])
        start = end - 1
    left_over = len(text) - sum(map(len, runs))
    return runs if left_over <= (len(text) in TYPO_LENGTHS) else [text]


def _digits(word: str) -> list[str]:
    return list(filter(str.isdigit, word))


def _few(words: Iterable[str]) -> list[str] | None:
    found: set[str] = set()
    for word in words:
        found.add(word)
        if len(found) > MAX_ALTERNATIVES:
            return None
    return sorted(found)


def _phrase(words: Iterable[str]) -> str:
    """Words hold no quote, so nothing that a user types is FTS5's syntax."""
    return f'"{" ".join(islice(words, MAX_PHRASE_WORDS))}"'
