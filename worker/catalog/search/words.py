"""How text is cut into words. The index and a query must agree on it."""

import re

LETTER = "[0-9a-z\xc0-\u167f\u1681-\u1fff]"  # of a word, in folded text

# Chinese and Japanese have no spaces, so each of their characters is a word. So is a symbol or an emoji.
_SIGN = "[^\0-\x7f\xc0-\u167f\u1681-\u1fff]"
_RUN = re.compile(f"({_SIGN}{_SIGN}*)")  # `re` scans for a leading class twice as fast as for a repeat
_FOLDED_TO_ASCII = ("İ".encode(), "\N{KELVIN SIGN}".encode())
# What FTS5's ascii tokenizer does to a byte.
_TOKENIZED = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256)).lower()


def fold(text: str) -> str:
    """Lower case, with each character in its place, and whatever stands beside it."""
    return text.lower() if text.isascii() else text.replace("İ", "i").lower().replace("ς", "σ")


def needles(text: str) -> set[bytes]:
    """What the UTF-8 of any text that holds this one must hold, after `lower_bytes`."""
    plain = "".join(letter if letter.isascii() or letter == letter.upper() else " " for letter in fold(text))
    return {piece.encode() for piece in plain.split()}


def lower_bytes(text: bytes) -> bytes:
    """Many times quicker than `fold`, with which it agrees on all that gives an ASCII letter."""
    for letter in _FOLDED_TO_ASCII:
        if letter[0] in text:
            text = text.replace(letter, fold(letter.decode()).encode())
    return text.lower()


def spaced(text: str) -> str:
    """For FTS5's ascii tokenizer, which takes every other character for a letter and keeps its case."""
    if text.isascii():
        return text
    pieces = _RUN.split(fold(text))
    pieces[1::2] = map(" ".join, map("".join, map(str.split, pieces[1::2])))
    return " ".join(pieces)


def words_of(text: str) -> list[str]:
    """The words that the index has for this text."""
    return tokens(spaced(text))


def tokens(spaced_text: str) -> list[str]:
    return spaced_text.encode().translate(_TOKENIZED).decode().split()
