"""The quarantine has a folder for each repair, `<time>-<job>`, laid out like `sessions/`."""

from datetime import datetime
from pathlib import Path

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.clock import iso, now_ms
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.transaction.attempt import Attempt


def new_shelf(attempt: Attempt) -> Path:
    return attempt.home.quarantine / f"{iso(now_ms()).replace(':', '')}-{attempt.job}"


def original(home: Home, job: str, folder: str) -> tuple[Path, int] | None:
    """What a job took from this place, and when it began."""
    for name in durable.listing(home.quarantine):
        time = name.removesuffix(f"-{job}")
        if time != name and durable.exists(path := home.quarantine / name / folder):
            return path, int(datetime.fromisoformat(time).timestamp() * 1000)
    return None
