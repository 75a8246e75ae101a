"""Takes the rows of a damaged log in order, and makes a place for each among those before it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from dsh_steward.worker.dsh.repair import messages
from dsh_steward.worker.dsh.repair.changes import Changes
from dsh_steward.worker.dsh.repair.needs import Needs
from dsh_steward.worker.dsh.repair.prompts import Prompts
from dsh_steward.worker.dsh.repair.renumbering import Renumbering
from dsh_steward.worker.dsh.repair.rescue import Rescue
from dsh_steward.worker.dsh.repair.writer import Writer
from dsh_steward.worker.dsh.validation import streams
from dsh_steward.worker.dsh.validation.early import EarlyForms
from dsh_steward.worker.dsh.validation.flaw import Flaw, Row
from dsh_steward.worker.dsh.validation.shapes import is_count, member
from dsh_steward.worker.dsh.validation.views import DESCRIPTOR, SANDBOX_MODES
from dsh_steward.worker.dsh.validation.vocabulary import CHUNKS, PACKED, SURFACE

_ENVELOPE = ("type", "seq", "time", "data", "ignorable", "sourceEventSeqs", "surfaceOp")


class Mender:
    def __init__(self, writer: Writer, needs: Needs, changes: Changes) -> None:
        self._writer = writer
        self._turns = writer.turns
        self._version = writer.version
        self._needs = needs
        self._changes = changes
        self._prompts = Prompts(writer)
        self._rescue = Rescue(writer, self._prompts, needs, changes)
        self._renumbering = Renumbering()
        self._early = EarlyForms()
        self._placed: set[int] = set()  # a hash of each message, since a second writer may repeat one
        self._answered: set[str] = set()
        self._sandbox: object = None
        self._promised_sandbox: object = None  # by a permission preset that no sandbox mode has followed

    def add(self, row: Row, old_seq: int) -> None:
        kind = row.get("type")
        if not self._take_envelope(row) or not self._take(row, old_seq):
            self._changes.note("dropped", kind)

    def finish(self) -> None:
        self._restore_reply()
        self._writer.close_added_turn()
        if self._promised_sandbox in SANDBOX_MODES[:-1] and self._promised_sandbox != self._sandbox:
            # Its row is lost, and the session must not come back with more than its user allowed.
            self._writer.add("sandbox/mode", {"mode": self._promised_sandbox})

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
        if (prepare and prepare(self, row) is False) or not self._rescue.write(row):
            return False
        self._renumbering.note(old_seq, row["seq0" if kind in PACKED else "seq"])
        return True

    def _set(self, row: Row, values: Row) -> None:
        if any(repr(row["data"].get(key)) != repr(value) for key, value in values.items()):
            self._changes.note("mended", row["type"])
            row["data"] |= values

    def _add_reply(self, content: list[Row]) -> None:
        message = messages.plain("assistant/message", None, self._version, self._turns.config)
        row = self._writer.new_row(
            "assistant/message", self._writer.reply_data(message | {"content": content})
        )
        self._prepare_reply(row)
        if self._rescue.write(row):
            self._changes.note("restored", "a reply")

    def _restore_reply(self) -> None:
        """From chunks that ended well, and that no reply has claimed."""
        if (attempt := self._writer.attempt) and attempt.is_finished and self._turns.in_step:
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
        message = messages.message_in(row)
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
            if self._rescue.write(self._writer.new_row("user/message", prompt)):
                self._changes.note("restored", "a prompt")
        self._set(row, self._writer.place)

    def _prepare_reply(self, row: Row) -> None:
        if self._turns.calls:
            self._writer.close_step()
        self._prepare_chunk(row)
        if self._version < 2:
            row["sourceEventSeqs"] = list(self._writer.attempt.seqs) if self._writer.attempt else []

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

    def _prepare_permissions(self, row: Row) -> None:
        """dsh's own presets are named after the sandbox modes that they set."""
        self._promised_sandbox = row["data"].get("preset")
        self._sandbox = row["data"].get("mode", self._sandbox)

    def _prepare_descriptor(self, row: Row) -> None:
        if self._needs.is_upgraded or row["data"].get("version") != 2:
            self._set(row, {"version": 3})

    def _prepare_catalog(self, row: Row) -> None:
        child_id = row["data"].get("childId")
        if child := type(child_id) is str and self._needs.children.get(child_id):
            self._set(row, {"childCreatedAt": child.created_at})
            if child.mode:
                self._set(row, {"version": 0, "mode": child.mode, "label": child.label})


_PREPARATIONS: dict[str, Callable[[Mender, Row], bool | None]] = {
    "turn/start": Mender._prepare_turn_start,
    "turn/end": Mender._prepare_turn_end,
    "step/start": Mender._prepare_step_start,
    "step/end": Mender._prepare_step_end,
    "user/message": Mender._prepare_prompt,
    "system/message": Mender._prepare_in_step,
    "developer/message": Mender._prepare_in_step,
    "assistant/message": Mender._prepare_reply,
    **dict.fromkeys(("assistant/attempt", *CHUNKS), Mender._prepare_chunk),
    "tool/call": Mender._prepare_call,
    "tool/result": Mender._prepare_result,
    **dict.fromkeys(("request/header", "request/context"), Mender._prepare_request),
    **dict.fromkeys(("llm/retry", "llm/retry-started"), Mender._prepare_retry),
    **dict.fromkeys(("compaction/start", "compaction/end"), Mender._prepare_compaction),
    **dict.fromkeys(("permission/preset", "sandbox/mode"), Mender._prepare_permissions),
    DESCRIPTOR: Mender._prepare_descriptor,
    "subagent/catalog": Mender._prepare_catalog,
}
