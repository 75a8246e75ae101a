"""The events that can be added to a log from outside without corrupting it."""

import os
import re
import uuid
from typing import Any

from msgspec import Struct

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh.paths import is_within
from dsh_steward.worker.dsh.summary import Summary

PLUGIN_NAME = "dsh-steward"
SYSTEM_PROMPT_PLUGIN = "@deepseek-ai/dsh-system-prompt"
WRITABLE_VERSIONS = (0, 3, 4)  # the ones that a released dsh writes
MAX_TITLE_BYTES = 80

_TERMINAL_SEQUENCES = re.compile(
    r"(?:\x1b\]|\x9d).*?(?:\x07|\x1b\\|$)|(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]", re.DOTALL
)
_INVISIBLE = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\u2060-\u2064\u2066-\u206f\ufeff]"
)


class Draft(Struct, frozen=True):
    """An event that has no `seq` or `time` yet."""

    type: str
    data: dict[str, Any]
    on_surface: bool = False


def require_writable(version: int) -> None:
    if version not in WRITABLE_VERSIONS:
        raise Refusal(f"format version {version} cannot be written; open the session in dsh to upgrade it")


def clean_title(text: str) -> str:
    """The title as dsh would store it."""
    visible = _INVISIBLE.sub("", _TERMINAL_SEQUENCES.sub("", text))
    title = " ".join(visible.split()).encode()[:MAX_TITLE_BYTES].decode(errors="ignore").rstrip()
    if not title:
        raise Refusal("a title needs at least one visible character")
    return title


def title(text: str) -> Draft:
    """Marked as the user's, so that dsh never replaces it."""
    return Draft("session/title", {"title": text, "messageSeqs": [], "source": {"kind": "user"}})


def plugin_source(version: int, name: str) -> dict[str, Any]:
    return {"kind": f"plugin:{name}"} if version >= 4 else {"kind": "plugin", "plugin": name}


def context_message(version: int, text: str) -> Draft:
    source = plugin_source(version, PLUGIN_NAME)
    content = [{"type": "text", "text": text}]
    return Draft("user/message", {"role": "user", "content": content, "source": source, "id": new_id()}, True)


def delivering(version: int, summary: Summary, message: Draft | None) -> list[Draft]:
    """`message`, wrapped as this log needs it. With None, an empty turn, which ends being blank."""
    turn = summary.turn if summary.in_turn else summary.turn + 1
    drafts = [message] if message else []
    if message and not summary.has_surface:
        # The first message must be a system message, and an empty one adds no words. Version 0 has none:
        # its upgrade adds one to the first step, so there a step must come first.
        place = {
            "turn": turn,
            "step": summary.step if summary.in_step else summary.in_turn * summary.step + 1,
        }
        if version:
            drafts.insert(
                0, Draft("system/message", place | {"message": empty_system_message(version)}, True)
            )
        if not summary.in_step:
            drafts = [Draft("step/start", place), *drafts, Draft("step/end", place)]
    if summary.in_turn:
        return drafts
    # A fork drops whatever follows the last closed turn.
    end = Draft("turn/end", {"turn": turn, "reason": {"kind": "completed"}})
    return [Draft("turn/start", {"turn": turn}), *drafts, end]


def following_move(summary: Summary, old_cwd: str | None, new_cwd: str | None) -> list[Draft]:
    """An agent that ever changed directory would otherwise keep working in the old project."""
    current = summary.working_directory
    if current is None or new_cwd is None:
        return []
    counterpart = os.path.normpath(current)
    if old_cwd is not None and is_within(counterpart, old_cwd):
        counterpart = os.path.normpath(os.path.join(new_cwd, os.path.relpath(counterpart, old_cwd)))
    target = counterpart if is_within(counterpart, new_cwd) and durable.is_directory(counterpart) else new_cwd
    return [] if target == current else [Draft("working-directory/change", {"cwd": target})]


def empty_system_message(version: int) -> dict[str, Any]:
    source = {"kind": "system-prompt"} if version >= 4 else plugin_source(version, SYSTEM_PROMPT_PLUGIN)
    return {"role": "system", "content": [], "source": source, "id": new_id()}


def new_id() -> str:
    return str(uuid.uuid4())
