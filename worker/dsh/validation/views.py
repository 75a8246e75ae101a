"""What dsh works out from a log to show it and to resume it: its title, queue, token counts and more.

dsh reads these events with no check, and fails on what it computes from them. It can then still hand
out the history, but neither its page nor a prompt gets further.
"""

import os
from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta

from dsh_steward.worker.dsh.validation.flaw import FieldPath, Flaw, Row
from dsh_steward.worker.dsh.validation.shapes import (
    Count,
    Positive,
    Shape,
    Text,
    either,
    exactly,
    having,
    list_of,
    member,
    one_of,
    optional,
    require,
    variant,
)
from dsh_steward.worker.dsh.validation.surface import message_of
from dsh_steward.worker.dsh.validation.vocabulary import END_OF_SEED, SURFACE

SANDBOX_MODES = ("read-only", "workspace-write", "danger-full-access")
TODO_STATES = one_of("pending", "in_progress", "completed")
DESCRIPTOR = "subagent/descriptor"

_NAMES = optional(list_of(str))
_DESCRIPTOR = either(
    variant("mode", "one-shot", version=one_of(3), provider=str, label=optional(str)),
    variant(
        "mode",
        "continuable",
        version=one_of(3),
        provider=str,
        label=str,
        **dict.fromkeys(("agentProvider", "agentModel", "agentReasoningEffort", "persona"), optional(str)),
        toolFilter=optional(
            exactly(lambda it: (it.allow, it.deny) != (None, None), allow=_NAMES, deny=_NAMES)
        ),
    ),
)
_CATALOG = exactly(version=Any, childId=Any, childCreatedAt=Any, mode=Any, label=optional(Any))
_SPLICE = having(
    target=one_of("next-turn", "next-step"), start=Count, removedCount=optional(either(Count, None))
)
_TOKENS = either(Count, bool, None)  # JavaScript adds up any of these
USAGE = having(
    inputTokens=_TOKENS,
    outputTokens=_TOKENS,
    cacheReadTokens=optional(_TOKENS),
    cacheWriteTokens=optional(_TOKENS),
)
_PRICE = having(shadowedTokenCount=either(int, bool, None))
_SIZED_FIELDS = {"text": ("text",), "reasoning": ("text",), "tool-call": ("name", "arguments")}

# Only the last event of each of these types counts.
_SETTINGS: dict[str, Shape] = {
    "session/title": having(title=either(Text, None)),
    "agent-preset/selected": having(agentPreset=either(str, None)),
    "working-directory/change": having(cwd=either(Annotated[str, Meta(pattern=f"^{os.sep}")], None)),
    "sandbox/mode": having(mode=optional(one_of(*SANDBOX_MODES, None))),
    "request/context": having(contextWindow=optional(Positive)),
    "model/selection": either(having(provider=Text, model=Text, reasoningEffort=optional(Text)), None),
    "todo/write": having(todos=either(list_of(having(content=str, status=TODO_STATES)), None)),
    "plan/mode": having(active=bool),
}
_READ_BLINDLY = frozenset({*_SETTINGS, "permission/preset", "approval/policy"}) - {"model/selection"}


