"""Applies the archive marks that come with a mirror's additions."""

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.host.change import Change
from dsh_steward.worker.operations.bundles.manifest import Conversation
from dsh_steward.worker.state.projects import Pairing
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import commit_now
from dsh_steward.worker.transaction.journal import Unit

REASON = "as in the project's mirror"


class ArchiveMarks:
    """The later mark wins. A prompt since then, or a pin, keeps a conversation out of the archive."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt = attempt
        self._registry = attempt.registry()
        self._wanted: dict[str, bool] = {}  # whether it is to be archived, by id

    def is_archived(self, session: Session) -> bool:
        return self._wanted.get(session.id, session.id in self._registry.archived)

    def take(self, pairing: Pairing, ours: Session, newest: Conversation, *, is_new: bool) -> None:
        """A new conversation has arrived with its mark. Raises MustWait if dsh cannot be told."""
        if not is_new:
            is_stale = newest.marked_at <= pairing.marked_at or newest.marked_at < (ours.last_active or 0)
            if is_stale or ours.id in self._registry.pinned:
                return
            # A change made here that is not exported yet is the latest of all.
            if self.is_archived(ours) == pairing.archived != newest.archived:
                self._attempt.require_route()
                self._wanted[ours.id] = newest.archived
        pairing.archived, pairing.marked_at = newest.archived, newest.marked_at

    def apply(self) -> None:
        changed = [
            each for each, wanted in self._wanted.items() if wanted != (each in self._registry.archived)
        ]
        if changed:
            with self._attempt.locked(changed):
                commit_now(self._attempt, [_unit(each, self._wanted[each]) for each in changed])


def _unit(session_id: str, archived: bool) -> Unit:
    if archived:
        result = Result(session_id, "session.archived", "done", REASON, "visible", "archived")
        return Unit([result], change=Change(archive=[session_id]))
    result = Result(session_id, "session.restored", "done", REASON, "archived", "visible")
    return Unit([result], change=Change(restore=[session_id]))
