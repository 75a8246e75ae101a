"""Writes rows that the checks accept, with the turns, steps and tool results that they need around them."""

import json
from collections.abc import Callable

from dsh_steward.worker.dsh import compose
from dsh_steward.worker.dsh.repair import messages
from dsh_steward.worker.dsh.repair.changes import Changes
from dsh_steward.worker.dsh.validation.flaw import Row
from dsh_steward.worker.dsh.validation.older import Attempt, Version0
from dsh_steward.worker.dsh.validation.reader import Reader
from dsh_steward.worker.dsh.validation.vocabulary import PACKED, SURFACE

LOST_RESULT = "The result of this call was lost from the stored conversation, so its outcome is unknown."

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Writer:
    def __init__(self, reader: Reader, version: int, emit: Callable[[bytes], None], changes: Changes) -> None:
        self.reader = reader
        self.turns = reader.history.turns
        self.surface = reader.history.surface
        self.time = 0  # of the latest row
        self.version = version
        self._emit = emit
        self._changes = changes
        self._opened_turn = False  # whether the open turn is one that was added

    @property
    def place(self) -> Row:
        return {"turn": self.turns.turn, "step": self.turns.step}

    @property
    def attempt(self) -> Attempt | None:
        """The chunks that no reply has claimed yet, in the versions that store each as an event."""
        return self.reader.attempt if isinstance(self.reader, Version0) else None

    def reply_data(self, message: Row) -> Row:
        return self.place | {"message": message} | ({"stream": []} if self.version >= 2 else {})

    def write(self, row: Row) -> None:
        """Raises a `Flaw`, and then writes nothing."""
        row["seq0" if row["type"] in PACKED else "seq"] = self.reader.next_seq
        self.reader.add(row)
        # A lone surrogate becomes an escape, as JavaScript writes it.
        self._emit(_encode(row).encode(errors="backslashreplace") + b"\n")

    def new_row(self, kind: str, data: Row) -> Row:
        placement = {"surfaceOp": "append"} if kind in SURFACE else {}
        return {"type": kind, "seq": self.reader.next_seq, "time": self.time, "data": data} | placement

    def add(self, kind: str, data: Row) -> None:
        self.write(self.new_row(kind, data))
        self._changes.note("added", kind)

    def open_turn(self) -> None:
        if not self.turns.in_turn:
            self.close_compaction()
            self.add("turn/start", {"turn": self.turns.turn + 1})
            self._opened_turn = True

    def open_step(self) -> None:
        self.open_turn()
        if not self.turns.in_step:
            self.add("step/start", self.place | {"step": self.turns.step + 1})

    def open_surface(self) -> None:
        """The first message must be a system message, which the upgrade adds to an older log's first step."""
        if not self.surface.nodes:
            self.open_step()
            if self.version >= 3:
                self.add(
                    "system/message", self.place | {"message": compose.empty_system_message(self.version)}
                )

    def start_call(self, call_id: str) -> None:
        call = self.turns.calls[call_id]
        if not call.is_started:
            asked = {key: call.block[key] for key in ("name", "arguments")}
            self.add("tool/call", self.place | {"callId": call_id} | asked)

    def close_calls(self) -> None:
        for call_id in list(self.turns.calls):
            self.start_call(call_id)
            lost = messages.tool_result(self.version, call_id, [{"type": "text", "text": LOST_RESULT}], True)
            self.add("tool/result", self.place | {"message": lost})

    def close_step(self) -> None:
        if self.turns.in_step:
            self.close_calls()
            self.add("step/end", self.place)

    def close_compaction(self) -> None:
        if start := self.surface.compaction:
            owner = {key: start[key] for key in ("compactionId", "sourceCommandId", "turn") if key in start}
            self.add("compaction/end", owner | {"error": "its end was lost from the stored conversation"})

    def close_turn(self) -> None:
        self.close_step()
        self.close_compaction()
        if self.turns.in_turn:
            reason = {"kind": "completed" if self._opened_turn else "interrupted"}
            self.add("turn/end", {"turn": self.turns.turn, "reason": reason})
        self._opened_turn = False

    def close_added_turn(self) -> None:
        if self._opened_turn:
            self.close_turn()
