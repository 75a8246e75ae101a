"""Forms from before dsh's first release, which version 0 logs may still hold and the upgrade accepts."""

from collections.abc import Callable
from typing import Any

from dsh_steward.worker.dsh.compose import new_id
from dsh_steward.worker.dsh.validation.flaw import Row
from dsh_steward.worker.dsh.validation.shapes import is_count, member

_RENAMED = {f"compact/{name}": f"compaction/{name}" for name in ("start", "summary", "end", "prune")}


class EarlyForms:
    """Gives such a row in its released form. Whatever is wrong with it is left for the checks to find."""

    def __init__(self) -> None:
        self._compaction_id: Any = None

    def released(self, row: Row) -> Row:
        kind: str = _RENAMED.get(row["type"]) or row["type"]
        data = row["data"]
        if type(data) is not dict:
            return row
        if kind == "steering/message" and is_count(data.get("turn")):
            kind = "user/message"
            data = data["message"] if data.keys() == {"turn", "message"} else _without(data, "turn")
        if type(data) is dict:
            data = self._with_compaction_id(kind, _FORMS[kind](data) if kind in _FORMS else data)
        return row if data is row["data"] and kind == row["type"] else row | {"type": kind, "data": data}

    def _with_compaction_id(self, kind: str, data: Row) -> Row:
        if kind == "compaction/start":
            self._compaction_id = data.get("compactionId", new_id())
        owner = {"compactionId": self._compaction_id} if self._compaction_id else {}
        if kind in ("compaction/end", "session/end-seed"):
            self._compaction_id = None
        if owner and kind in ("compaction/start", "compaction/summary", "compaction/end"):
            return owner | data
        if owner and kind == "user/message" and member(data.get("source"), "plugin") == "compact":
            return data | {"source": owner | data["source"]}
        return data


def _without(data: Row, *keys: str) -> Row:
    return {key: value for key, value in data.items() if key not in keys}


def _turn_start(data: Row) -> Row:
    kind = member(data.get("trigger"), "kind")
    return _without(data, "trigger") if type(kind) is str and kind else data


def _turn_end(data: Row) -> Row:
    reason: Any = data.get("reason")
    if reason in ({"kind": "aborted"}, {"kind": "disposed"}):
        return data | {"reason": {"kind": "aborted", "reason": {"kind": "legacy"}}}
    if member(reason, "kind") != "error" or "error" in reason or not is_count(reason.get("step")):
        return data
    rest = _without(reason, "kind", "step")
    error = rest["failure"] if rest.keys() == {"failure"} else {"code": "UNKNOWN"} | rest
    return data | {"reason": {"kind": "error", "error": error}}


def _request_header(data: Row) -> Row:
    is_early = type(member(data.get("header"), "messagePrefix")) is list
    return data | {"header": _without(data["header"], "messagePrefix")} if is_early else data


def _retry(data: Row) -> Row:
    chain = [data.get(key) for key in ("turn", "step", "provider", "policyKey")]
    return data if "retryId" in data else data | {"retryId": repr(chain)}


def _user_message(data: Row) -> Row:
    if "id" not in data and "role" not in data:
        data = data | {"id": new_id(), "role": "user"}
    if member(data.get("source"), "kind") == "goal" and "change" in data["source"]:
        return data | {"source": {"kind": "plugin", "plugin": "goal"}}
    return data


def _assistant_message(data: Row) -> Row:
    if "message" in data or "content" not in data or type(data.get("provenance")) is not dict:
        return data
    source = data["provenance"] | {"kind": "model"}
    message = {"id": new_id(), "role": "assistant", "content": data["content"], "source": source}
    return _without(data, "content", "provenance") | {"message": message}


def _tool_result(data: Row) -> Row:
    if "message" in data or not data.keys() >= {"callId", "content", "isError"}:
        return data
    call = data["callId"]
    block = {
        "type": "tool-result",
        "toolCallId": call,
        "content": data["content"],
        "isError": data["isError"],
    }
    message = {"id": new_id(), "role": "user", "content": [block], "source": {"kind": "tool", "callId": call}}
    return _without(data, "callId", "content", "isError") | {"message": message}


_FORMS: dict[str, Callable[[Row], Row]] = {
    "turn/start": _turn_start,
    "turn/end": _turn_end,
    "request/header": _request_header,
    "llm/retry": _retry,
    "user/message": _user_message,
    "assistant/message": _assistant_message,
    "tool/result": _tool_result,
}
