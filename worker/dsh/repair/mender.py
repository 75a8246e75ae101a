"""Takes the rows of a damaged log in order, and changes each no more than dsh needs."""

import copy
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from dsh_steward.worker.dsh.repair import messages
from dsh_steward.worker.dsh.repair.changes import Changes
from dsh_steward.worker.dsh.repair.fields import FieldMender
from dsh_steward.worker.dsh.repair.needs import Needs
from dsh_steward.worker.dsh.repair.prompts import Prompts
from dsh_steward.worker.dsh.repair.renumbering import Renumbering
from dsh_steward.worker.dsh.repair.writer import Writer
from dsh_steward.worker.dsh.validation import streams
from dsh_steward.worker.dsh.validation.early import EarlyForms
from dsh_steward.worker.dsh.validation.flaw import Flaw, Row
from dsh_steward.worker.dsh.validation.older import Attempt, Version0
from dsh_steward.worker.dsh.validation.shapes import is_count, member
from dsh_steward.worker.dsh.validation.views import DESCRIPTOR
from dsh_steward.worker.dsh.validation.vocabulary import PACKED, SURFACE

MAX_MENDS_OF_A_ROW = 100
_CHUNKS = PACKED | {"assistant/chunk"}
_ENVELOPE = ("type", "seq", "time", "data", "ignorable", "sourceEventSeqs", "surfaceOp")


