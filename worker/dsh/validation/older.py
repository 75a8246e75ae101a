"""Takes the rows of a log of versions 0 to 3, as dsh does when it upgrades one.

Each row goes to the version 4 checks in its upgraded form, but under its own seq.
"""

from typing import Any

from msgspec import Struct

from dsh_steward.worker.dsh.header import Header
from dsh_steward.worker.dsh.validation import current, released, rows, streams, surface
from dsh_steward.worker.dsh.validation.early import EarlyForms
from dsh_steward.worker.dsh.validation.flaw import FieldPath, Flaw, Irregular, Row, Unreadable
from dsh_steward.worker.dsh.validation.lifting import lifted
from dsh_steward.worker.dsh.validation.reader import Reader
from dsh_steward.worker.dsh.validation.shapes import (
    Count,
    Integer,
    Object,
    Positive,
    exactly,
    having,
    list_of,
    member,
    one_of,
    optional,
    require,
)
from dsh_steward.worker.dsh.validation.turns import is_interruption_id
from dsh_steward.worker.dsh.validation.views import DESCRIPTOR, USAGE
from dsh_steward.worker.dsh.validation.vocabulary import (
    BLOCK_TYPES,
    END_OF_SEED,
    FIRST_IN_VERSION_3,
    PACKED,
    RENAMED_IN_VERSION_3,
    SURFACE,
)

_REPLIES = ("assistant/message", "assistant/attempt")
_STREAM = list_of(Object)
_REQUEST = having(header=Object)
_FAILED_RESULT = having(message=having(content=list_of(having(isError=one_of(True)), 1, 1)))
_OLD_REPLACEMENT = exactly(op=one_of("replace"), start=Count, end=Count)
_OLDEST_REPLACEMENT = having(start=Count, end=Count)
_RUN_ENVELOPE = exactly(type=str, seq0=Count, time0=Integer, data=Object)
_RUNS = streams.runs(turn=Count, step=Count)
_CHUNK_EVENT = having(turn=Positive, step=Positive, chunk=having(type=one_of(*streams.CHUNK_TYPES)))
_CHUNKS = {
    "text-delta": having(index=Count, text=str),
    "reasoning-delta": having(index=Count, text=str),
    "tool-call-delta": having(index=Count, id=str, name=optional(str), argumentsDelta=str),
}
_BLOCK_CHUNKS = {
    "block-start": having(blockType=one_of(*BLOCK_TYPES)),
    "block-end": having(block=released.BLOCK),
}


class _Upgraded(Reader):
    """The last step of every upgrade, from version 3 to 4."""

    _follows_queued_prompt = False

    def _add_known(self, row: Row) -> None:
        upgraded = lifted(row)
        if row["type"] in _REPLIES and self.history.is_strict:
            self._replay_strictly(row)
        if row["type"] == "turn/start":
            self._end_abandoned_turn(row)
        self.history.add(upgraded)
        if row["type"] in _REPLIES:
            self._replay(row)
        self._follows_queued_prompt = row["type"] == "agent/inbox/spliced" and (
            member(row["data"], "target") == "next-turn" and bool(row["data"]["inserted"])
        )

    def _end_abandoned_turn(self, row: Row) -> None:
        """An older dsh could leave a turn open when it was restarted, and the upgrade closes it."""
        turns = self.history.turns
        is_next = member(row["data"], "turn") == turns.turn + 1
        if turns.in_turn and not turns.in_step and self._follows_queued_prompt and is_next:
            ending = {"turn": turns.turn, "reason": {"kind": "interrupted"}}
            self.history.add({"type": "turn/end", "seq": row["seq"], "data": ending})

    def _replay(self, row: Row) -> None:
        try:
            streams.require_agreement(row)
        except Flaw as flaw:
            self.blocks_storing = self.blocks_storing or (row, flaw)

    def _replay_strictly(self, row: Row) -> None:
        require(row["data"], current.SHAPES[row["type"]])
        streams.require_agreement(row)


class Version3(_Upgraded):
    def _decoded(self, row: Any) -> Row:
        if member(row, "type") in ("system/message", "request/header"):  # these are never forgiven
            require(row.get("data"), released.SYSTEM_MESSAGE if row["type"] == "system/message" else _REQUEST)
        decoded = super()._decoded(row)
        try:
            _require_regular(decoded)
        except Flaw as flaw:
            raise Irregular(flaw.cause, flaw.path) from None
        return decoded


def _require_regular(row: Row) -> None:
    kind, data = row["type"], row["data"]
    if kind in SURFACE and kind in FIRST_IN_VERSION_3:
        surface.require_placement(row)
    elif kind in FIRST_IN_VERSION_3:
        surface.require_no_placement(row)
    if kind == "request/header":
        current.require_no_empty_fields(data["header"])
    elif kind == "tool/result":
        require(data, Object)
        if "error" in data:
            require(data, _FAILED_RESULT)


