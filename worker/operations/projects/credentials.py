"""Looks for likely credentials, with the detectors of detect-secrets that know a key's shape.

Its entropy and keyword detectors are left out: they fire on every id and hash in a transcript.
Nothing is verified over the network.
"""

import hashlib
import re
from collections import deque
from collections.abc import Iterable
from functools import cache
from typing import Any

from dsh_steward.worker.dsh.events import Event

_DETECTORS = (
    "AWSKeyDetector",
    "AzureStorageKeyDetector",
    "BasicAuthDetector",
    "DiscordBotTokenDetector",
    "GitHubTokenDetector",
    "GitLabTokenDetector",
    "JwtTokenDetector",
    "NpmDetector",
    "OpenAIDetector",
    "PrivateKeyDetector",
    "PypiTokenDetector",
    "SendGridDetector",
    "SlackDetector",
    "StripeDetector",
    "TelegramBotTokenDetector",
    "TwilioKeyDetector",
)
# detect-secrets has no detector for the key that a dsh user is likeliest to paste.
_MODEL_KEY = re.compile(r"\bsk-(?:[0-9a-f]{32}\b|(?:ant|proj|or)-[\w-]{32})")
_JSON_ESCAPE = re.compile(r"\\+([nrt\"])")
# Some patterns take quadratic time on one endless line, so text is read in overlapping windows.
WINDOW_CHARACTERS = 4000
OVERLAP_CHARACTERS = 1000

# Most of a short session is dsh's system prompt and tool list, the same in each.
_clean: deque[bytes] = deque(maxlen=64)


def first_credential(rows: Iterable[Event]) -> tuple[int, str] | None:
    """The seq and the kind of the first one. Never the secret itself."""
    for event in rows:
        data = bytes(event.data)
        digest = hashlib.blake2b(data, digest_size=16).digest()
        if digest in _clean:
            continue
        text = data.decode(errors="replace")
        text = _JSON_ESCAPE.sub(lambda found: '"' if found[1] == '"' else "\n", text)
        if _MODEL_KEY.search(text):
            return max(event.seq, event.seq0), "model API key"
        pieces = [
            text[at : at + WINDOW_CHARACTERS + OVERLAP_CHARACTERS]
            for at in range(0, len(text), WINDOW_CHARACTERS)
        ]
        for detector in _detectors():
            if any(any(detector.analyze_string(piece)) for piece in pieces):
                return max(event.seq, event.seq0), detector.secret_type
        if len(data) > WINDOW_CHARACTERS:
            _clean.append(digest)
    return None


@cache
def _detectors() -> list[Any]:
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class

    known: dict[str, Any] = get_mapping_from_secret_type_to_class()
    return [detector() for detector in known.values() if detector.__name__ in _DETECTORS]
