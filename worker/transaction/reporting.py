"""Records results and their audit events together."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from dsh_steward.worker.audit.record import Event
from dsh_steward.worker.state import results
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.steward import Steward


class Asker(NamedTuple):
    """The task that a result is for."""

    job: str
    task: int
    cause: str


def store(steward: Steward, outcomes: Iterable[Result], usual: Asker, askers: Mapping[str, Asker]) -> None:
    """Storing a result again changes nothing, so a repeated task audits nothing twice."""
    by_asker = defaultdict(list)
    for result in outcomes:
        by_asker[askers.get(result.id, usual)].append(result)
    if by_asker:
        with steward.state.transaction():
            steward.audit.add(
                Event(each.event, each.id, job, cause, each.outcome, each.reason, each.before, each.after)
                for (job, _, cause), own in by_asker.items()
                for each in results.save(steward.state, job, own)
                if each.event
            )