class Version2(_Upgraded):
    """The system prompt is in each request header. The upgrade makes it the first message."""

    _system_prompt = ""
    _replacement = _OLD_REPLACEMENT

    def _add_known(self, row: Row) -> None:
        kind, turns, shown = row["type"], self.history.turns, self.history.surface
        self._require_released_form(row)
        if kind in SURFACE and shown.head is None:
            raise Flaw("it comes before the first step, where the upgrade puts the system prompt")
        prompt = row["data"]["header"].get("system", "") if kind == "request/header" else self._system_prompt
        if prompt != self._system_prompt and not turns.in_step:
            raise Flaw("it changes the system prompt outside a step")
        super()._add_known(self._in_version_3(row))
        self._system_prompt = prompt
        if kind == "step/start" and shown.head is None:
            shown.add_unseen_head()

    def _add_unknown(self, row: Row) -> None:
        raise Flaw("is one that dsh does not know", ("type",))

    def _require_released_form(self, row: Row) -> None:
        kind, data = row["type"], row["data"]
        require(data, released.shapes(self._version)[kind])
        if kind == "turn/end" and (ending := released.TURN_ENDINGS.get(data["reason"]["kind"])):
            require(data["reason"], ending, ("data", "reason"))
        elif kind == "tool/result" and member(data.get("error"), "code") == "TOOL_NOT_STARTED":
            if not is_interruption_id(data["message"]["id"], data["message"]["source"]["callId"]):
                raise Flaw("does not fit a call that never started", ("data", "error"))
        elif kind in _REPLIES and self._version == 2:
            require(data["stream"], _STREAM, ("data", "stream"))
            for index, record in enumerate(data["stream"]):
                if record.get("type") == "chunk":
                    _require_block(record.get("chunk"), ("data", "stream", index, "chunk"))

    def _in_version_3(self, row: Row) -> Row:
        kind, placement = row["type"], row.get("surfaceOp", "append")
        if placement != "append":
            require(placement, self._replacement, ("surfaceOp",))
            span = {"op": "replace", "startSeq": placement["start"], "endSeq": placement["end"]}
            return row | {"surfaceOp": span}
        if kind == "request/header":
            kept = {key: value for key, value in row["data"]["header"].items() if value and key != "system"}
            return row | {"data": row["data"] | {"header": kept}}
        return row | {"type": RENAMED_IN_VERSION_3[kind]} if kind in RENAMED_IN_VERSION_3 else row


def _require_block(chunk: Any, at: FieldPath) -> None:
    require(chunk, Object, at)
    if chunk.get("type") in ("block-start", "block-end"):
        require(chunk, _BLOCK_CHUNKS[chunk["type"]], at)


class Attempt(Struct):
    """The chunks of one request, until a reply claims them."""

    turn: int
    step: int
    seqs: list[int] = []
    stream: list[Row] = []
    is_finished: bool = False
    ended_in_step: bool = False


