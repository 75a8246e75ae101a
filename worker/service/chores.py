"""What a long-running worker does as time passes."""

import threading
import time
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import structlog

from dsh_steward.producers.messages import FILE_CHANGED, SESSION_CREATED, Hint
from dsh_steward.worker.core import machine, space
from dsh_steward.worker.core.errors import describe
from dsh_steward.worker.dsh import registry
from dsh_steward.worker.jobs import presence, queue
from dsh_steward.worker.jobs.connection import RedisConnection
from dsh_steward.worker.operations import observe, retention
from dsh_steward.worker.service.reactions import Reactions
from dsh_steward.worker.state import jobs, sweeps
from dsh_steward.worker.state.sweeps import Rules
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction import recovery

if TYPE_CHECKING:
    from dsh_steward.worker.operations.doctor.checkup import Checkup

ROUND_SECONDS = 1.0
SLOW_ROUND_SECONDS = 5.0
SHRINK_SECONDS = 10
PRUNE_SECONDS = 60
CHECKUP_SECONDS = 120
CHECKUP_PAUSE_SECONDS = 0.1
TIMED_RULES_SECONDS = 3600
ROOM_FOR_RESERVE_BYTES = 16 << 20

_log = structlog.get_logger()


class Chores:
    def __init__(self, steward: Steward, connection: RedisConnection, reactions: Reactions) -> None:
        self._steward = steward
        self._connection = connection
        self._reactions = reactions
        self._rules: Rules | None = None
        self._indexed_version: int | None = None

    def run_quick_ones(self, stop: threading.Event) -> None:
        steward = self._steward
        try:
            _repeat(
                stop,
                {
                    lambda: recovery.recover(steward): ROUND_SECONDS,
                    self.publish_rules: ROUND_SECONDS,
                    self._reactions.sweep_if_due: ROUND_SECONDS,
                    self._reactions.sync_changed_projects: ROUND_SECONDS,
                    self._note_following: ROUND_SECONDS,
                    self._raise_alarms: SLOW_ROUND_SECONDS,
                    self._look_after_space: SLOW_ROUND_SECONDS,
                    self._shrink: SHRINK_SECONDS,
                    lambda: queue.prune(steward): PRUNE_SECONDS,
                    self._apply_timed_rules: TIMED_RULES_SECONDS,
                },
            )
        finally:
            presence.mark(steward.home, "following", False)

    def run_slow_ones(self, stop: threading.Event) -> None:
        """None does anything that it would harm to cut short."""
        steward = self._steward
        _repeat(
            stop,
            {
                self._update_indexes: SLOW_ROUND_SECONDS,
                steward.catalog.verify: TIMED_RULES_SECONDS,
                steward.drop_caches: SHRINK_SECONDS,
            },
        )

    def check_logs(self, stop: threading.Event) -> None:
        """Reaches the doctor's verdict on each log, a few at a time and between jobs."""

        def check_all() -> None:
            while not stop.wait(CHECKUP_PAUSE_SECONDS) and (
                jobs.unfinished(self._steward.state) or self._checkup.advance()
            ):
                pass
            self._steward.drop_caches()

        _repeat(stop, {check_all: CHECKUP_SECONDS})

    @cached_property
    def _checkup(self) -> "Checkup":
        from dsh_steward.worker.operations.doctor.checkup import Checkup

        return Checkup(self._steward)

    def publish_rules(self) -> None:
        if (rules := Rules.of(self._steward.settings)) != self._rules:
            sweeps.set_rules(self._steward.state, rules)
            self._rules = rules

    def _note_following(self) -> None:
        home = self._steward.home
        is_following = (
            presence.holds(home, "seeing")
            and self._reactions.is_idle
            and not any(map(self._connection.depth, (SESSION_CREATED, FILE_CHANGED)))
        )
        presence.mark(home, "following", is_following)

    def _raise_alarms(self) -> None:
        if self._reactions.has_changes.is_set():
            self._reactions.has_changes.clear()
            observe.raise_alarms(self._steward)

    def _look_after_space(self) -> None:
        space.release_if_full(self._steward.home)
        space.keep_reserve(self._steward.home, leaving=ROOM_FOR_RESERVE_BYTES)

    def _shrink(self) -> None:
        """The registry of a large home takes tens of megabytes, and the next change outdates it anyway."""
        if not jobs.unfinished(self._steward.state):
            registry.forget_reading()
            machine.give_back_memory()

    def _apply_timed_rules(self) -> None:
        if retention.is_on(self._steward.settings):
            self._reactions.on_hint(
                Hint(everything=True)
            )  # what is archived must be current before any is deleted
            for request in retention.due(self._steward):
                queue.submit_unless_pending(self._steward, request, "timer")

    def _update_indexes(self) -> None:
        """Between jobs, and only once someone has searched."""
        steward = self._steward
        version = steward.catalog.database.value("PRAGMA data_version")
        if version != self._indexed_version and steward.search.exists and not jobs.unfinished(steward.state):
            steward.search.catch_up()
            self._indexed_version = version


def _repeat(stop: threading.Event, seconds_apart: dict[Callable[[], object], float]) -> None:
    due_at = dict.fromkeys(seconds_apart, 0.0)
    problems: dict[object, str] = {}
    while not stop.wait(min(seconds_apart.values())):
        for chore, seconds in seconds_apart.items():
            if time.monotonic() >= due_at[chore]:
                due_at[chore] = time.monotonic() + seconds
                try:
                    chore()
                    problems.pop(chore, None)
                except Exception as error:  # its next round tries again
                    if problems.get(chore) != describe(error):
                        _log.error("chore.failed", error=describe(error))
                    problems[chore] = describe(error)