class Views:
    def __init__(self, is_subagent: bool) -> None:
        self.flaws: dict[str, tuple[Row, Flaw]] = {}  # what stands, by the type that can lift it
        self.inbox: dict[str, list[Any]] = {"next-turn": [], "next-step": []}  # the waiting messages
        self.descriptors: list[Any] = []  # a subagent's own, which say how it was started
        self.preset_choice: Row | None = None
        self._is_subagent = is_subagent
        self._times_turns = False  # dsh does so from a descriptor on
        self._priced: Row | None = None  # a compaction's count of what the next event replaces

    def see(self, row: Row) -> Flaw | None:
        """Notes the row's flaw, if it has one, and returns it."""
        kind = row["type"]
        try:
            if see := _SEEING.get(kind):
                see(self, row)
        except Flaw as flaw:
            is_replaceable = (kind in _SETTINGS or kind == DESCRIPTOR) and row["data"] is not None
            if is_replaceable or "" not in self.flaws:
                self.flaws[kind if is_replaceable else ""] = (row, flaw)
            return flaw
        return None

    def _setting(self, row: Row) -> None:
        self.flaws.pop(row["type"], None)
        if row["data"] is None and row["type"] in _READ_BLINDLY:
            raise Flaw("is null", ("data",))
        if row["type"] in _SETTINGS and (type(row["data"]) is dict or row["type"] != "sandbox/mode"):
            require(row["data"], _SETTINGS[row["type"]])
        if row["type"] == "agent-preset/selected":
            self.preset_choice = row["data"]

    def _start_turn(self, _: Row) -> None:
        self.flaws.pop("todo/write", None)

    def _end_turn(self, row: Row) -> None:
        if self._times_turns and row["data"].get("reason") is None:
            raise Flaw("is missing", ("data", "reason"))

    def _end_seed(self, row: Row) -> None:
        if row["data"].get("inherited") is True:
            self.descriptors = []

    def _descriptor(self, row: Row) -> None:
        self._times_turns = True
        self.flaws.pop(DESCRIPTOR, None)
        self.descriptors = [*self.descriptors[:1], row["data"]]
        if self._is_subagent:
            require(row["data"], _DESCRIPTOR)

    def _catalog(self, row: Row) -> None:
        require(row["data"], _CATALOG)

    def _splice(self, row: Row) -> None:
        data = row["data"]
        require(data, _SPLICE)
        waiting, start = self.inbox[data["target"]], data["start"]
        end = start + (data.get("removedCount") or 0)
        if end > len(waiting):
            raise Flaw("it changes queued input that is not there")
        inbox = self.inbox | {data["target"]: [*waiting[:start], *data["inserted"], *waiting[end:]]}
        ids = [repr(message.get("id", ...)) for messages in inbox.values() for message in messages]
        if len(set(ids)) < len(ids):
            raise Flaw("it queues a message that is already waiting")
        self.inbox = inbox

    def _price(self, row: Row) -> None:
        require(row["data"], _PRICE)
        self._priced = row

    def _message(self, row: Row) -> None:
        at: FieldPath = ("data",) if row["type"] == "user/message" else ("data", "message")
        for index, block in enumerate(message_of(row)["content"]):
            if block is None:
                raise Flaw("is null", (*at, "content", index))
            kind = block.get("type") if type(block) is dict else None
            for key in _SIZED_FIELDS.get(kind, ()) if type(kind) is str else ():
                if type(block.get(key)) not in (str, list):
                    raise Flaw("is not text", (*at, "content", index, key))
        if row["surfaceOp"] != "append" and self._priced and self._priced["seq"] == row["seq"] - 1:
            priced, replaced = self._priced["data"]["shadowedRange"], row["surfaceOp"]
            if (priced["start"], priced["end"]) != (replaced["startSeq"], replaced["endSeq"]):
                raise Flaw("it replaces other messages than the compaction counted")

    def _attempt(self, row: Row) -> None:
        data = row["data"]
        _read_to_first_token(data["stream"])
        if row["type"] == "assistant/message" and "usage" in data:
            require(data["usage"], USAGE, ("data", "usage"))
            return
        for index in reversed(range(len(data["stream"]))):
            if member(chunk := _chunk(data["stream"][index]), "type") == "usage":
                if "usage" in chunk:
                    require(chunk["usage"], USAGE, ("data", "stream", index, "chunk", "usage"))
                return

    def _reply(self, row: Row) -> None:
        self._message(row)
        self._attempt(row)


def _chunk(record: Any) -> Any:
    if record is None or (member(record, "type") == "chunk" and record.get("chunk") is None):
        raise Flaw("has an empty record", ("data", "stream"))
    return record["chunk"] if member(record, "type") == "chunk" else None


def _read_to_first_token(stream: list[Any]) -> None:
    """dsh times the first token, and looks no further."""
    for record in stream:
        kind = member(record, "type")
        if kind == "chunk":
            if member(_chunk(record), "type") in ("text-delta", "reasoning-delta", "tool-call-delta"):
                return
            continue
        pieces = member(record, "args" if kind == "tool-call-chunks" else "texts")
        is_named = kind == "tool-call-chunks" and "name" in record
        if pieces is None and not is_named:
            raise Flaw("has a record with no text", ("data", "stream"))
        if is_named or (type(pieces) in (list, str) and any(piece != "" for piece in pieces)):
            if type(record.get("time0")) in (str, dict):
                raise Flaw("has a record whose time is no number", ("data", "stream"))
            return


_SEEING: dict[str, Callable[[Views, Row], None]] = {
    **dict.fromkeys({*_SETTINGS, *_READ_BLINDLY}, Views._setting),
    **dict.fromkeys(SURFACE, Views._message),
    "assistant/message": Views._reply,
    "assistant/attempt": Views._attempt,
    "turn/start": Views._start_turn,
    "turn/end": Views._end_turn,
    "agent/inbox/spliced": Views._splice,
    "compaction/summary": Views._price,
    "compaction/prune": Views._price,
    "subagent/catalog": Views._catalog,
    DESCRIPTOR: Views._descriptor,
    END_OF_SEED: Views._end_seed,
}
