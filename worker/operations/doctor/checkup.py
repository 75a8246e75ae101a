"""Reaches verdicts in the background, so that `list` and the panel show them without a run of the doctor."""

import os
from collections.abc import Collection
from contextlib import suppress

from dsh_steward.worker.catalog.scan import stamp_of
from dsh_steward.worker.catalog.verdicts import Verdicts
from dsh_steward.worker.core.clock import now_ms
from dsh_steward.worker.operations.doctor import logs
from dsh_steward.worker.operations.doctor.diagnosis import Diagnosis
from dsh_steward.worker.operations.doctor.findings import first_damage
from dsh_steward.worker.steward import Steward

BATCH_LOGS = 50
BATCH_BYTES = 2 << 20
# For each MiB of a log, which would otherwise be read again after every turn.
QUIET_MS = 60_000


class Checkup:
    """Works through the catalog's sessions that have no verdict, the most recently active first."""

    def __init__(self, steward: Steward) -> None:
        self._steward = steward
        self._verdicts = Verdicts(steward.home)
        self._waiting: list[str] = []  # the next comes last

    def advance(self, quiet_ms: int = QUIET_MS) -> bool:
        """Judges a few logs. Returns whether more are waiting; if not, the next call looks for more."""
        self._waiting = self._waiting or self._without_verdict()
        files: dict[str, os.stat_result] = {}
        while self._waiting and len(files) < BATCH_LOGS and _bytes_of(files.values()) < BATCH_BYTES:
            file = self._waiting.pop()
            with suppress(OSError):  # the catalog reports such a session
                stat = os.stat(file)
                if abs(now_ms() - stat.st_mtime_ns // 10**6) >= quiet_ms * max(1, stat.st_size >> 20):
                    files[file] = stat
        if files:
            diagnosis = Diagnosis(self._steward, self._steward.catalog.log_names())
            self._verdicts.set_problems(
                (file, stamp_of(files[file]), first_damage(diagnosis.causes(examined)))
                for file, examined in logs.examine_all(self._verdicts, files).items()
            )
        return bool(self._waiting)

    def _without_verdict(self) -> list[str]:
        judged, root = self._verdicts.stamps(), self._steward.home.sessions
        sessions = sorted(self._steward.catalog.sessions(), key=lambda each: each.last_active or 0)
        stamps = {f"{root}/{each.folder}/{each.log}": each.stamp for each in sessions if each.log}
        folders = {f"{root}/{each.folder}" for each in sessions}
        self._verdicts.forget(
            file for file in judged if file.startswith(f"{root}/") and os.path.dirname(file) not in folders
        )
        return [file for file, stamp in stamps.items() if judged.get(file) != stamp]


def _bytes_of(files: Collection[os.stat_result]) -> int:
    return sum(stat.st_size for stat in files)
