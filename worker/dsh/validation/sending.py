"""What dsh's DeepSeek adapter can put in a request. With anything else in the history, every turn fails."""

from dsh_steward.worker.dsh.validation.flaw import FieldPath, Flaw, Row
from dsh_steward.worker.dsh.validation.shapes import member

_INPUT = ("text", "image", "file", "reasoning", "tool-call")
_BLOCKS = {
    "user/message": _INPUT,
    "tool/result": _INPUT,
    "assistant/message": ("text", "reasoning", "tool-call", "file"),
    "system/message": ("text",),
    "developer/message": ("text", "tool-addition", "tool-removal"),
}


def applies_to(config: Row) -> bool:
    """`config` is that of the latest request. Other adapters pass over what they do not know."""
    return str(config.get("provider", "deepseek")).startswith("deepseek")


def flaw_in(kind: str, message: Row) -> Flaw | None:
    """A plugin's own block passes, since the plugin may turn it into another."""
    for index, block in enumerate(message["content"]):
        block_type = member(block, "type")
        if block_type == "text":
            continue
        at: FieldPath = ("data", *([] if kind == "user/message" else ["message"]), "content", index)
        if block_type not in _BLOCKS[kind] and not str(block_type).startswith("plugin:"):
            return Flaw("cannot be sent to the model", (*at, "type") if type(block) is dict else at)
        if block_type == "image" and not member(block.get("attachment"), "attachmentId"):
            return Flaw("names no image", at)
    return None
