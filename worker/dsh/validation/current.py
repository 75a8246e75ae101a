"""What dsh requires of each version 4 event by itself. It allows fields that it does not know."""

import re
from collections.abc import Callable
from typing import Any

from dsh_steward.worker.dsh.validation.flaw import FieldPath, Flaw, Row
from dsh_steward.worker.dsh.validation.shapes import (
    Array,
    Count,
    Object,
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
)
from dsh_steward.worker.dsh.validation.vocabulary import DELIVERY, END_OF_SEED

IMAGE_TYPES = one_of("image/png", "image/jpeg", "image/webp", "image/gif")
REQUEST_REASONS = one_of("initial", "resume", "change", "series")
ADAPTER_DEFAULTS = exactly(reasoningEffort=optional(one_of(True)), maxTokens=optional(one_of(True)))
TOOL_CHANGES = ("tool-addition", "tool-removal")
MESSAGE_LISTS = {"agent/inbox/spliced": "inserted", "session/title-llm-request": "messages"}

_FOREIGN_BLOCKS = ("tool-result", *TOOL_CHANGES)
_MESSAGE: FieldPath = ("data", "message")
_STEP = {"turn": Count, "step": Count}
_SOURCE = having(kind=Text)
_SPAN = {"shadowedRange": having(start=Count, end=Count), "shadowedSeqs": list_of(Count)}
_DISPATCH = having(subCallId=Text, rootCallId=Text, parentCallId=Text)
_RETRY = having(retryId=Text, retry=Count, **_STEP)
_TOOL_CALL = having(id=Text)
_TOOL_CHANGE = having(toolName=Text)
_SYSTEM_BLOCKS = {
    "text": having(text=str),
    "reasoning": having(text=str),
    "tool-call": having(id=Text, name=Text, arguments=str),
    "image": having(
        attachment=having(
            attachmentId=Text,
            mediaType=IMAGE_TYPES,
            bytes=Count,
            width=Positive,
            height=Positive,
            name=optional(str),
            originalDimensions=optional(having(width=Positive, height=Positive)),
        )
    ),
}


def _message(role: str, source: Shape = _SOURCE, content: Shape = Array, **more: Shape) -> Shape:
    return having(id=Text, role=one_of(role), source=source, content=content, **more)


SHAPES: dict[str, Shape] = {
    "turn/start": having(turn=Count),
    "turn/end": having(turn=Count),
    "step/start": having(**_STEP),
    "step/end": having(**_STEP),
    "user/message": _message("user"),
    "system/message": having(
        **_STEP,
        message=_message("system", having(kind=one_of("system-prompt")), list_of(having(type=Text))),
    ),
    "developer/message": having(**_STEP, message=_message("developer"), headerSeq=optional(Count)),
    "assistant/message": having(
        **_STEP,
        message=_message(
            "assistant", having(kind=one_of("model"), provider=Text, model=Text), list_of(Object)
        ),
        stream=Array,
    ),
    "assistant/attempt": having(**_STEP, stream=Array),
    "tool/call": having(**_STEP, callId=Text),
    "tool/result": having(
        message=_message(
            "tool", having(kind=one_of("tool"), callId=Text), toolCallId=Text, isError=optional(bool)
        )
    ),
    "tool/ptc-dispatch-start": _DISPATCH,
    "tool/ptc-dispatch": _DISPATCH,
    "request/header": having(
        header=having(
            config=having(provider=Text, model=Text, reasoningEffort=optional(Text)),
            adapterDefaults=optional(ADAPTER_DEFAULTS),
        ),
        reason=REQUEST_REASONS,
        startsSeries=optional(one_of(True)),
    ),
    "request/context": having(),
    "llm/retry": _RETRY,
    "llm/retry-started": _RETRY,
    "session/title": having(messageSeqs=list_of(Count), source=Object),
    "session/title-llm-request": having(
        messageSeqs=list_of(Count, at_least=1),
        messages=list_of(
            having(
                role=one_of("user"),
                source=having(kind=one_of("dsh-session-title-llm")),
                content=list_of(having(type=one_of("text")), 1, 1),
            ),
            1,
            1,
        ),
    ),
    "command/run": having(commandId=Text),
    "command/done": having(commandId=Text, sourceEventSeq=optional(Count)),
    "compaction/start": having(compactionId=Text, turn=either(Count, None)),
    "compaction/summary": having(**_SPAN),
    "compaction/prune": having(**_SPAN),
    "compaction/end": having(turn=either(Count, None)),
    "image/offload": exactly(
        targets=list_of(exactly(seq=Count, imageIndexes=list_of(Count, at_least=1)), at_least=1)
    ),
    END_OF_SEED: having(),
    DELIVERY: having(sessionFormatVersion=optional(Count)),
}
_INBOX = having(inserted=list_of(having(source=_SOURCE)))


def _blocks(content: object, at: FieldPath, foreign: tuple[str, ...] = _FOREIGN_BLOCKS) -> None:
    if type(content) is list:
        for index, block in enumerate(content):
            if type(block) is dict and block.get("type") in foreign:
                raise Flaw("is a kind of block that cannot stand here", (*at, index))


def _plain_message(message: Row, at: FieldPath, foreign: tuple[str, ...] = _FOREIGN_BLOCKS) -> None:
    if message["source"]["kind"] == "plugin":
        raise Flaw('is "plugin", which dsh has retired', (*at, "source", "kind"))
    _blocks(message.get("content"), (*at, "content"), foreign)


