"""What a long-running worker does of its own accord: on a producer's hint, or as time passes."""

import threading
import time

import structlog

from dsh_steward.producers.messages import Hint
from dsh_steward.worker.core.errors import describe
from dsh_steward.worker.dsh.paths import is_within
from dsh_steward.worker.jobs import doorbell, records
from dsh_steward.worker.operations import observe, retention, sweep
from dsh_steward.worker.operations.projects import manage, sync
from dsh_steward.worker.requests.archiving import Sweep
from dsh_steward.worker.requests.carrying import SyncProject
from dsh_steward.worker.requests.codec import Request
from dsh_steward.worker.state import last_seen
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction import recovery

CHORE_SECONDS = 1.0
SEARCH_SECONDS = 5.0
TIMER_SECONDS = 3600

_log = structlog.get_logger()


class Reactions:
    def __init__(self, steward: Steward) -> None:
        self._steward = steward
        self._observing = threading.Lock()
        self._has_changes = threading.Event()
        self._changed_projects: set[str] = set()
        self._projects: set[str] = set()

    def on_hint(self, hint: Hint) -> None:
        steward = self._steward
        with self._observing:
            observe.observe(steward, None if hint.everything else hint.folders, registry=hint.registry)
        self.sweep_if_owed()
        if roots := manage.roots(steward):
            places = {session.cwd or "" for session in steward.catalog.at(hint.folders)}
            touched = (
                root
                for root in roots
                if root in hint.projects or any(is_within(each, root) for each in places)
            )
            self._changed_projects.update(roots if hint.everything else touched)
        if hint.everything or hint.folders:
            self._has_changes.set()
        doorbell.ring(steward.home)

    def sweep_if_owed(self) -> None:
        """One at a time. A creation during it leaves one more owed, so none is missed."""
        steward, request = self._steward, Sweep.under(self._steward.settings)
        if steward.settings.auto_archive and last_seen.owes_sweep(steward.state):
            with steward.state.transaction():
                if last_seen.owes_sweep(steward.state) and self._submit_once(request, sweep.AUTOMATIC_CAUSE):
                    last_seen.hand_to_sweep(steward.state)
            doorbell.ring(steward.home)

    def do_chores(self, stop: threading.Event) -> None:
        next_timer = 0.0
        while not stop.wait(CHORE_SECONDS):
            try:
                recovery.recover(self._steward)
                self._sync_projects()
                if self._has_changes.is_set():
                    self._has_changes.clear()
                    observe.raise_alarms(self._steward)
                if time.monotonic() >= next_timer:
                    next_timer = time.monotonic() + TIMER_SECONDS
                    self._on_timer()
            except Exception as error:  # the next round tries again
                _log.error("chore.failed", error=describe(error))

    def keep_search_current(self, stop: threading.Event) -> None:
        """In a thread of its own, between jobs, and only once someone has searched."""
        seen = None
        while not stop.wait(SEARCH_SECONDS):
            try:
                version = self._steward.catalog.database.value("PRAGMA data_version")
                if (
                    version != seen
                    and self._steward.search.exists
                    and not records.unfinished(self._steward.home)
                ):
                    self._steward.search.catch_up()
                    seen = version
            except Exception as error:  # a search brings the index up to date by itself
                _log.error("search.index_failed", error=describe(error))

    def _sync_projects(self) -> None:
        roots = set(manage.roots(self._steward))
        self._changed_projects |= roots - self._projects
        self._projects = roots
        for root in list(self._changed_projects):
            self._changed_projects.discard(root)
            if root in roots and not self._submit_once(SyncProject(root), sync.AUTOMATIC_CAUSE):
                self._changed_projects.add(root)  # the sync under way may have passed the change already

    def _on_timer(self) -> None:
        records.prune(self._steward.home)
        with self._observing:
            observe.observe(self._steward)  # what is archived must be current before any of it is deleted
        for request in retention.due(self._steward):
            self._submit_once(request, "timer")

    def _submit_once(self, request: Request, cause: str) -> bool:
        home = self._steward.home
        with home.state.transaction():
            if records.has_unfinished(home, request, cause):
                return False
            records.submit(home, request, cause)
        doorbell.ring(home)
        return True
