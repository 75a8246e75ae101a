"""Takes hold of sessions with their subagent children, for a move or a delete."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TypeVar

from worker.catalog.scan import Depth
from worker.catalog.session import Session
from worker.core.errors import Contended, MustWait
from worker.operations.completion import occupation
from worker.operations.requests import Task
from worker.operations.transaction import Transaction, transaction
from worker.operations.work import Work

# Each session in a part holds a file open, and is out of dsh's sight for some milliseconds.
PART_SESSIONS = 500
LARGE_PART_SESSIONS = 100
TURN_WAIT_SECONDS = 1

_large_part = threading.Lock()

T = TypeVar("T")
Family = list[Session]  # the parent first


def in_parts(items: Sequence[T]) -> Iterator[list[T]]:
    return (list(items[start : start + PART_SESSIONS]) for start in range(0, len(items), PART_SESSIONS))


@contextmanager
def seized(
    work: Work,
    ids: list[str],
    admit: Callable[[list[Family]], list[Family]],
    later: Callable[[list[str]], Task],
) -> Iterator[tuple[Transaction, list[Family]]]:
    """Yields the admitted families, locked, closed in dsh and under lease. Busy ones wait as `later`."""
    with _turn(work, ids), ExitStack() as held:
        ids = work.without_result(ids)
        locked = {*ids, *_members(_families(work, ids))}
        held.enter_context(work.locked(locked))
        current = held.enter_context(transaction(work))
        families = admit(_stored(work, work.without_result(ids)))
        if not locked.issuperset(_members(families)):
            raise Contended("a subagent child has appeared")
        if families and not work.dry_run:
            families = _closed(work, current, families, later)
        yield current, families


@contextmanager
def _turn(work: Work, ids: list[str]) -> Iterator[None]:
    """In one process, two large parts are quicker one after the other. Other workers take a share."""
    is_large = len(ids) >= LARGE_PART_SESSIONS and not work.dry_run
    if is_large and not _large_part.acquire(timeout=TURN_WAIT_SECONDS):
        raise Contended("another part is running")  # which frees this thread for other jobs
    try:
        yield
    finally:
        if is_large:
            _large_part.release()


def _stored(work: Work, ids: list[str]) -> list[Family]:
    found = work.catalog.with_ids(ids)
    if any(len(found.get(session_id, ())) != 1 for session_id in ids):
        ids = [session.id for session in work.resolve(ids) if session.id in ids]
    return _families(work, ids)


def _closed(
    work: Work, current: Transaction, families: list[Family], later: Callable[[list[str]], Task]
) -> list[Family]:
    busy = work.steward.door.route_for_rehoming().close(_members(families))
    waiting: defaultdict[str, list[str]] = defaultdict(list)
    held = []
    for family in families:
        with work.refusing(family[0].id):
            try:
                if kinds := [busy[member.id] for member in family if member.id in busy]:
                    raise MustWait(f"the session is busy: {occupation(kinds[0])}")
                current.lease(work.home.sessions / member.folder for member in family)
                held.append(family)
            except MustWait as wait:
                waiting[str(wait)].append(family[0].id)
            except FileNotFoundError:
                work.catalog.refresh()
                raise Contended("a session has moved") from None
    for reason, ids in waiting.items():
        work.follow_with(later(ids), reason)
    # Closing flushes events, and until the lease a parent could still start a child.
    work.catalog.refresh(Depth.ARRIVALS)
    work.catalog.reread(member.folder for family in held for member in family)
    fresh = _families(work, [family[0].id for family in held])
    if _folders(fresh) != _folders(held):
        raise Contended("a subagent child has appeared")
    return fresh


def _families(work: Work, ids: list[str]) -> list[Family]:
    found = work.catalog.with_ids(ids)
    return list(work.catalog.families([found[each][0] for each in ids if each in found]).values())


def _members(families: list[Family]) -> list[str]:
    return [member.id for family in families for member in family]


def _folders(families: list[Family]) -> set[str]:
    return {member.folder for family in families for member in family}
