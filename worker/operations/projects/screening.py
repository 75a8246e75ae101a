"""Keeps likely credentials out of a repository. A refusal names the place and the kind, never the secret."""

import hashlib
from collections.abc import Iterable

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import credentials, events

LONG_LINE_BYTES = 4000


class Screen:
    def __init__(self) -> None:
        # Most of a short session is dsh's system prompt and tool list, the same in each.
        self._clean: set[bytes] = set()

    def check_lines(self, blocks: Iterable[bytes], session_id: str) -> None:
        for block in blocks:
            lines = [(line, _long_data(line)) for line in block.splitlines(keepends=True)]
            text = b"".join(line for line, key in lines if key not in self._clean)
            if found := min(credentials.find(text), default=None):
                line = text[text.rfind(b"\n", 0, found.start) + 1 : text.index(b"\n", found.start) + 1]
                (event,) = events.decode([line])
                raise _held(f"seq {max(event.seq, event.seq0)}", found.kind, session_id)
            self._clean.update(key for _, key in lines if key)

    def check_file(self, pieces: Iterable[bytes], session_id: str) -> None:
        text = b""
        for piece in pieces:
            text = text[-credentials.MAX_LENGTH :] + piece
            if found := next(credentials.find(text), None):
                raise _held("an attached file", found.kind, session_id)


def _long_data(line: bytes) -> bytes | None:
    """A digest of what follows the event's seq and time."""
    return hashlib.sha256(line[line.find(b'"data":') + 1 :]).digest() if len(line) > LONG_LINE_BYTES else None


def _held(place: str, kind: str, session_id: str) -> Refusal:
    return Refusal(
        f"held back: {place} seems to hold a credential ({kind}); "
        f"`project sync --allow-secrets {session_id}` exports it anyway"
    )
