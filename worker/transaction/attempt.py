"""One attempt at one task of a job: how an operation takes locks and reports."""

import errno
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Protocol

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import Contended, MustWait, Refusal
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.host.link import Bridge
from dsh_steward.worker.queries import naming, trash
from dsh_steward.worker.queries.trash import TrashEntry
from dsh_steward.worker.requests.codec import FollowUp, Task
from dsh_steward.worker.state import results
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction import journal, recovery, reporting
from dsh_steward.worker.transaction.reporting import Asker
from dsh_steward.worker.transaction.staging import Staging

WHOLE_ID_LENGTH = len(naming.ID_PREFIX) + 36


class Locks(Protocol):
    def hold(self, names: Collection[str]) -> AbstractContextManager[None]:
        """Raises Contended if another worker keeps one of them."""

    def confirm(self) -> None:
        """Raises Contended unless all that are held are still ours."""


class Attempt:
    """With no `locks` it is a dry run: results gather in `preview`, and nothing changes."""

    def __init__(
        self, steward: Steward, action: str, job: str, task: int, cause: str, locks: Locks | None
    ) -> None:
        self.steward = steward
        self.home = steward.home
        self.catalog = steward.catalog
        self.action = action
        self.job = job
        self.task = task
        self.cause = cause
        self.locks = locks
        self.dry_run = locks is None
        self.preview: list[Result] = []
        self.follow_ups: list[FollowUp] = []
        self.closes_terminals = False
        self.turn = ExitStack()  # closing it lets the next large batch begin
        self.askers: dict[str, Asker] = {}  # by id, when it serves several jobs

    def record(self, outcomes: Iterable[Result]) -> None:
        if self.dry_run:
            self.preview += [result for result in outcomes if not result.follower]
        else:
            reporting.store(self.steward, outcomes, Asker(self.job, self.task, self.cause), self.askers)

    def reject(self, errors: Iterable[tuple[str, Exception]]) -> None:
        self.record(results.unsuccessful(name, self.action, error) for name, error in errors)

    @contextmanager
    def refusing(self, session_id: str) -> Iterator[None]:
        """If the block cannot be done, that is this session's result, and the others go on."""
        try:
            yield
        except (Refusal, OSError) as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise  # staged files must give their room back before even a result can be stored
            self.reject([(session_id, error)])

    def has_succeeded(self) -> bool:
        return any(result.ok for result in results.of_job(self.steward.state, self.job))

    def follow_with(self, task: Task, waiting_for: str | None = None) -> None:
        """Add a task to the job, for any actor to take once this one has ended."""
        self.follow_ups.append(FollowUp(task, waiting_for))

    def finish_with(self, task: Task) -> None:
        """Add a task that runs once every other task of the job has ended."""
        self.follow_ups.append(FollowUp(task, is_last=True))

    def close_in_dsh(self, ids: Collection[str]) -> dict[str, str]:
        """Close the idle ones, and return what each of the others is occupied with."""
        route = self.steward.host.route_for_rehoming()
        if not isinstance(route, Bridge) or set(route.greeting.open).isdisjoint(ids):
            return {}  # if dsh opens one just now, its lease shows that
        return route.close(ids, terminals_too=self.closes_terminals)

    def without_result(self, ids: Iterable[str]) -> list[str]:
        """An earlier attempt, or the recovery of one, may have dealt with some."""
        ids = list(ids)
        settled = {result.id for result in results.of_job(self.steward.state, self.job, ids)}
        return [session_id for session_id in ids if session_id not in settled]

    def not_yet_matched(self, names: list[str]) -> list[str]:
        """Less the prefixes of ids that are done, and so may be gone from where the prefix was looked up."""
        done = (
            [result.id for result in results.of_job(self.steward.state, self.job) if result.ok]
            if names
            else []
        )
        return [name for name in names if len(name) >= WHOLE_ID_LENGTH or not naming.matching(name, done)]

    def resolve(self, names: Iterable[str]) -> list[Session]:
        """The named sessions that are still to do. A name that fits none is refused."""
        found = naming.sessions_named(self.catalog, self.without_result(names))
        self.reject((name, refusal) for name, refusal in found.items() if isinstance(refusal, Refusal))
        sessions = {session.id: session for session in found.values() if isinstance(session, Session)}
        return [sessions[session_id] for session_id in self.without_result(sessions)]

    def resolve_in_trash(self, names: list[str]) -> list[list[TrashEntry]]:
        """For each session that is still to do, its entries, newest first."""
        by_id = defaultdict(list)
        for entry in trash.entries(self.home):
            by_id[entry.id].append(entry)
        found = {
            name: [name] if name in by_id else naming.matching(name, by_id)
            for name in self.without_result(names)
        }
        for name in (absent := {name for name in found if not found[name]}) - set(
            self.not_yet_matched(list(absent))
        ):
            del found[name]
        missing = "it is not in the trash"
        if not all(found.values()) and (unread := trash.unreadable(self.home)):
            missing += f", unless in {min(unread)}, which {unread[min(unread)]}"
        self.reject(
            (
                name,
                Refusal(f"it begins the id of {len(ids)} sessions in the trash" if ids else missing),
            )
            for name, ids in found.items()
            if len(ids) != 1
        )
        return [by_id[each] for each in dict.fromkeys(ids[0] for ids in found.values() if len(ids) == 1)]

    def require_confirmation(self, confirmed: bool) -> None:
        if not confirmed and not self.dry_run:
            raise Refusal("this needs an explicit confirmation")

    def permitted(
        self, sessions: Iterable[Session], why_not: Callable[[Session], str | None]
    ) -> list[Session]:
        """Refuses those for which the rule gives a reason, and returns the rest."""
        reasons = [(session, why_not(session)) for session in sessions]
        self.reject((session.id, Refusal(reason)) for session, reason in reasons if reason)
        return [session for session, reason in reasons if not reason]

    def registry(self) -> Registry:
        return Registry.read_sound(self.home.storages)

    def require_route(self) -> None:
        """Find out before the commit whether dsh can be told afterwards."""
        if not self.dry_run:
            self.steward.host.route_for_rehoming()

    def alone(self, name: str) -> AbstractContextManager[None]:
        """A lock on something other than a session. Take it before any session's."""
        return self.locks.hold([name]) if self.locks else nullcontext()

    @contextmanager
    def locked(self, ids: Collection[str]) -> Iterator[None]:
        if self.locks is None:
            yield
            return
        with self.locks.hold([f"session:{session_id}" for session_id in ids]):
            self.steward.require_same_roots()
            self.finish_earlier(ids)  # the last holder may have died with one of them half done
            yield

    def finish_earlier(self, ids: Collection[str] = ()) -> None:
        """Raises unless every earlier transaction of this task, and on these sessions, has ended."""
        stuck = recovery.recover(self.steward)
        for transaction_id, obstacle in stuck.items():
            if Staging(self.home, transaction_id).has_parked(ids):  # they would seem not to exist
                raise MustWait(obstacle)
        for entry in journal.entries(self.steward.state).values():
            if self.task in entry.tasks or not entry.sessions.isdisjoint(ids):
                raise MustWait(stuck[entry.id]) if entry.id in stuck else Contended("another job is at work")