class Mender:
    def __init__(self, writer: Writer, version: int, needs: Needs, changes: Changes) -> None:
        self._writer = writer
        self._turns = writer.turns
        self._version = version
        self._needs = needs
        self._changes = changes
        self._prompts = Prompts(writer)
        self._renumbering = Renumbering()
        self._early = EarlyForms()
        self._placed: set[int] = set()  # a hash of each message, since a second writer may repeat one
        self._answered: set[str] = set()

    def add(self, row: Row, old_seq: int) -> None:
        kind = row.get("type")
        if not self._take_envelope(row) or not self._take(row, old_seq):
            self._changes.note("dropped", kind)

    def finish(self) -> None:
        self._restore_reply()
        self._writer.close_added_turn()

    def _take_envelope(self, row: Row) -> bool:
        """False for a row that this version has no place for."""
        kind, before = row.get("type"), dict(row)
        if self._version < 2 and type(kind) is str and kind in PACKED:
            return type(row.get("data")) is dict
        if self._version == 0 and type(kind) is str and "data" in row:
            released = self._early.released(row)
            row |= (
                {} if kind == "user/message" else released
            )  # which can hold a goal that only its form keeps
        if not self._is_known(row) and (guessed := messages.type_by_looks(row)):
            row["type"] = guessed
        self._writer.time = row["time"] = row["time"] if is_count(row.get("time")) else self._writer.time
        if self._is_known(row):
            row["data"] = row["data"] if type(row.get("data")) is dict else {}
        elif self._version >= 3 and messages.is_text(kind):
            row |= {"ignorable": True, "data": row.get("data")}
        elif self._version or self._needs.is_upgraded or row.get("ignorable") is not True:
            return False
        for key in row.keys() - _ENVELOPE:
            del row[key]
        if row != before:
            self._changes.note("mended" if self._is_known(row) else "made ignorable", row["type"])
        return True

    def _is_known(self, row: Row) -> bool:
        return type(row.get("type")) is str and row["type"] in self._writer.reader.types

    def _take(self, row: Row, old_seq: int) -> bool:
        kind = row["type"]
        if self._is_known(row):
            self._renumbering.apply(row, old_seq, self._writer.reader.next_seq)
        prepare = _PREPARATIONS.get(kind) if self._is_known(row) or self._version < 2 else None
        if kind in SURFACE and prepare and not self._prepare_message(row):
            return False
        if (prepare and prepare(self, row) is False) or not self._write(row):
            return False
        self._renumbering.note(old_seq, row["seq0" if kind in PACKED else "seq"])
        return True

    def _write(self, row: Row) -> bool:
        kind = row["type"]
        flaw = self._flaw_in(row)
        if flaw and kind not in _CHUNKS:
            flaw = self._mend(row, flaw)
        if not flaw and kind == "user/message":
            self._prompts.note_delivered(row["data"])
        return not flaw

    def _flaw_in(self, row: Row) -> Flaw | None:
        """Writes the row, if it has none."""
        try:
            with self._prompts.watching(row):
                self._writer.write(row)
        except Flaw as flaw:
            return flaw
        return None

    def _mend(self, row: Row, flaw: Flaw | None) -> Flaw | None:
        original = copy.deepcopy(row["data"])
        fields = FieldMender(row, self._version, self._turns.config, self._twin(row))
        for _ in range(MAX_MENDS_OF_A_ROW):
            if not flaw or not (self._disown_chunks(row, flaw) or self._mend_field(row, flaw, fields)):
                break
            flaw = self._flaw_in(row)
        if flaw and self._make_plain(row, original):
            flaw = self._flaw_in(row)
        if not flaw:
            self._changes.note("mended", row["type"])
        return flaw

    def _mend_field(self, row: Row, flaw: Flaw, fields: FieldMender) -> bool:
        if row["type"] == "tool/result" and flaw.path[:2] == ("data", "message"):
            return False  # its parts depend on each other, so it is written anew
        if not fields.mend(flaw.path):
            return False
        message = row["data"] if row["type"] == "user/message" else row["data"].get("message")
        return not ("content" in flaw.path and row["type"] in _SPOKEN and member(message, "content") == [])

    def _disown_chunks(self, row: Row, flaw: Flaw) -> bool:
        """A reply that its chunks do not add up to stands without them."""
        if self._version < 2 and flaw.path[:2] == ("data", "stream") and row.get("sourceEventSeqs"):
            row["sourceEventSeqs"] = []
            return True
        return False

    def _twin(self, row: Row) -> Row:
        if row["type"] == "user/message":
            return self._prompts.queued_copy(row["data"])
        if row["type"] == DESCRIPTOR:
            return self._needs.descriptor
        if row["type"] == "assistant/message":
            attempt = self._attempt
            with suppress(Flaw):
                if content := streams.replay(
                    attempt.stream if attempt else row["data"].get("stream")
                ).content():
                    return {"content": content}
        return {}

    def _make_plain(self, row: Row, data: Row) -> bool:
        """Keeps only the words of a row that cannot be mended field by field."""
        kind, version, place = row["type"], self._version, self._writer.place
        if kind == "session/title" and messages.is_text(data.get("title")):
            row["data"] = {"title": data["title"], "messageSeqs": [], "source": {"kind": "user"}}
            return True
        if row.get("surfaceOp") != "append":
            return False
        if kind == "tool/result":
            call_id = self._call_answered_by(data.get("message"))
            row["data"] = place | {
                "message": messages.plain_result(version, call_id or "", data.get("message"))
            }
            return True
        if kind not in _SPOKEN:
            return False
        old = data if kind == "user/message" else data.get("message")
        message = messages.plain(kind, old, version, self._turns.config)
        row["data"] = data
        message["content"] = message["content"] or messages.legible_blocks(self._twin(row).get("content"))
        row["data"] = message if kind == "user/message" else self._reply_data(message)
        row.pop("sourceEventSeqs", None)
        if kind == "assistant/message" and version < 2:
            row["sourceEventSeqs"] = []
        return bool(message["content"])

    def _reply_data(self, message: Row) -> Row:
        return self._writer.place | {"message": message} | ({"stream": []} if self._version >= 2 else {})

    @property
    def _attempt(self) -> Attempt | None:
        reader = self._writer.reader
        return reader.attempt if isinstance(reader, Version0) else None

    def _set(self, row: Row, values: Row) -> None:
        if any(repr(row["data"].get(key)) != repr(value) for key, value in values.items()):
            self._changes.note("mended", row["type"])
            row["data"] |= values

    def _add_reply(self, content: list[Row]) -> None:
        message = messages.plain("assistant/message", None, self._version, self._turns.config)
        row = self._writer.new_row("assistant/message", self._reply_data(message | {"content": content}))
        self._prepare_reply(row)
        if self._write(row):
            self._changes.note("restored", "a reply")

    def _restore_reply(self) -> None:
        """From chunks that ended well, and that no reply has claimed."""
        if (attempt := self._attempt) and attempt.is_finished and self._turns.in_step:
            ending = member(attempt.stream[-1]["chunk"].get("reason"), "kind")
            with suppress(Flaw):
                if ending not in ("error", "aborted") and (
                    content := streams.replay(attempt.stream).content()
                ):
                    self._add_reply(content)

    # Each of these makes room for a row, and returns False if it has none.

    def _prepare_message(self, row: Row) -> bool:
        placement = row.get("surfaceOp")
        if placement != "append" and not any(member(placement, key) is not None for key in ("op", "start")):
            row["surfaceOp"] = "append"
            self._changes.note("mended", row["type"])
        message = row["data"] if row["type"] == "user/message" else row["data"].get("message")
        if row["surfaceOp"] == "append" and messages.is_text(member(message, "id")):
            fingerprint = hash(repr((message["id"], message.get("content"))))
            if fingerprint in self._placed:
                return False
            self._placed.add(fingerprint)
        if row["type"] != "system/message":
            self._writer.open_surface()
        if self._version < 4:
            self._needs.leave_out_lost_images(member(message, "content"), self._changes)
        return True

    def _prepare_prompt(self, row: Row) -> None:
        self._prompts.take_from_queue(row["data"])

    def _prepare_turn_start(self, row: Row) -> None:
        self._restore_reply()
        self._writer.close_turn()
        self._prompts.start_turn()
        self._set(row, {"turn": self._turns.turn + 1})

    def _prepare_turn_end(self, row: Row) -> bool:
        if not self._turns.in_turn:
            return False
        self._restore_reply()
        self._writer.close_step()
        self._writer.close_compaction()
        self._set(row, {"turn": self._turns.turn})
        return True

    def _prepare_step_start(self, row: Row) -> None:
        self._restore_reply()
        self._writer.close_step()
        self._writer.open_turn()
        self._set(row, self._writer.place | {"step": self._turns.step + 1})

    def _prepare_step_end(self, row: Row) -> bool:
        if not self._turns.in_step:
            return False
        self._restore_reply()
        self._writer.close_calls()
        self._set(row, self._writer.place)
        return True

    def _prepare_in_step(self, row: Row) -> None:
        self._writer.open_step()
        self._set(row, self._writer.place)

    def _prepare_chunk(self, row: Row) -> None:
        self._writer.open_step()
        for prompt in self._prompts.undelivered():
            self._writer.open_surface()
            if self._write(self._writer.new_row("user/message", prompt)):
                self._changes.note("restored", "a prompt")
        self._set(row, self._writer.place)

    def _prepare_reply(self, row: Row) -> None:
        if self._turns.calls:
            self._writer.close_step()
        self._prepare_chunk(row)
        if self._version < 2:
            row["sourceEventSeqs"] = list(self._attempt.seqs) if self._attempt else []

    def _prepare_call(self, row: Row) -> bool:
        data, calls = row["data"], self._turns.calls
        self._restore_reply()
        waiting = [call_id for call_id, call in calls.items() if not call.is_started]
        if not waiting and all(type(data.get(key)) is str for key in ("callId", "name", "arguments")):
            if data["callId"] in calls or data["callId"] in self._answered:
                return False
            # The reply that asked for it is lost, and this row says what it asked.
            self._writer.open_surface()
            asked = {"id": data["callId"], "name": data["name"], "arguments": data["arguments"]}
            self._add_reply([{"type": "tool-call"} | asked])
            waiting = list(calls)
        if not waiting:
            return False
        call_id = data["callId"] if data.get("callId") in waiting else waiting[0]
        asked = {key: calls[call_id].block[key] for key in ("name", "arguments")}
        self._set(row, self._writer.place | {"callId": call_id} | asked)
        return True

    def _prepare_result(self, row: Row) -> bool:
        if row["surfaceOp"] != "append":
            return True
        data = row["data"]
        if not (call_id := self._call_answered_by(data.get("message"))):
            return False
        if member(data.get("error"), "code") != "TOOL_NOT_STARTED":
            self._writer.start_call(call_id)
        if set(messages.call_ids(data.get("message"))) != {call_id}:
            self._set(row, {"message": messages.plain_result(self._version, call_id, data.get("message"))})
        self._set(row, self._writer.place)
        self._answered.add(call_id)
        return True

    def _call_answered_by(self, result: Any) -> str | None:
        named, calls = messages.call_ids(result), self._turns.calls
        if self._answered.intersection(named) and calls.keys().isdisjoint(named):
            return None
        return next((each for each in (*named, *calls) if each in calls), None)

    def _prepare_request(self, row: Row) -> None:
        if self._version < 3 and row["type"] == "request/header":
            self._writer.open_step()
        self._writer.open_turn()

    def _prepare_retry(self, row: Row) -> None:
        self._set(row, self._writer.place)

    def _prepare_compaction(self, row: Row) -> None:
        if row["type"] == "compaction/start":
            self._writer.close_compaction()
        self._set(row, {"turn": self._turns.turn if self._turns.in_turn else None})

    def _prepare_descriptor(self, row: Row) -> None:
        if self._needs.is_upgraded or row["data"].get("version") != 2:
            self._set(row, {"version": 3})

    def _prepare_catalog(self, row: Row) -> None:
        child_id = row["data"].get("childId")
        if child := type(child_id) is str and self._needs.children.get(child_id):
            self._set(row, {"childCreatedAt": child.created_at})
            if child.mode:
                self._set(row, {"version": 0, "mode": child.mode, "label": child.label})


_SPOKEN = ("user/message", "assistant/message")
_PREPARATIONS: dict[str, Callable[[Mender, Row], bool | None]] = {
    "turn/start": Mender._prepare_turn_start,
    "turn/end": Mender._prepare_turn_end,
    "step/start": Mender._prepare_step_start,
    "step/end": Mender._prepare_step_end,
    "user/message": Mender._prepare_prompt,
    "system/message": Mender._prepare_in_step,
    "developer/message": Mender._prepare_in_step,
    "assistant/message": Mender._prepare_reply,
    **dict.fromkeys(("assistant/attempt", *_CHUNKS), Mender._prepare_chunk),
    "tool/call": Mender._prepare_call,
    "tool/result": Mender._prepare_result,
    **dict.fromkeys(("request/header", "request/context"), Mender._prepare_request),
    **dict.fromkeys(("llm/retry", "llm/retry-started"), Mender._prepare_retry),
    **dict.fromkeys(("compaction/start", "compaction/end"), Mender._prepare_compaction),
    DESCRIPTOR: Mender._prepare_descriptor,
    "subagent/catalog": Mender._prepare_catalog,
}
