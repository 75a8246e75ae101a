"""Puts rows back in the order of their `seq`, and leaves out what a second writer added."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from msgspec import Struct

from dsh_steward.worker.dsh.repair.changes import Changes
from dsh_steward.worker.dsh.validation.flaw import Row
from dsh_steward.worker.dsh.validation.shapes import is_count, member
from dsh_steward.worker.dsh.validation.vocabulary import END_OF_SEED

WINDOW_ROWS = 1000  # how far back a row can be put


class Numbered(Struct):
    seq: int  # its own, or the one that its neighbours leave for it
    row: Row

    @property
    def end(self) -> int:
        data = self.row.get("data")
        run = member(data, "texts") or member(data, "args") if "seq0" in self.row else None
        return self.seq + (len(run) if type(run) is list else 1)


def in_order(rows: Iterable[Row], changes: Changes) -> Iterator[Numbered]:
    window = _Window(changes)
    for row, following in pairwise(chain(rows, [{}])):
        yield from window.add(row, following)
    yield from window.rows


def _seq(row: Row) -> int | None:
    seq = row.get("seq", row.get("seq0"))
    return seq if is_count(seq) else None


def _closes_a_turn(row: Row) -> bool:
    """dsh writes these when it opens a session whose last turn seems abandoned."""
    message_id = str(member(member(row.get("data"), "message"), "id"))
    return row.get("type") in ("step/end", "turn/end", END_OF_SEED) or message_id.startswith("interrupted-")


class _Window:
    def __init__(self, changes: Changes) -> None:
        self.rows: list[Numbered] = []
        self._changes = changes

    def add(self, row: Row, following: Row) -> list[Numbered]:
        """Returns the rows whose place is now final."""
        expected, seq = self.rows[-1].end if self.rows else 0, _seq(row)
        index = bisect_left(self.rows, seq or 0, key=lambda each: each.seq)
        rival = self.rows[index] if index < len(self.rows) and self.rows[index].seq == seq else None
        if rival and _seq(rival.row) not in (None, rival.seq):  # the two had changed places
            self._changes.note("reordered", row.get("type"))
            row, rival.row = rival.row, row
            return self.add(row, following)
        if seq is None or _seq(following) == Numbered(expected, row).end:
            seq = expected
        if seq < expected:
            return self._go_back(Numbered(seq, row), index, rival, following)
        self.rows.append(Numbered(seq, row))
        return self._release(WINDOW_ROWS) if len(self.rows) == 2 * WINDOW_ROWS else []

    def _go_back(self, late: Numbered, index: int, rival: Numbered | None, following: Row) -> list[Numbered]:
        if not rival and (index or self.rows[0].seq < WINDOW_ROWS):
            self._changes.note("reordered", late.row.get("type"))
            self.rows.insert(index, late)
            return []
        goes_on = rival and _closes_a_turn(rival.row) and _seq(following) == late.end
        if _closes_a_turn(late.row) and not goes_on:
            self._changes.note("dropped a second writer's", late.row.get("type"))
            return []
        while len(self.rows) > index and _closes_a_turn(self.rows[-1].row):
            self._changes.note("dropped a second writer's", self.rows.pop().row.get("type"))
        # Two writers went on from one point. Both are kept, one after the other.
        final = self._release(len(self.rows))
        self.rows.append(late)
        return final

    def _release(self, count: int) -> list[Numbered]:
        final, self.rows = self.rows[:count], self.rows[count:]
        return final
