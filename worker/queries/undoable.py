"""What can be undone. The command, the panel and `undo` itself all ask here."""

from collections.abc import Iterable
from enum import StrEnum

from dsh_steward.worker.core.database import Database
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.state import job_events, results
from dsh_steward.worker.state.results import Result


class Reversible(StrEnum):
    """The audit events that have an opposite."""

    ARCHIVED = "session.archived"
    RESTORED = "session.restored"
    MOVED = "session.moved"
    WORKSPACE_MOVED = "workspace.moved"
    PROJECT_MOVED = "project.moved"
    DELETED = "session.deleted"
    UNDELETED = "session.undeleted"
    REPAIRED = "session.repaired"
    QUARANTINED = "session.quarantined"
    REGROUPED = "session.regrouped"


def among(state: Database, jobs: Iterable[str]) -> set[str]:
    """The jobs for which `undo` has something to do."""
    return job_events.jobs_with(state, jobs, Reversible)


def changes_of(state: Database, job: str) -> dict[Reversible, list[Result]]:
    """What the job did that can be reversed. Refuses if that is nothing, or may yet grow."""
    if not job_events.has_ended(state, job):
        raise Refusal(f"job {job} has not ended; wait for it or cancel it first")
    if not among(state, [job]):
        raise Refusal(f"job {job} changed nothing that can be reversed, so there is nothing to undo")
    done = [result for result in results.of_job(state, job) if result.ok]
    return {event: found for event in Reversible if (found := [each for each in done if each.event == event])}
