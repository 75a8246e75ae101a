"""The chunks that a reply arrived in. Before dsh stores an upgraded log, it replays each stream."""

from typing import Any

from dsh_steward.worker.dsh.validation.flaw import Flaw, Row
from dsh_steward.worker.dsh.validation.shapes import (
    Count,
    Integer,
    Object,
    Shape,
    Text,
    either,
    list_of,
    member,
    optional,
    require,
    variant,
)

CHUNK_TYPES = (
    "block-start",
    "block-end",
    "text-delta",
    "reasoning-delta",
    "tool-call-delta",
    "usage",
    "finish",
)
_AT = ("data", "stream")


def runs(**fields: Shape) -> dict[str, Shape]:
    """The shapes of a run of deltas, by its type."""
    fields |= {"index": Count, "dt": list_of(Integer)}
    texts = {"texts": list_of(str, at_least=1)}
    calls = {"args": list_of(str, at_least=1), "id": Text, "name": optional(str)}
    return {
        kind: variant("type", kind, _has_a_time_for_each, **fields, **own)
        for kind, own in (("text-chunks", texts), ("reasoning-chunks", texts), ("tool-call-chunks", calls))
    }


def _has_a_time_for_each(run: Any) -> bool:
    return len(run.dt) + 1 == len(getattr(run, "texts", None) or run.args)


_STREAM = list_of(either(variant("type", "chunk", time=Integer, chunk=Object), *runs(time0=Integer).values()))


class Replay:
    """Puts a reply together again from its stream."""

    def __init__(self, stream: list[Any]) -> None:
        self.usage: Any = ...
        self._finish: Row = {}
        self._open: dict[str, Row] = {}  # by index
        self._ended: dict[str, Any] = {}
        for record in stream:
            self._add(record["chunk"] if record["type"] == "chunk" else _as_delta(record))

    def _add(self, chunk: Row) -> None:
        kind, index = chunk.get("type"), repr(chunk.get("index"))
        if kind not in CHUNK_TYPES or (kind == "block-end" and chunk.get("block") is None):
            raise Flaw("holds a chunk that dsh cannot read", _AT)
        if kind == "usage":
            self.usage = chunk.get("usage", ...)
        elif kind == "finish":
            self._finish = chunk
        else:
            block_type = chunk.get("blockType") if kind == "block-start" else kind.removesuffix("-delta")
            block = self._open.setdefault(index, {"type": block_type, "text": "", "arguments": ""})
            if kind == "block-end":
                self._ended.setdefault(index, chunk["block"])
            elif kind == "tool-call-delta":
                block["id"], block["name"] = chunk.get("id"), chunk.get("name") or block.get("name")
                block["arguments"] += str(chunk.get("argumentsDelta"))
            elif kind != "block-start":
                block["text"] += str(chunk.get("text"))

    def _blocks(self) -> list[Any]:
        return [self._ended.get(index) or _closed(block, index) for index, block in self._open.items()]

    def _is_kept(self, block: Any) -> bool:
        """A reply that ran out of tokens makes no calls."""
        is_cut_short = member(self._finish.get("reason"), "kind") == "max-tokens"
        return not (is_cut_short and member(block, "type") == "tool-call")

    def content(self, is_interrupted: bool = False) -> list[Any]:
        if not is_interrupted:
            return list(filter(self._is_kept, self._blocks()))
        spoken = (block for block in self._blocks() if member(block, "type") in ("text", "reasoning"))
        return [block for block in spoken if str(block.get("text")).strip()]

    @property
    def replay_state(self) -> Any:
        state, blocks = self._finish.get("replayState", ...), self._blocks()
        if type(state) is not dict or "blocks" not in state:
            return state
        if type(state["blocks"]) is not list or len(state["blocks"]) != len(blocks):
            return ...
        kept = [each for each, block in zip(state["blocks"], blocks, strict=True) if self._is_kept(block)]
        return state if len(kept) == len(blocks) else {"response": state.get("response"), "blocks": kept}


def _as_delta(run: Row) -> Row:
    if run["type"] == "tool-call-chunks":
        return run | {"type": "tool-call-delta", "argumentsDelta": "".join(run["args"])}
    return run | {"type": run["type"].replace("chunks", "delta"), "text": "".join(run["texts"])}


def _closed(block: Row, index: str) -> Row:
    if block["type"] != "tool-call":
        return {"type": block["type"], "text": block["text"]}
    call = {"id": block.get("id") or f"call-{index}", "name": block.get("name") or ""}
    return {"type": "tool-call", **call, "arguments": block["arguments"]}


def replay(stream: object) -> Replay:
    require(stream, _STREAM, _AT)
    assert isinstance(stream, list)
    return Replay(stream)


def require_agreement(row: Row) -> None:
    data = row["data"]
    replayed = replay(data["stream"])
    if row["type"] == "assistant/message" and data["stream"]:
        message = data["message"]
        stored = (message["content"], data.get("usage", ...), message["source"].get("replayState", ...))
        if stored != (
            replayed.content(data.get("interrupted") is True),
            replayed.usage,
            replayed.replay_state,
        ):
            raise Flaw("does not add up to the reply", _AT)
