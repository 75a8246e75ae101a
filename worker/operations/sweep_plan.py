"""The sweep's rule, as a pure function."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from dsh_steward.worker.core.clock import DAY_MS


class Limits(NamedTuple):
    max_sessions: int | None  # None applies the idle rule alone
    max_age_days: float
    idle_days: float | None


class Member(NamedTuple):
    """A session that counts towards its group's limit."""

    active_at: int
    id: str


def plan(
    members: Iterable[Member],
    limits: Limits,
    must_stay: Callable[[str], bool],
    now: int,
    free_places: int = 0,
) -> dict[str, str]:
    """The reason for each member to archive. `must_stay` is asked only of those that would go."""
    oldest_first, reasons = sorted(members), {}
    excess = 0 if limits.max_sessions is None else len(oldest_first) + free_places - limits.max_sessions
    for member in oldest_first:
        age_days = (now - member.active_at) / DAY_MS
        if excess > 0:
            reason = "expired" if age_days > limits.max_age_days else "over-limit"
        elif limits.idle_days is not None and age_days > limits.idle_days:
            reason = "idle"
        else:
            break
        if not must_stay(member.id):
            reasons[member.id] = reason
            excess -= 1
    return reasons
