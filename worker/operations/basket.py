"""Baskets of picked messages, for the command, the panel and the slash command alike.

A conversation's own basket is named by its id. Filling one changes nothing of dsh's, so it is not a job.
"""

from bisect import bisect
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.queries import excerpts, naming
from dsh_steward.worker.queries.excerpts import Excerpt
from dsh_steward.worker.requests.writing import MAX_PICKS, Pick
from dsh_steward.worker.state import baskets
from dsh_steward.worker.steward import Steward

SHORTEST_ID_PREFIX = 4  # so that a basket can be called "a" whatever ids there are


class Contents(NamedTuple):
    name: str
    picks: list[Pick]
    readable: dict[Pick, Excerpt]
    left_out: dict[Pick, str]  # why each of the others cannot be read; they stay, since that may change
    tokens: int
    budget: int

    def warnings(self) -> list[str]:
        return [f"Left out {count}: {why}" for why, count in Counter(self.left_out.values()).items()]


class Basket:
    """Each change returns what the basket then holds."""

    def __init__(self, steward: Steward, name: str, *, dry_run: bool = False) -> None:
        self._steward = steward
        self._dry_run = dry_run
        self.name = name

    @classmethod
    def named(
        cls, steward: Steward, given: str, *, is_conversation: bool = False, dry_run: bool = False
    ) -> "Basket":
        """A name that no basket has, and that begins one session's id, means that conversation's basket."""
        if is_conversation:
            given = naming.session_named(steward.catalog, given).id if given not in sizes(steward) else given
        elif given not in sizes(steward) and len(given) >= SHORTEST_ID_PREFIX:
            (given,) = naming.as_ids(steward.catalog, [given])
        return cls(steward, given, dry_run=dry_run)

    def picks(self) -> list[Pick]:
        return baskets.picks(self._steward.state, self.name)

    def contents(self) -> Contents:
        return self._described(self.picks())

    def take(self, wanted: Sequence[Pick]) -> Contents:
        """Refuses them all if one is not a message."""
        chosen = []
        for pick, found in excerpts.read(self._steward, wanted).items():
            if isinstance(found, Refusal):
                raise found
            # An upgrade renumbers events, so a pick names the log that it was made in.
            version = found.session.log_name.version if pick.log_version is None else pick.log_version
            chosen.append(Pick(found.session.id, pick.seq, version))
        return self._change(lambda picks: with_added(picks, chosen))

    def untake(self, unwanted: Sequence[Pick]) -> Contents:
        def without(picks: list[Pick]) -> list[Pick]:
            for pick in unwanted:
                del picks[self._place_of(pick, picks)]
            return picks

        return self._change(without)

    def shift(self, moving: Pick, by: int) -> Contents:
        """Moves one pick that many places later, or earlier."""

        def shifted(picks: list[Pick]) -> list[Pick]:
            place = self._place_of(moving, picks)
            picks.insert(max(place + by, 0), picks.pop(place))
            return picks

        return self._change(shifted)

    def drop(self) -> Contents:
        return self._change(lambda _: [])

    def carrying_job(self) -> str | None:
        return baskets.carrying_job(self._steward.state, self.name)

    def ready_to_carry(self) -> Contents:
        """Picks stay until they are delivered, so carrying them again meanwhile would send them twice."""
        if job := self.carrying_job():
            raise Refusal(f"the basket is already on its way, as job {job}; wait for that or cancel it")
        contents = self.contents()
        if contents.left_out and not contents.readable:
            raise Refusal(next(iter(contents.left_out.values())))
        return contents

    def _place_of(self, wanted: Pick, picks: list[Pick]) -> int:
        """The source is looked for among the picks, since it may have been deleted."""
        sources = naming.matching(wanted.session, {pick.session for pick in picks})
        for place, pick in enumerate(picks):
            if [pick.session] == sources and pick.seq == wanted.seq:
                return place
        raise Refusal(f"seq {wanted.seq} of {wanted.session} is not in the basket {self.name}")

    def _change(self, change: Callable[[list[Pick]], list[Pick]]) -> Contents:
        state = self._steward.state
        with state.transaction():
            picks = change(self.picks())
            if len(picks) > MAX_PICKS:
                raise Refusal(f"a basket holds at most {MAX_PICKS} messages")
            if not self._dry_run:
                baskets.store(state, self.name, picks)
        return self._described(picks)

    def _described(self, picks: list[Pick]) -> Contents:
        found = excerpts.read(self._steward, picks)
        readable = {pick: each for pick, each in found.items() if isinstance(each, Excerpt)}
        left_out = {pick: str(each) for pick, each in found.items() if pick not in readable}
        tokens = excerpts.estimate_block(self._steward, list(readable.values()))
        return Contents(
            self.name, picks, readable, left_out, tokens, self._steward.settings.max_inject_tokens
        )


def sizes(steward: Steward) -> dict[str, int]:
    return baskets.sizes(steward.state)


def with_added(picks: Sequence[Pick], chosen: Sequence[Pick]) -> list[Pick]:
    """Each goes after the message that it follows in its own conversation. A new source comes last."""
    places = {(pick.session, pick.seq): place for place, pick in enumerate(picks)}
    new = {(pick.session, pick.seq): pick for pick in chosen if (pick.session, pick.seq) not in places}
    held, sources = sorted(places), [pick.session for pick in (*picks, *chosen)]
    first_places = {session: place for place, session in reversed(list(enumerate(sources)))}

    def place_for(pick: Pick) -> tuple[int, int, int]:
        index = bisect(held, (pick.session, pick.seq))
        if index and held[index - 1][0] == pick.session:
            return places[held[index - 1]], 1, pick.seq
        return first_places[pick.session], -1, pick.seq

    placed = {pick: (place, 0, 0) for place, pick in enumerate(picks)}
    placed |= {pick: place_for(pick) for pick in new.values()}
    return sorted(placed, key=placed.__getitem__)
