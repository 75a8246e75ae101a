"""Gets one row past the checks: as it is, with some fields mended, or with its words alone."""

import copy
from contextlib import suppress

from dsh_steward.worker.dsh import compose
from dsh_steward.worker.dsh.repair import messages
from dsh_steward.worker.dsh.repair.changes import Changes
from dsh_steward.worker.dsh.repair.fields import FieldMender
from dsh_steward.worker.dsh.repair.needs import Needs
from dsh_steward.worker.dsh.repair.prompts import Prompts
from dsh_steward.worker.dsh.repair.writer import Writer
from dsh_steward.worker.dsh.validation import streams
from dsh_steward.worker.dsh.validation.flaw import Flaw, Row
from dsh_steward.worker.dsh.validation.shapes import member
from dsh_steward.worker.dsh.validation.views import DESCRIPTOR
from dsh_steward.worker.dsh.validation.vocabulary import CHUNKS

MAX_MENDS_OF_A_ROW = 100


class Rescue:
    def __init__(self, writer: Writer, prompts: Prompts, needs: Needs, changes: Changes) -> None:
        self._writer = writer
        self._version = writer.version
        self._prompts = prompts
        self._needs = needs
        self._changes = changes

    def write(self, row: Row) -> bool:
        """False if nothing of it can be kept."""
        flaw = self._try(row)
        if flaw and row["type"] not in CHUNKS:
            flaw = self._mend(row, flaw)
        if not flaw and row["type"] == "user/message":
            self._prompts.note_delivered(row["data"])
        return not flaw

    def _try(self, row: Row) -> Flaw | None:
        try:
            with self._prompts.watching(row):
                self._writer.write(row)
        except Flaw as flaw:
            return flaw
        return None

    def _mend(self, row: Row, flaw: Flaw | None) -> Flaw | None:
        original, twin = copy.deepcopy(row["data"]), self._twin(row)
        fields = FieldMender(row, self._version, self._writer.turns.config, copy.deepcopy(twin))
        for _ in range(MAX_MENDS_OF_A_ROW):
            if not flaw or not (self._disown_chunks(row, flaw) or self._mend_field(row, flaw, fields)):
                break
            flaw = self._try(row)
        if flaw and self._make_plain(row, original, twin):
            flaw = self._try(row)
        if not flaw:
            self._changes.note("mended", row["type"])
        return flaw

    def _twin(self, row: Row) -> Row:
        if row["type"] == "user/message":
            return self._prompts.queued_copy(row["data"])
        if row["type"] == DESCRIPTOR:
            return self._needs.descriptor
        if row["type"] == "assistant/message":
            attempt = self._writer.attempt
            with suppress(Flaw):
                if content := streams.replay(
                    attempt.stream if attempt else row["data"].get("stream")
                ).content():
                    return {"content": content}
        return {}

    def _disown_chunks(self, row: Row, flaw: Flaw) -> bool:
        """A reply that its chunks do not add up to stands without them."""
        if self._version < 2 and flaw.path[:2] == ("data", "stream") and row.get("sourceEventSeqs"):
            row["sourceEventSeqs"] = []
            return True
        return False

    def _mend_field(self, row: Row, flaw: Flaw, fields: FieldMender) -> bool:
        if row["type"] == "tool/result" and flaw.path[:2] == ("data", "message"):
            return False  # its parts depend on each other, so it is written anew
        if not fields.mend(flaw.path):
            return False
        is_emptied = "content" in flaw.path and member(messages.message_in(row), "content") == []
        return not (is_emptied and row["type"] in messages.SPOKEN)

    def _make_plain(self, row: Row, data: Row, twin: Row) -> bool:
        kind, writer, old = row["type"], self._writer, messages.message_in(row | {"data": data})
        if kind == "session/title" and messages.is_text(data.get("title")):
            row["data"] = compose.title(data["title"]).data
            return True
        if row.get("surfaceOp") != "append" or kind not in ("tool/result", *messages.SPOKEN):
            return False
        row.pop("sourceEventSeqs", None)
        if kind == "tool/result":
            call_id = messages.call_ids(old)[0]
            writer.start_call(call_id)
            row["data"] = writer.place | {"message": messages.plain_result(self._version, call_id, old)}
            return True
        message = messages.plain(kind, old, self._version, writer.turns.config)
        message["content"] = message["content"] or messages.legible_blocks(twin.get("content"))
        row["data"] = message if kind == "user/message" else writer.reply_data(message)
        if kind == "assistant/message" and self._version < 2:
            row["sourceEventSeqs"] = []
        return bool(message["content"])
