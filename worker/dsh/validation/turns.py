"""Turns hold steps, and a step holds a reply with its tool calls, their results and its retries."""

import json
import re
from typing import Any

from msgspec import Struct

from dsh_steward.worker.dsh.validation.flaw import Flaw, Row
from dsh_steward.worker.dsh.validation.shapes import member

# dsh compares a result with this text before it accepts one for a call that never started.
_NOT_STARTED = (
    "The tool call was interrupted before the Harness recorded it as started. Retry it if it is still needed."
)

sorted_json = json.JSONEncoder(sort_keys=True, check_circular=False).encode


class Call(Struct):
    block: Row  # as the reply asked for it
    is_started: bool = False


def same(one: Row, other: Row, *keys: str) -> bool:
    """As JavaScript compares: absent is not null, and true is not 1."""
    return all(_is_same(one.get(key, ...), other.get(key, ...)) for key in keys)


def _is_same(one: object, other: object) -> bool:
    is_nested = isinstance(one, dict | list)
    return type(one) is type(other) and (
        sorted_json(one) == sorted_json(other) if is_nested else one == other
    )


class Turns:
    def __init__(self) -> None:
        self.turn = 0  # the latest, open or not
        self.step = 0
        self.in_turn = False
        self.in_step = False
        self.calls: dict[str, Call] = {}  # those without a result
        self.config: Row = {}  # of the latest request
        self._dispatches: dict[str, Row] = {}  # those that have not ended
        self._roots: dict[str, str] = {}
        self._chains: dict[tuple[Any, ...], tuple[str, int]] = {}
        self._retries: dict[tuple[str, int], tuple[int, int] | None] = {}  # None once it has started

    def require_turn(self, _: Row) -> None:
        if not self.in_turn:
            raise Flaw("it lies outside a turn")

    def is_open(self, data: Row) -> bool:
        turn, step = data.get("turn"), data.get("step")
        return self.in_step and turn == self.turn and step == self.step and type(turn) is type(step) is int

    def require_step(self, row: Row) -> None:
        if not self.is_open(row["data"]):
            raise Flaw(
                "it names another step than the open one" if self.in_step else "it lies outside a step"
            )

    def start_turn(self, row: Row) -> None:
        if self.in_turn:
            raise Flaw(f"turn {self.turn} has not ended")
        if row["data"]["turn"] != self.turn + 1:
            raise Flaw(f"it starts turn {row['data']['turn']} where turn {self.turn + 1} belongs")
        self.turn, self.step, self.in_turn = self.turn + 1, 0, True

    def end_turn(self, row: Row) -> None:
        if not self.in_turn or row["data"]["turn"] != self.turn:
            raise Flaw("it ends a turn that is not open")
        if self.in_step:
            raise Flaw(f"step {self.step} has not ended")
        self.in_turn = False

    def start_step(self, row: Row) -> None:
        self.require_turn(row)
        if self.in_step:
            raise Flaw(f"step {self.step} has not ended")
        if row["data"]["turn"] != self.turn or row["data"]["step"] != self.step + 1:
            raise Flaw(f"step {self.step + 1} of turn {self.turn} belongs here")
        self.step, self.in_step = self.step + 1, True

    def end_step(self, row: Row) -> None:
        self.require_step(row)
        if self.calls:
            raise Flaw("a tool call of this step has no result")
        self.in_step = False

    def request(self, row: Row) -> None:
        self.require_turn(row)
        self.config = row["data"]["header"]["config"]

    def reply(self, row: Row) -> None:
        self.require_step(row)
        asked: dict[str, Call] = {}
        for index, block in enumerate(row["data"]["message"]["content"]):
            if block.get("type") == "tool-call":
                if block["id"] in asked or block["id"] in self.calls:
                    raise Flaw("is that of another call", ("data", "message", "content", index, "id"))
                asked[block["id"]] = Call(block)
        self.calls |= asked

    def start_call(self, row: Row) -> None:
        self.require_step(row)
        call = self.calls.get(row["data"]["callId"])
        if not call or call.is_started or not same(call.block, row["data"], "name", "arguments"):
            raise Flaw("it matches no call that the reply asked for")
        call.is_started = True

    def end_call(self, row: Row) -> None:
        if row["surfaceOp"] != "append":
            self.require_turn(row)
            return
        self.require_step(row)
        call_id = row["data"]["message"]["toolCallId"]
        if call_id not in self.calls:
            raise Flaw("it answers no open tool call")
        if not self.calls[call_id].is_started and not _says_not_started(row):
            raise Flaw("it answers a tool call that never started")
        del self.calls[call_id]

    def dispatch(self, row: Row) -> None:
        """A tool call that a program makes from within another."""
        self.require_turn(row)
        data = row["data"]
        call_id, root, parent = data["subCallId"], data["rootCallId"], data["parentCallId"]
        if parent != root and self._roots.get(parent) != root:
            raise Flaw("its parent belongs to another call")
        if row["type"].endswith("start"):
            if call_id in self._roots:
                raise Flaw("it repeats a nested call")
            self._roots[call_id], self._dispatches[call_id] = root, data
        elif same(self._dispatches.get(call_id, {}), data, "rootCallId", "parentCallId", "name", "arguments"):
            del self._dispatches[call_id]
        else:
            raise Flaw("it matches no nested call that is under way")

    def schedule_retry(self, row: Row) -> None:
        data = row["data"]
        place, retry_id = (data["turn"], data["step"]), data["retryId"]
        if not self.in_turn or place != (self.turn, self.step):
            raise Flaw("it names another step than the latest")
        if not same(data, self.config, "provider"):
            raise Flaw("it names another provider than the request")
        chain = (*place, data.get("provider"), repr(data.get("policyKey", ...)))
        chain_id, count = self._chains.get(chain, (retry_id, 0))
        if (retry_id, data["retry"]) != (chain_id, count + 1) or (retry_id, count + 1) in self._retries:
            raise Flaw("it does not follow the retry before it")
        self._chains[chain] = (retry_id, count + 1)
        self._retries[retry_id, count + 1] = place

    def start_retry(self, row: Row) -> None:
        data = row["data"]
        if self._retries.get((data["retryId"], data["retry"])) != (data["turn"], data["step"]):
            raise Flaw("it starts a retry that is not waiting")
        self._retries[data["retryId"], data["retry"]] = None


def is_interruption_id(message_id: str, call_id: str) -> bool:
    return bool(re.fullmatch(rf"interrupted-tool-result-{re.escape(call_id)}-(0|[1-9]\d*)", message_id))


def _says_not_started(row: Row) -> bool:
    message, error = row["data"]["message"], row["data"].get("error")
    if (member(error, "name"), member(error, "code")) != ("ToolNotStartedError", "TOOL_NOT_STARTED"):
        return False
    said = [(member(block, "type"), member(block, "text")) for block in message["content"]]
    return "sourceEventSeqs" not in row and (
        message["id"].startswith(f"forked-tool-result-{message['toolCallId']}-")
        or (is_interruption_id(message["id"], message["toolCallId"]) and said == [("text", _NOT_STARTED)])
    )
