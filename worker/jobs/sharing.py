"""Jobs that only mark sessions, and wait side by side, share one transaction and one write of the registry.

Each keeps its own results and audit records.
"""

from collections.abc import Sequence
from contextlib import ExitStack, suppress

from dsh_steward.worker.core import flock
from dsh_steward.worker.core.errors import StewardError
from dsh_steward.worker.jobs import queue
from dsh_steward.worker.jobs.queue import StoredTask
from dsh_steward.worker.operations import dispatch
from dsh_steward.worker.requests import codec
from dsh_steward.worker.requests.archiving import Archive, Restore
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction.attempt import Attempt, Locks
from dsh_steward.worker.transaction.reporting import Asker

KINDS: dict[str, type[Archive | Restore]] = {"archive": Archive, "restore": Restore}


def claim_company(steward: Steward, task_id: int, claims: ExitStack) -> list[StoredTask]:
    """The tasks that can be done with this one, which is claimed already and is one of them. Or none."""
    offered = queue.untouched_like(steward, task_id, KINDS)
    plain = {each.id for each in offered if len(offered) > 1 and _is_plain(steward, each)}
    if task_id not in plain:
        return []
    paths = {other: queue.claim_path(steward.home, other) for other in plain - {task_id}}
    ours = {task_id, *(other for other in paths if claims.enter_context(flock.claiming(paths[other])))}
    # Another worker may have ended one just before it was claimed.
    company = [each for each in queue.untouched_like(steward, task_id, KINDS) if each.id in ours]
    return company if len(company) > 1 and task_id in {each.id for each in company} else []


def perform(steward: Steward, company: Sequence[StoredTask], locks: Locks) -> None:
    first = company[0]
    attempt = Attempt(steward, first.job_kind, first.job, first.id, first.cause, locks)
    attempt.askers = {
        session_id: Asker(each.job, each.id, each.cause) for each in company for session_id in _ids(each)
    }
    dispatch.perform(attempt, KINDS[first.job_kind](list(attempt.askers)))


def _is_plain(steward: Steward, stored: StoredTask) -> bool:
    """Only a whole id says which job a result is for."""
    ids = _ids(stored)
    return bool(ids) and steward.catalog.ids_among(ids) == set(ids)


def _ids(stored: StoredTask) -> list[str]:
    """None for a request that holds anything else, or that cannot be read."""
    with suppress(StewardError):
        task = codec.decode(stored.request, stored.request_version)
        if isinstance(task, Archive | Restore) and task == type(task)(task.ids):
            return task.ids
    return []
