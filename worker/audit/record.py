"""The audit record. docs/audit.md is its public description."""

from typing import Literal

from msgspec import Struct

VERSION = 1

Outcome = Literal["done", "refused", "failed", "cancelled", "expired", "observed"]


class Event(Struct, frozen=True):
    """What happened. Scalars only, and never message text, a title or a credential."""

    event: str
    session_id: str | None
    job: str | None
    cause: str
    outcome: Outcome
    reason: str | None = None
    before: str | None = None
    after: str | None = None


class Record(Event, frozen=True, kw_only=True):
    """An event as the file and the stream hold it."""

    version: int
    seq: int
    id: str
    time: str
    home: str
