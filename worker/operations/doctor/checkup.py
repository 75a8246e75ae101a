"""Reaches verdicts in the background, so that `list` and the panel show them without a run of the doctor."""

import os
import sys
from collections.abc import Collection
from contextlib import suppress

from dsh_steward.worker.catalog.scan import stamp_of
from dsh_steward.worker.catalog.verdicts import Verdicts
from dsh_steward.worker.core.clock import now_ms
from dsh_steward.worker.operations.doctor import logs
from dsh_steward.worker.operations.doctor.diagnosis import Diagnosis
from dsh_steward.worker.operations.doctor.findings import first_damage
from dsh_steward.worker.steward import Steward

PAGE_ROWS = 2000
BATCH_LOGS = 50
BATCH_BYTES = 2 << 20
# For each MiB of a log, which would otherwise be read again after every turn.
QUIET_MS = 60_000

_STATE = "SELECT count(*), sum(stamp % 1000000007) FROM sessions"
_PAGE = """
    SELECT rowid, folder || '/' || log, stamp FROM sessions
    WHERE rowid < ? AND log > '' ORDER BY rowid DESC LIMIT ?
"""


class Checkup:
    """Goes through the catalog a page at a time, the latest changes first, and judges what has no verdict."""

    def __init__(self, steward: Steward) -> None:
        self._steward = steward
        self._verdicts = Verdicts(steward.home)
        self._waiting: list[str] = []
        self._next_page: int | None = None  # the catalog's rows below this one; None between rounds
        self._judged_state: object = None  # the catalog, as a round found it that left nothing out

    def advance(self, quiet_ms: int = QUIET_MS) -> bool:
        """Does a little of a round. Returns whether there is more; if not, the next call begins another."""
        if self._next_page is None and not self._waiting:
            state = self._steward.catalog.database.rows(_STATE)
            if state == self._judged_state:
                return False
            self._judged_state, self._next_page = state, sys.maxsize
        try:
            self._waiting = self._waiting or self._without_verdict()
            self._judge(self._take_batch(quiet_ms))
        except BaseException:
            self._judged_state = None
            raise
        return bool(self._waiting) or self._next_page is not None

    def _without_verdict(self) -> list[str]:
        rows = self._steward.catalog.database.rows(_PAGE, self._next_page, PAGE_ROWS)
        self._next_page = rows[-1][0] if len(rows) == PAGE_ROWS else None
        stamps = {f"{self._steward.home.sessions}/{file}": stamp for _, file, stamp in reversed(rows)}
        judged = self._verdicts.recall(stamps)
        return [file for file in stamps if file not in judged]

    def _take_batch(self, quiet_ms: int) -> dict[str, os.stat_result]:
        files: dict[str, os.stat_result] = {}
        while self._waiting and len(files) < BATCH_LOGS and _bytes_of(files.values()) < BATCH_BYTES:
            file = self._waiting.pop()
            with suppress(OSError):  # the catalog reports such a session
                stat = os.stat(file)
                if abs(now_ms() - stat.st_mtime_ns // 10**6) >= quiet_ms * max(1, stat.st_size >> 20):
                    files[file] = stat
                else:
                    self._judged_state = None
        return files

    def _judge(self, files: dict[str, os.stat_result]) -> None:
        if files:
            diagnosis = Diagnosis(self._steward, self._steward.catalog.log_names())
            self._verdicts.set_problems(
                (file, stamp_of(files[file]), first_damage(diagnosis.causes(examined)))
                for file, examined in logs.examine_all(self._verdicts, files).items()
            )


def _bytes_of(files: Collection[os.stat_result]) -> int:
    return sum(stat.st_size for stat in files)