class Version0(Version2):
    """Versions 0 and 1. Each chunk of a reply is an event, and the upgrade folds them into the reply."""

    _replacement = _OLDEST_REPLACEMENT

    def __init__(self, header: Header, seed_length: int = 0) -> None:
        super().__init__(header, seed_length)
        self.attempt: Attempt | None = None
        self._is_inheriting = header.is_seeded
        self._early = EarlyForms()
        self._is_chunk = bytearray()  # by seq

    def add(self, row: Any) -> None:
        if type(row) is not dict:
            raise Unreadable("the row is not an object")
        if self._is_inheriting and self.next_seq >= self.seed_length:
            self._end_seed()
        if type(row.get("type")) is str and row["type"] in PACKED:
            self._add_run(row)
            return
        self._require_seq(row.get("seq"))
        require(row, rows.ENVELOPE, ())
        if "sourceEventSeqs" in row:
            row = row | {"sourceEventSeqs": rows.cited_seqs(row, self.next_seq)}
        if row["type"] == "assistant/chunk":
            self._add_chunk(row)
            return
        row = self._early.released(row) if self._version == 0 else row
        if row["type"] in self.types:
            self._add_event(row)
        else:
            self._add_unknown(row)
        self._is_chunk.append(False)
        self.next_seq += 1

    def finish(self) -> None:
        if self.seed_length > self.next_seq:
            raise Flaw("the header says that more was inherited than the log holds")
        self._end_attempt()
        if self._is_inheriting:
            self._end_seed()
        super().finish()

    def _end_seed(self) -> None:
        self.history.add({"type": END_OF_SEED, "seq": self.next_seq, "data": {"inherited": True}})
        self._is_inheriting = self.history.references.may_inherit = False

    def _add_unknown(self, row: Row) -> None:
        try:
            super()._add_unknown(row)
        except Flaw as flaw:
            if "ignorable" not in row:
                raise
            self.blocks_upgrade = self.blocks_upgrade or (row, flaw)

    def _add_event(self, row: Row) -> None:
        kind, data = row["type"], row["data"]
        if kind == DESCRIPTOR and member(data, "version") == 2 and self._version == 0:
            self._add_known(row | {"data": data | {"version": 3}})
            flaw = Flaw("is 2, which only dsh 0.1.1 reads", ("data", "version"))
            self.blocks_upgrade = self.blocks_upgrade or (row, flaw)
        elif kind == "assistant/message":
            self._add_reply(row)
        else:
            self._require_no_chunks(row.get("sourceEventSeqs", ()), ("sourceEventSeqs",))
            if kind == "command/done":
                self._require_no_chunks([member(data, "sourceEventSeq")], ("data", "sourceEventSeq"))
            self._add_known(row)
            if kind in ("turn/end", "step/end", "llm/retry", "llm/retry-started"):
                self._end_attempt()

    def _require_no_chunks(self, seqs: Any, at: FieldPath) -> None:
        if any(type(seq) is int and 0 <= seq < self.next_seq and self._is_chunk[seq] for seq in seqs):
            raise Flaw("names a chunk", at)

    def _require_released_form(self, row: Row) -> None:
        if row["type"] != "assistant/message":  # which is checked before it gets its stream
            super()._require_released_form(row)

    def _add_reply(self, row: Row) -> None:
        super()._require_released_form(row)
        data, cited, attempt = row["data"], row.get("sourceEventSeqs"), self.attempt
        stream: list[Row] = []
        if cited == [] or (attempt and (attempt.turn, attempt.step) != (data["turn"], data["step"])):
            self._end_attempt()
        elif cited != (attempt and attempt.seqs):
            raise Flaw("must name the chunks of this reply", ("sourceEventSeqs",))
        elif attempt:
            self._require_one_side_of_seed(attempt.seqs[0], row["seq"])
            stream = attempt.stream
        upgraded = row | {"data": data | {"stream": stream}}
        upgraded.pop("sourceEventSeqs", None)
        self._add_known(upgraded)
        self.attempt = None

    def _add_run(self, row: Row) -> None:
        require(row, _RUN_ENVELOPE, (), Unreadable)
        data = row["data"]
        require(data, _RUNS[row["type"]], flaw=Unreadable)
        self._require_seq(row["seq0"])
        record = data | {"type": row["type"], "time0": row["time0"]}
        del record["turn"], record["step"]
        self._extend_attempt(data, record, len(data["dt"]) + 1)

    def _add_chunk(self, row: Row) -> None:
        data, at = row["data"], ("data", "chunk")
        require(data, _CHUNK_EVENT)
        chunk = data["chunk"]
        if shape := _CHUNKS.get(chunk["type"]) or _BLOCK_CHUNKS.get(chunk["type"]):
            require(chunk, shape, at)
        elif chunk["type"] == "usage" and self.history.is_strict:
            require(chunk.get("usage"), USAGE, at)
        self._extend_attempt(data, {"type": "chunk", "time": row["time"], "chunk": chunk}, 1)

    def _extend_attempt(self, data: Row, record: Row, count: int) -> None:
        attempt, first = self.attempt, self.next_seq
        if attempt and (attempt.is_finished or (attempt.turn, attempt.step) != (data["turn"], data["step"])):
            self._end_attempt()
        attempt = self.attempt or Attempt(data["turn"], data["step"])
        self._require_one_side_of_seed(attempt.seqs[0] if attempt.seqs else first, first + count - 1)
        attempt.seqs += range(first, first + count)
        attempt.stream.append(record)
        attempt.is_finished = member(record.get("chunk"), "type") == "finish"
        attempt.ended_in_step = self.history.turns.is_open(data)
        self.attempt, self._follows_queued_prompt = attempt, False
        self._is_chunk += b"\1" * count
        self.next_seq += count

    def _end_attempt(self) -> None:
        """Chunks that no reply claims become an event of their own."""
        if attempt := self.attempt:
            if not attempt.ended_in_step:
                raise Flaw(f"the chunks that end at seq {attempt.seqs[-1]} lie outside their step")
            row = {"type": "assistant/attempt", "seq": attempt.seqs[-1], "data": {"stream": attempt.stream}}
            current.RULES["assistant/attempt"](row)
            self.history.views.see(row)
            self.attempt = None

    def _require_one_side_of_seed(self, first: int, last: int) -> None:
        if first < self.seed_length <= last:
            raise Flaw("what the fork inherited ends in the middle of a reply")


READERS = (Version0, Version0, Version2, Version3)
