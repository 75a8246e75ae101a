"""Records results and their audit events together."""

from collections.abc import Iterable

from dsh_steward.worker.audit.record import Event
from dsh_steward.worker.state import results
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.steward import Steward


def store(steward: Steward, job: str, cause: str, outcomes: Iterable[Result]) -> None:
    """Storing a result again changes nothing, so a repeated task audits nothing twice."""
    if outcomes := list(outcomes):
        with steward.state.transaction():
            steward.audit.add(
                Event(each.event, each.id, job, cause, each.outcome, each.reason, each.before, each.after)
                for each in results.save(steward.state, job, outcomes)
                if each.event
            )
