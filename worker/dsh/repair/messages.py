"""Finds what a spoilt message still says, and writes it in the plainest form that a version has."""

from typing import Any

from dsh_steward.worker.dsh import compose
from dsh_steward.worker.dsh.compose import new_id
from dsh_steward.worker.dsh.validation import released
from dsh_steward.worker.dsh.validation.flaw import Flaw, Row
from dsh_steward.worker.dsh.validation.shapes import member, require

UNKNOWN = "unknown"
SPOKEN = ("user/message", "assistant/message")
ROLES = {f"{role}/message": role for role in ("user", "assistant", "system", "developer")}


def is_text(value: object) -> bool:
    return type(value) is str and value != ""


def message_in(row: Row) -> Any:
    return row.get("data") if row["type"] == "user/message" else member(row.get("data"), "message")


def type_by_looks(row: Row) -> str | None:
    """Of a message whose row has lost its type."""
    data = row.get("data")
    if "surfaceOp" not in row:
        return None
    message = member(data, "message") or data
    if member(member(message, "source"), "kind") == "tool":
        return "tool/result"
    return next((kind for kind, role in ROLES.items() if role == member(message, "role")), None)


def legible_blocks(
    content: Any, kinds: tuple[str, ...] = ("text", "reasoning", "image", "file")
) -> list[Row]:
    """Also from within a tool result's wrapper, and from text that is not in a block."""
    if type(content) is list:
        return [block for each in content for block in legible_blocks(each, kinds)]
    if is_text(content):
        return [{"type": "text", "text": content}]
    kind, text = member(content, "type"), member(content, "text")
    if is_text(text):
        return [{"type": "reasoning" if kind == "reasoning" else "text", "text": text}]
    if member(content, "content"):
        return legible_blocks(content["content"], kinds)
    try:
        require(content, released.BLOCK)
    except Flaw:
        return []
    return [content] if kind in kinds else []


def plugin_source(version: int, name: object) -> Row:
    return compose.plugin_source(version, str(name) if is_text(name) and name != "compact" else UNKNOWN)


def source_for(kind: str, old: Any, version: int, config: Row) -> Row:
    """`config` is that of the latest request."""
    if kind == "system/message":
        source: Row = compose.empty_system_message(version)["source"]
        return source
    if kind == "assistant/message":
        names = {key: (member(old, key), config.get(key), UNKNOWN) for key in ("provider", "model")}
        return {"kind": "model"} | {key: next(filter(is_text, values)) for key, values in names.items()}
    named = member(old, "kind") if is_text(member(old, "kind")) else None
    if named == "user" or not (named or member(old, "plugin") or member(old, "form")):
        return {"kind": "user"}
    return plugin_source(version, member(old, "plugin") or named)


def plain(kind: str, old: Any, version: int, config: Row) -> Row:
    """A prompt or a reply with its words alone."""
    source = source_for(kind, member(old, "source"), version, config)
    content = legible_blocks(member(old, "content"))
    return {"id": new_id(), "role": ROLES[kind], "source": source, "content": content}


def call_ids(result: Any) -> list[str]:
    """Every call that a tool result claims to answer."""
    content = member(result, "content")
    holders = [result, *(content[:1] if type(content) is list else ())]
    named = [member(member(result, "source"), "callId"), *(member(each, "toolCallId") for each in holders)]
    return list(filter(is_text, named))


def tool_result(version: int, call_id: str, content: list[Row], is_error: bool) -> Row:
    message = {"id": new_id(), "source": {"kind": "tool", "callId": call_id}}
    result = {"toolCallId": call_id, "content": content, "isError": is_error}
    if version >= 4:
        return message | {"role": "tool"} | result
    return message | {"role": "user", "content": [{"type": "tool-result"} | result]}


def plain_result(version: int, call_id: str, old: Any) -> Row:
    content = member(old, "content")
    holders = [old, *(content[:1] if type(content) is list else ())]
    is_error = any(member(each, "isError") is True for each in holders)
    return tool_result(version, call_id, legible_blocks(content, ("text", "image", "file")), is_error)
