"""What a long-running worker does on a producer's hint."""

import threading

from dsh_steward.producers.messages import Hint
from dsh_steward.worker.dsh.paths import is_within
from dsh_steward.worker.jobs import doorbell, queue
from dsh_steward.worker.operations import observe, sweep
from dsh_steward.worker.operations.projects import sync
from dsh_steward.worker.requests.archiving import Sweep
from dsh_steward.worker.requests.carrying import SyncProject
from dsh_steward.worker.state import jobs, last_seen, projects
from dsh_steward.worker.steward import Steward


class Reactions:
    def __init__(self, steward: Steward) -> None:
        self._steward = steward
        self._observing = threading.Lock()
        self._asking = threading.Lock()
        self._archived: frozenset[str] | None = None
        self._changed_projects: set[str] = set()
        self._projects: set[str] = set()
        self.has_changes = threading.Event()

    @property
    def is_idle(self) -> bool:
        return not self._observing.locked()

    def on_hint(self, hint: Hint) -> None:
        steward = self._steward
        with self._observing:
            observe.sessions(steward, None if hint.everything else hint.folders)
            self.sweep_if_due()
            if hint.everything or hint.registry:
                self._archived = observe.archive_marks(steward, None if hint.everything else self._archived)
        if roots := projects.roots(steward.state):
            self._changed_projects.update(
                roots if hint.everything or hint.registry else self._touched(roots, hint)
            )
        if hint.everything or hint.folders:
            self.has_changes.set()
        if hint.everything:
            steward.drop_caches()
        doorbell.ring(steward.home)

    def sweep_if_due(self) -> None:
        """One at a time. What is created during it stays new, and gets the next."""
        steward, state = self._steward, self._steward.state
        with self._asking:
            if not (created := last_seen.new_ids(state)):
                return
            if steward.settings.auto_archive:
                request = Sweep.under(steward.settings, created=created)
                if jobs.has_unfinished(state, request.kind, sweep.AUTOMATIC_CAUSE, None):
                    return
                queue.submit(steward, request, sweep.AUTOMATIC_CAUSE)
            with state.transaction(durable=False):
                last_seen.set_new(state, created, False)

    def sync_changed_projects(self) -> None:
        roots = set(projects.roots(self._steward.state))
        self._changed_projects |= roots - self._projects
        self._projects = roots
        for root in list(self._changed_projects):
            self._changed_projects.discard(root)
            if root in roots and not queue.submit_unless_pending(
                self._steward, SyncProject(root), sync.AUTOMATIC_CAUSE
            ):
                self._changed_projects.add(root)  # the sync under way may have passed the change already

    def _touched(self, roots: list[str], hint: Hint) -> list[str]:
        """A turn is exported when it has ended, so its streaming asks for nothing."""
        details = self._steward.catalog.details(hint.folders).values()
        places = {each.header.cwd or "" for each in details if each.header and not each.summary.in_turn}
        return [
            root for root in roots if root in hint.projects or any(is_within(each, root) for each in places)
        ]
