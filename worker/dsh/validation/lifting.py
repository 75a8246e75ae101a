"""Gives a version 3 event in the form that the upgrade would give it, and refuses what the upgrade would."""

from typing import Any

from dsh_steward.worker.dsh.compose import SYSTEM_PROMPT_PLUGIN
from dsh_steward.worker.dsh.validation.current import MESSAGE_LISTS
from dsh_steward.worker.dsh.validation.flaw import FieldPath, Flaw, Row
from dsh_steward.worker.dsh.validation.shapes import (
    Array,
    Text,
    having,
    list_of,
    member,
    one_of,
    optional,
    require,
)
from dsh_steward.worker.dsh.validation.vocabulary import BLOCK_TYPES, SURFACE

# The plugins whose new names matter to a check. Any other name will do for the rest.
_KINDS = {"compact": "compact-checkpoint", "dsh-session-title-llm": "dsh-session-title-llm"}
_BLOCK = having(type=str)
_CONTENT = list_of(_BLOCK)
_MESSAGE = having(content=_CONTENT, source=having(kind=Text))
_PLUGIN = having(plugin=str)
_BLOCK_START = having(blockType=str)
_WRAPPED_RESULT = having(
    message=having(
        source=having(callId=Text),
        content=list_of(
            having(type=one_of("tool-result"), toolCallId=Text, content=_CONTENT, isError=optional(bool)),
            1,
            1,
        ),
    )
)
_OTHER_CONTENT = {
    "compaction/summary": having(summary=_CONTENT, rawOutput=optional(_CONTENT)),
    "tool/ptc-dispatch": having(content=_CONTENT),
}


def lifted(row: Row) -> Row:
    kind, data = row["type"], row["data"]
    if type(data) is not dict:
        return row
    if kind == "user/message":
        return row | {"data": _message(data, ("data",))}
    if kind in ("assistant/message", "assistant/attempt"):
        _require_typed_blocks(data.get("stream"))
    if kind in SURFACE:
        is_wrapped = kind == "tool/result" and member(data.get("message"), "role") == "user"
        message = _unwrapped(data) if is_wrapped else data.get("message")
        return row | {"data": data | {"message": _message(message, ("data", "message"))}}
    if key := MESSAGE_LISTS.get(kind):
        require(data.get(key), Array, ("data", key))
        messages = [_message(each, ("data", key, index)) for index, each in enumerate(data[key])]
        return row | {"data": data | {key: messages}}
    if kind in _OTHER_CONTENT:
        require(data, _OTHER_CONTENT[kind])
    elif kind == "team/message/queued" and type(data.get("message")) is dict:
        require(data["message"].get("content"), _CONTENT, ("data", "message", "content"))
    elif kind == "request/header":
        _require_no_deferred_tools(member(data.get("header"), "tools"))
    return row


def _message(message: Any, at: FieldPath) -> Row:
    require(message, _MESSAGE, at)
    source = message["source"]
    if source["kind"] == "plugin":
        require(source, _PLUGIN, (*at, "source"))
        is_prompt = (source["plugin"], message.get("role")) == (SYSTEM_PROMPT_PLUGIN, "system")
        source = source | {"kind": "system-prompt" if is_prompt else _KINDS.get(source["plugin"], "plugin:")}
    # The upgrade takes a block that it does not know for a plugin's.
    content = [block if block["type"] in BLOCK_TYPES else {"type": "plugin:"} for block in message["content"]]
    result: Row = message | {"source": source, "content": content}
    return result


def _unwrapped(data: Row) -> Row:
    require(data, _WRAPPED_RESULT)
    message: Row = data["message"]
    (wrapper,) = message["content"]
    if wrapper["toolCallId"] != message["source"]["callId"]:
        raise Flaw(
            "differs from the call that its source names", ("data", "message", "content", 0, "toolCallId")
        )
    own = {key: wrapper[key] for key in ("toolCallId", "content", "isError") if key in wrapper}
    others = {"plugin:": [message | {"content": None}, wrapper | {"content": None}]}  # the upgrade keeps them
    return {key: message[key] for key in ("id", "source") if key in message} | own | others | {"role": "tool"}


def _require_typed_blocks(stream: object) -> None:
    for index, record in enumerate(stream if type(stream) is list else ()):
        chunk = record.get("chunk") if member(record, "type") == "chunk" else None
        if member(chunk, "type") == "block-end":
            require(member(chunk, "block"), _BLOCK, ("data", "stream", index, "chunk", "block"))
        elif member(chunk, "type") == "block-start":
            require(chunk, _BLOCK_START, ("data", "stream", index, "chunk"))


def _require_no_deferred_tools(tools: object) -> None:
    for index, tool in enumerate(tools if type(tools) is list else ()):
        if type(tool) is dict and "deferLoading" in tool:
            raise Flaw("is newer than the log", ("data", "header", "tools", index, "deferLoading"))
