"""Mends one value of a row at a time: gives it a neutral value if it needs one, and else leaves it out."""

from typing import Any

from dsh_steward.worker.dsh.compose import new_id
from dsh_steward.worker.dsh.repair import messages
from dsh_steward.worker.dsh.validation.flaw import FieldPath, Row
from dsh_steward.worker.dsh.validation.shapes import member
from dsh_steward.worker.dsh.validation.views import DESCRIPTOR

# Where permissions are illegible, the strictest stand in.
_NEUTRAL: dict[str, Row] = {
    "sandbox/mode": {"mode": "read-only"},
    "approval/policy": {"policy": "ask"},
    "turn/end": {"reason": {"kind": "interrupted"}},
    "request/header": {"reason": "resume"},
    "agent/inbox/spliced": {"inserted": [], "start": 0, "target": "next-turn"},
    "assistant/message": {"stream": []},
    "compaction/summary": {"shadowedTokenCount": 0, "provider": messages.UNKNOWN, "model": messages.UNKNOWN},
    "compaction/prune": {"shadowedTokenCount": 0},
    DESCRIPTOR: {"version": 3, "provider": "spawn", "mode": "one-shot", "label": "subagent"},
}
_NONE = object()


class FieldMender:
    """For one row. `twin` is another record of its data or its message, such as a prompt's queued copy."""

    def __init__(self, row: Row, version: int, config: Row, twin: Row) -> None:
        self._row = row
        self._version = version
        self._config = config
        self._twin = dict(twin)
        self._filled: list[tuple[object, str | int]] = []  # each gets one value, and is then left out

    def mend(self, path: FieldPath) -> bool:
        """False if nothing but the row itself is left to give up."""
        if path[:2] == ("data", "stream") and self._row["type"] == "assistant/message":
            path = path[:2]
        if self._mend_message(path):
            return True
        while path not in ((), ("data",), ("type",), ("surfaceOp",)) and path[0] != "surfaceOp":
            if self._mend_value(_at(self._row, path[:-1]), path):
                return True
            path = path[:-1]
        return False

    def _message_path(self, path: FieldPath) -> FieldPath | None:
        """The start of `path` that leads to a message."""
        kind = self._row["type"]
        if kind == "agent/inbox/spliced":
            return path[:3] if path[1:2] == ("inserted",) else None
        if kind == "user/message":
            return ("data",)
        return ("data", "message") if kind in messages.ROLES and path[1:2] == ("message",) else None

    def _mend_message(self, path: FieldPath) -> bool:
        start = self._message_path(path)
        if not start or len(path) <= len(start) or type(message := _at(self._row, start)) is not dict:
            return False
        key, rest = path[len(start)], path[len(start) + 1 :]
        kind = self._row["type"] if self._row["type"] in messages.ROLES else "user/message"
        if key == "content" and type(message.get("source")) is dict:
            message["source"].pop("replayState", None)  # it describes the content block by block
        if key in self._twin:
            return self._set(message, key, self._twin.pop(key))
        if key == "source" and rest[:1] in ((), ("kind",), ("provider",), ("model",), ("plugin",)):
            return self._fill(message, key, self._source(kind, message.get(key), rest))
        if key == "content" and not rest:
            return self._fill(message, key, messages.legible_blocks(message.get(key)))
        if key == "content" and type(block := _at(message, (key, rest[0]))) is str:
            return self._set(message[key], rest[0], {"type": "text", "text": block})
        value = {"id": new_id(), "role": messages.ROLES[kind]}.get(str(key), _NONE)
        return self._fill(message, key, value)

    def _source(self, kind: str, old: Any, rest: FieldPath) -> Row:
        source = messages.source_for(kind, old, self._version, self._config)
        if self._version < 4 or not rest:
            return source
        # Version 4 allows any other fields, so they can stay.
        return {key: value for key, value in old.items() if key != "plugin"} | source

    def _mend_value(self, holder: Any, path: FieldPath) -> bool:
        key = path[-1]
        if type(holder) is list and type(key) is int and key < len(holder):
            del holder[key]
            return True
        if type(holder) is not dict:
            return False
        return self._fill(holder, key, self._neutral(holder, path)) or holder.pop(key, _NONE) is not _NONE

    def _neutral(self, holder: Row, path: FieldPath) -> Any:
        key = str(path[-1])
        if len(path) == 2 and path[0] == "data":
            return (_NEUTRAL.get(self._row["type"], {}) | self._twin).get(key, _NONE)
        if path[-3:-2] != ("content",):
            return _NONE
        if member(holder, "type") == "tool-call":
            return {"id": f"call_{new_id()}", "name": messages.UNKNOWN, "arguments": "{}"}.get(key, _NONE)
        return "text" if key == "type" and messages.is_text(holder.get("text")) else _NONE

    def _fill(self, holder: Row, key: str | int, value: Any) -> bool:
        if value is _NONE or any(each is holder and name == key for each, name in self._filled):
            return False
        self._filled.append((holder, key))
        return self._set(holder, key, value)

    @staticmethod
    def _set(holder: Any, key: str | int, value: Any) -> bool:
        holder[key] = value
        return True


def _at(value: Any, path: FieldPath) -> Any:
    for step in path:
        is_index = type(value) is list and type(step) is int and step < len(value)
        value = value[step] if is_index else member(value, str(step))
    return value
