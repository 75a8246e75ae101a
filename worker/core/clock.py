"""Time as dsh stores it: epoch milliseconds."""

import time
from datetime import UTC, datetime

SECOND_MS = 1000
HOUR_MS = 3600 * SECOND_MS
DAY_MS = 24 * HOUR_MS
LATEST_MS = 253_370_764_800_000  # the year 9999, past which no calendar library formats a time


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def iso(epoch_ms: int) -> str:
    """The form of JavaScript's `toISOString`, which also sorts as text."""
    moment = datetime.fromtimestamp(epoch_ms / SECOND_MS, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
