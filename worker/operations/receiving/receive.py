"""Receives offers in batches, each one transaction. A conversation arrives whole or not at all.

Nothing that was said here is ever replaced: a log is rewritten only by one that continues it.
"""

import errno
import tempfile
from collections import deque
from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import Contended, MustWait, Refusal
from dsh_steward.worker.operations.receiving import matching
from dsh_steward.worker.operations.receiving.home_rules import HomeRules
from dsh_steward.worker.operations.receiving.matching import Match
from dsh_steward.worker.operations.receiving.offer import Offer
from dsh_steward.worker.operations.receiving.plan import Plan
from dsh_steward.worker.operations.receiving.storing import Storing
from dsh_steward.worker.operations.receiving.unpacking import Unpacker
from dsh_steward.worker.state import results
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import Transaction, transaction
from dsh_steward.worker.transaction.completion import occupation
from dsh_steward.worker.transaction.families import BATCH_SESSIONS
from dsh_steward.worker.transaction.journal import Unit


class Receipt(NamedTuple):
    """This home has all of the offer. If that changed anything, it is audited already."""

    id: str  # another than the offer's if it is a fork here
    has_changed: bool = False
    is_new: bool = False
    ours_has_more: bool = False
    messages: int = 0  # those of its subagents too


# It is for the caller to report an error, or to try again after a `MustWait`.
Outcome = Receipt | Refusal | OSError | MustWait


def receive(
    attempt: Attempt, offers: list[Offer], unwanted: Container[str] = ()
) -> Iterator[list[tuple[Offer, Outcome]]]:
    """Yields the outcomes of each batch. A fork whose id is `unwanted` is not made again."""
    if not offers:
        return
    pending, rules = deque(offers), HomeRules.of(attempt.steward)
    while pending:
        with ExitStack() as locks, transaction(attempt) as current, _scratch(attempt, current) as scratch:
            batch = _Batch(attempt, current, Unpacker(scratch), rules, unwanted)
            batch.plan(pending)
            batch.store(locks)
        yield list(batch.outcomes.items())


@contextmanager
def _scratch(attempt: Attempt, current: Transaction) -> Iterator[str]:
    """In staging, from where a log reaches the store by a rename, and which recovery clears after a kill."""
    if attempt.dry_run:
        with tempfile.TemporaryDirectory(prefix="dsh-steward-") as folder:
            yield folder
    else:
        yield str(durable.make_directory(current.open_staging() / "incoming"))


class _Batch:
    def __init__(
        self,
        attempt: Attempt,
        current: Transaction,
        unpacker: Unpacker,
        rules: HomeRules,
        unwanted: Container[str],
    ) -> None:
        self.outcomes: dict[Offer, Outcome] = {}
        self._attempt, self._current, self._unpacker, self._unwanted = attempt, current, unpacker, unwanted
        self._plans: list[Plan] = []
        self._rules = rules

    def plan(self, pending: deque[Offer]) -> None:
        """An offer that bears on a session which an earlier one changes is left for the next batch."""
        changing: set[str] = set()
        later, sessions = [], 0
        while pending and sessions < BATCH_SESSIONS:
            offer = pending.popleft()
            with self._trying(offer):
                is_free = changing.isdisjoint(log.id for log in offer.logs)
                match = matching.match(self._attempt.steward, self._unpacker, offer) if is_free else None
                if match is None or not changing.isdisjoint(match.ids.values()):
                    later.append(offer)
                elif self._plan(match):
                    changing.update(*match.ids.items())
            sessions += len(offer.logs)
        pending.extendleft(reversed(later))

    def _plan(self, match: Match) -> bool:
        """Returns whether anything is to change."""
        is_new = match.pairs[0].ours is None
        if is_new and match.is_fork and match.id in self._unwanted:
            self.outcomes[match.offer] = Receipt(match.id)
            return False
        plan = Plan(self._attempt.steward, self._unpacker, self._rules, match)
        has_changed = bool(plan.writes or plan.attachments)
        ours_has_more = any(pair.comparison.ours_has_more for pair in match.pairs)
        self.outcomes[match.offer] = Receipt(match.id, has_changed, is_new, ours_has_more, plan.messages)
        self._plans += [plan] if has_changed else []
        return has_changed

    def store(self, locks: ExitStack) -> None:
        attempt = self._attempt
        if not self._plans:
            return
        locks.enter_context(attempt.locked({pair.id for plan in self._plans for pair in plan.match.pairs}))
        plans = self._plans if attempt.dry_run else self._leased()
        self._require_as_compared(plans)
        storing = Storing(attempt, self._current, self._rules.compressed)
        units: dict[Offer, Unit] = {}
        for plan in plans:
            with self._trying(plan.match.offer):
                units[plan.match.offer] = storing.unit(plan)
        self._current.commit(list(units.values()))
        offers = {unit.results[0].id: offer for offer, unit in units.items()}
        for result in results.of_job(attempt.steward.state, attempt.job, offers):
            if not result.ok:  # its place in the store was taken
                self.outcomes[offers[result.id]] = Refusal(result.reason)

    def _leased(self) -> list[Plan]:
        replaced = {
            plan: [write.pair.ours for write in plan.writes if write.pair.ours] for plan in self._plans
        }
        try:
            self._attempt.require_route()
            busy = self._attempt.close_in_dsh(
                [each.id for sessions in replaced.values() for each in sessions]
            )
        except MustWait as wait:
            self.outcomes |= {plan.match.offer: wait for plan in self._plans}
            return []
        leased = []
        for plan, sessions in replaced.items():
            with self._trying(plan.match.offer):
                if kinds := [busy[session.id] for session in sessions if session.id in busy]:
                    raise MustWait(f"{plan.match.id} is busy: {occupation(kinds[0])}")
                self._current.lease(self._attempt.home.sessions / session.folder for session in sessions)
                leased.append(plan)
        return leased

    def _require_as_compared(self, plans: list[Plan]) -> None:
        """A prompt, a move or another import may have come between the comparison and the locks."""
        catalog = self._attempt.catalog
        pairs = [pair for plan in plans for pair in plan.match.pairs]
        written = {write.pair.id for plan in plans for write in plan.writes}
        catalog.refresh(Depth.ARRIVALS)
        catalog.reread(pair.ours.folder for pair in pairs if pair.ours)
        found = catalog.with_ids(pair.id for pair in pairs)
        for pair in pairs:
            now, then = found.get(pair.id, []), [pair.ours] if pair.ours else []
            if [each.folder for each in now] != [each.folder for each in then] or (
                pair.id in written and [each.stamp for each in now] != [each.stamp for each in then]
            ):
                raise Contended("a session has changed")

    @contextmanager
    def _trying(self, offer: Offer) -> Iterator[None]:
        try:
            yield
        except (Refusal, OSError, MustWait) as error:
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                raise  # staged files must give their room back before even a result can be stored
            self.outcomes[offer] = error
