"""Keeps the references between events right when events come or go."""

from typing import Any

from dsh_steward.worker.dsh.validation import rows
from dsh_steward.worker.dsh.validation.flaw import Flaw, Row
from dsh_steward.worker.dsh.validation.shapes import is_count, member
from dsh_steward.worker.dsh.validation.vocabulary import DELIVERY

_SPANS = ("compaction/summary", "compaction/prune")


class Renumbering:
    def __init__(self) -> None:
        self._new: dict[int, int] = {}

    def note(self, old_seq: int, new_seq: int) -> None:
        self._new[old_seq] = new_seq

    def apply(self, row: Row, old_seq: int, new_seq: int) -> None:
        """A reference to an event that is gone is left out, or else left for the checks to refuse."""
        kind, data = row["type"], row["data"]
        if "sourceEventSeqs" in row:
            self._cite(row, old_seq)
        self._point(row.get("surfaceOp"), "start", "end", "startSeq", "endSeq")
        if kind in ("session/title", "session/title-llm-request"):
            self._list(data, "messageSeqs")
        elif kind in _SPANS:
            self._list(data, "shadowedSeqs")
            self._point(data.get("shadowedRange"), "start", "end")
        elif kind == "command/done":
            self._point(data, "sourceEventSeq")
        elif kind == "image/offload" and type(data.get("targets")) is list:
            for target in data["targets"]:
                self._point(target, "seq")
        elif kind == DELIVERY and is_count(through := data.get("throughSeq")):
            data["throughSeq"] = self._new.get(through, min(through, new_seq - 1))

    def _cite(self, row: Row, old_seq: int) -> None:
        try:
            cited = rows.cited_seqs(row, old_seq)
        except Flaw:
            cited = []
        if not cited or any(self._new.get(seq) != seq for seq in cited):
            row["sourceEventSeqs"] = cited
            self._list(row, "sourceEventSeqs")
        if not row["sourceEventSeqs"]:
            del row["sourceEventSeqs"]

    def _list(self, holder: Row, key: str) -> None:
        if type(holder.get(key)) is list:
            holder[key] = [self._new[seq] for seq in holder[key] if is_count(seq) and seq in self._new]

    def _point(self, holder: Any, *keys: str) -> None:
        for key in keys:
            if is_count(member(holder, key)):
                holder[key] = self._new.get(holder[key])
