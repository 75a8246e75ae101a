"""The sweep's rule, as a pure function."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from dsh_steward.worker.core.clock import DAY_MS


class Limits(NamedTuple):
    max_sessions: int | None  # None applies the idle rule alone
    max_age_days: float
    idle_days: float | None


class Seat(NamedTuple):
    """A session that counts towards its group's limit."""

    active_at: int
    id: str
    group: str | None  # None for the ungrouped


def plan(
    seats: Iterable[Seat],
    limits_for: Callable[[str | None], Limits | None],
    must_stay: Callable[[str], bool],
    now: int,
) -> Mapping[str, str]:
    """The reason for each session to archive. `must_stay` is asked only of those that would go."""
    groups: defaultdict[str | None, list[Seat]] = defaultdict(list)
    for seat in seats:
        groups[seat.group].append(seat)
    reasons = {}
    for group, members in groups.items():
        limits = limits_for(group)
        if limits is None:
            continue
        excess = 0 if limits.max_sessions is None else len(members) - limits.max_sessions
        for seat in sorted(members):  # the expired are the oldest, so they come first
            age_days = (now - seat.active_at) / DAY_MS
            if excess > 0:
                reason = "expired" if age_days > limits.max_age_days else "over-limit"
            elif limits.idle_days is not None and age_days > limits.idle_days:
                reason = "idle"
            else:
                break
            if not must_stay(seat.id):
                reasons[seat.id] = reason
                excess -= 1
    return reasons
