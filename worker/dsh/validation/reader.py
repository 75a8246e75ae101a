"""Takes the rows of a version 4 log in order. The readers of older versions build on it."""

from typing import Any

from dsh_steward.worker.dsh.header import Header
from dsh_steward.worker.dsh.validation import rows
from dsh_steward.worker.dsh.validation.flaw import Flaw, OutOfSequence, Row, Unreadable
from dsh_steward.worker.dsh.validation.history import History
from dsh_steward.worker.dsh.validation.shapes import require
from dsh_steward.worker.dsh.validation.vocabulary import TYPES


class Reader:
    """A row that raises a `Flaw` has changed nothing, so a repair can try it again."""

    def __init__(self, header: Header, seed_length: int = 0) -> None:
        self.history = History(header)
        self.next_seq = 0
        self.types = TYPES[header.version]
        self.seed_length = seed_length  # versions 0 and 1 count what a fork inherited in the header
        self.blocks_upgrade: tuple[Row, Flaw] | None = None  # only the dsh that wrote the log accepts it
        self.blocks_storing: tuple[Row, Flaw] | None = None  # dsh upgrades the log to read, but not to write
        self._version = header.version

    def resume(self, next_seq: int, turn: int, has_surface: bool) -> None:
        """Starts between two turns, for rows that refer to nothing earlier."""
        self.next_seq, self.history.turns.turn = next_seq, turn
        if has_surface:
            self.history.surface.add_unseen_head()

    def add(self, row: Any) -> None:
        row = self._decoded(row)
        if row["type"] in self.types:
            self._add_known(row)
        else:
            self._add_unknown(row)
        self.next_seq += 1

    def finish(self) -> None:
        self.history.finish()

    def _decoded(self, row: Any) -> Row:
        require(row, rows.ENVELOPE, (), Unreadable)
        self._require_seq(row["seq"])
        decoded: Row = row
        if "sourceEventSeqs" in row:
            decoded = row | {"sourceEventSeqs": rows.cited_seqs(row, self.next_seq)}
        return decoded

    def _require_seq(self, seq: object) -> None:
        if seq != self.next_seq or type(seq) is not int:
            found = f"seq {seq}" if type(seq) is int else "a row with no valid seq"
            raise OutOfSequence(f"{found} stands where {self.next_seq} belongs")

    def _add_known(self, row: Row) -> None:
        self.history.add(row)

    def _add_unknown(self, row: Row) -> None:
        if "ignorable" not in row:
            raise Flaw("is one that dsh does not know", ("type",))
