"""Takes hold of sessions with their subagent children, for a move or a delete."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import Contended, MustWait
from dsh_steward.worker.requests.codec import Task
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import Transaction, transaction
from dsh_steward.worker.transaction.completion import occupation

# Each session in a batch holds a file open, and is out of dsh's sight for some milliseconds.
BATCH_SESSIONS = 500
LARGE_BATCH_SESSIONS = 100
TURN_WAIT_SECONDS = 1

_large_batch = threading.Lock()

T = TypeVar("T")
Family = list[Session]  # the parent first


def in_batches(items: Sequence[T]) -> Iterator[list[T]]:
    return (list(items[start : start + BATCH_SESSIONS]) for start in range(0, len(items), BATCH_SESSIONS))


@contextmanager
def holding(
    attempt: Attempt,
    ids: list[str],
    admit: Callable[[list[Family]], list[Family]],
    later: Callable[[list[str]], Task],
) -> Iterator[tuple[Transaction, list[Family]]]:
    """Yields the admitted families, locked, closed in dsh and under lease. Busy ones wait as `later`."""
    with turn(attempt, ids), ExitStack() as held:
        ids = attempt.without_result(ids)
        locked = {*ids, *_members(_families(attempt, ids))}
        held.enter_context(attempt.locked(locked))
        current = held.enter_context(transaction(attempt))
        families = admit(_stored(attempt, attempt.without_result(ids)))
        if not locked.issuperset(_members(families)):
            raise Contended("a subagent child has appeared")
        if families and not attempt.dry_run:
            families = _closed(attempt, current, families, later)
        yield current, families


@contextmanager
def turn(attempt: Attempt, ids: list[str]) -> Iterator[None]:
    """In one process, two large batches are quicker one after the other. Other workers take a share.

    The commit ends the turn early, when what is left is mostly waiting for dsh.
    """
    is_large = len(ids) >= LARGE_BATCH_SESSIONS and not attempt.dry_run
    if is_large and not _large_batch.acquire(timeout=TURN_WAIT_SECONDS):
        raise Contended("another batch is running")  # which frees this thread for other jobs
    with ExitStack() as attempt.turn:
        if is_large:
            attempt.turn.callback(_large_batch.release)
        yield


def _stored(attempt: Attempt, ids: list[str]) -> list[Family]:
    found = attempt.catalog.with_ids(ids)
    if any(len(found.get(session_id, ())) != 1 for session_id in ids):
        ids = [session.id for session in attempt.resolve(ids) if session.id in ids]
    return _families(attempt, ids)


def _closed(
    attempt: Attempt, current: Transaction, families: list[Family], later: Callable[[list[str]], Task]
) -> list[Family]:
    busy = attempt.close_in_dsh(_members(families))
    waiting: defaultdict[str, list[str]] = defaultdict(list)
    held = []
    for family in families:
        with attempt.refusing(family[0].id):
            try:
                if kinds := [busy[member.id] for member in family if member.id in busy]:
                    raise MustWait(f"the session is busy: {occupation(kinds[0])}")
                current.lease(attempt.home.sessions / member.folder for member in family)
                held.append(family)
            except MustWait as wait:
                waiting[str(wait)].append(family[0].id)
            except FileNotFoundError:
                attempt.catalog.refresh()
                raise Contended("a session has moved") from None
    for reason, ids in waiting.items():
        attempt.follow_with(later(ids), reason)
    # Closing flushes events, and until the lease a parent could still start a child.
    attempt.catalog.refresh(Depth.ARRIVALS)
    attempt.catalog.reread(member.folder for family in held for member in family)
    fresh = _families(attempt, [family[0].id for family in held])
    if _folders(fresh) != _folders(held):
        raise Contended("a subagent child has appeared")
    return fresh


def _families(attempt: Attempt, ids: list[str]) -> list[Family]:
    found = attempt.catalog.with_ids(ids)
    return list(attempt.catalog.families([found[each][0] for each in ids if each in found]).values())


def _members(families: list[Family]) -> list[str]:
    return [member.id for family in families for member in family]


def _folders(families: list[Family]) -> set[str]:
    return {member.folder for family in families for member in family}