def _user_message(row: Row) -> None:
    _plain_message(row["data"], ("data",))


def _system_message(row: Row) -> None:
    content, at = row["data"]["message"]["content"], (*_MESSAGE, "content")
    _blocks(content, at)
    for index, block in enumerate(content):
        if shape := _SYSTEM_BLOCKS.get(block["type"]):
            require(block, shape, (*at, index))


def _developer_message(row: Row) -> None:
    message = row["data"]["message"]
    _plain_message(message, _MESSAGE, ("tool-result",))
    for index, block in enumerate(message["content"]):
        if member(block, "type") in TOOL_CHANGES:
            require(block, _TOOL_CHANGE, (*_MESSAGE, "content", index))
            if block["type"] == "tool-addition" and "tool" in block:
                raise Flaw("defines a tool in place", (*_MESSAGE, "content", index, "tool"))
    adds_tools = any(member(block, "type") == "tool-addition" for block in message["content"])
    if adds_tools != ("headerSeq" in row["data"]):
        raise Flaw("belongs to added tools, and only to them", ("data", "headerSeq"))


def _stream(row: Row) -> None:
    for record in row["data"]["stream"]:
        chunk = record.get("chunk") if type(record) is dict and record.get("type") == "chunk" else None
        if type(chunk) is dict:
            kind = chunk.get("type")
            if (kind == "block-start" and chunk.get("blockType") in _FOREIGN_BLOCKS) or (
                kind == "block-end" and member(chunk.get("block"), "type") in _FOREIGN_BLOCKS
            ):
                raise Flaw("holds a kind of block that no model sends", ("data", "stream"))


def _assistant_message(row: Row) -> None:
    for index, block in enumerate(row["data"]["message"]["content"]):
        if block.get("type") == "tool-call":
            require(block, _TOOL_CALL, (*_MESSAGE, "content", index))
    _blocks(row["data"]["message"]["content"], (*_MESSAGE, "content"))
    _stream(row)


def _tool_result(row: Row) -> None:
    data = row["data"]
    message = data["message"]
    _blocks(message["content"], (*_MESSAGE, "content"))
    if message["toolCallId"] != message["source"]["callId"]:
        raise Flaw("differs from the call that its source names", (*_MESSAGE, "toolCallId"))
    if "error" in data and not message.get("isError"):
        raise Flaw("stands in a result that is no error", ("data", "error"))
    if member(data.get("error"), "code") == "TOOL_NOT_STARTED" and message["id"].startswith("forked-tool-"):
        _result_left_by_fork(row)


def _result_left_by_fork(row: Row) -> None:
    message = row["data"]["message"]
    named = re.fullmatch(
        rf"forked-tool-result-{re.escape(message['toolCallId'])}-(0|[1-9]\d*)", message["id"]
    )
    original = row.get("sourceEventSeqs") if row.get("surfaceOp") != "append" else [row["seq"]]
    if not (
        named
        and [int(named[1])] == original
        and row["data"]["error"].get("name") == "ToolNotStartedError"
        and [(member(each, "type"), type(member(each, "text"))) for each in message["content"]]
        == [("text", str)]
    ):
        raise Flaw("does not fit a call that a fork cut off", ("data", "error"))


def require_no_empty_fields(header: Row) -> None:
    for key, empty in (("tools", []), ("adapterDefaults", {})):
        if header.get(key) == empty:
            raise Flaw("is empty", ("data", "header", key))


def _request_header(row: Row) -> None:
    header, at = row["data"]["header"], ("data", "header")
    if "system" in header:
        raise Flaw("is a field that dsh has retired", (*at, "system"))
    require_no_empty_fields(header)
    if not header.get("adapterDefaults", {}).keys() <= header["config"].keys():
        raise Flaw("marks a value that is not set", (*at, "adapterDefaults"))
    for index, tool in enumerate(header["tools"] if type(header.get("tools")) is list else ()):
        if type(tool) is dict and tool.get("deferLoading", True) is not True:
            raise Flaw("can only be true", (*at, "tools", index, "deferLoading"))


def _inbox(row: Row) -> None:
    if type(row["data"]) is dict:
        require(row["data"], _INBOX)
        for index, message in enumerate(row["data"]["inserted"]):
            _plain_message(message, ("data", "inserted", index))
            if message.get("role") == "developer":
                raise Flaw("cannot be queued", ("data", "inserted", index, "role"))


def _summary(row: Row) -> None:
    for key in ("summary", "rawOutput"):
        _blocks(row["data"].get(key), ("data", key))


def _dispatch(row: Row) -> None:
    _blocks(row["data"].get("content"), ("data", "content"), ("tool-result",))


def _team_message(row: Row) -> None:
    _blocks(member(member(row["data"], "message"), "content"), (*_MESSAGE, "content"), ("tool-result",))


# What a shape cannot say. Each runs once the event has its shape.
RULES: dict[str, Callable[[Row], Any]] = {
    "user/message": _user_message,
    "system/message": _system_message,
    "developer/message": _developer_message,
    "assistant/message": _assistant_message,
    "assistant/attempt": _stream,
    "tool/result": _tool_result,
    "tool/ptc-dispatch": _dispatch,
    "request/header": _request_header,
    "agent/inbox/spliced": _inbox,
    "compaction/summary": _summary,
    "team/message/queued": _team_message,
}
