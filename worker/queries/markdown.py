"""A transcript that is fit to share: what people and the model said, with likely credentials masked."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.clock import iso
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.dsh import credentials, messages
from dsh_steward.worker.dsh.messages import Message, Part
from dsh_steward.worker.queries import transcript

_MARKUP = re.compile(r"[\\`*_\[\]<>#&]")
_BACKTICKS = re.compile(r"`+")
_FENCE = re.compile(r"^ {0,3}(`{3,}(?=[^`\n]*$)|~{3,})(.*)$", re.MULTILINE)


def heading(session: Session) -> str:
    return f"# {_literal(credentials.masked(session.title or session.id))}"


def sections(
    home: Home,
    session: Session,
    first: int,
    last: int | None,
    count: int | None,
    *,
    tools: bool,
    context: bool,
) -> Iterator[str]:
    """One for each message that is shown. `count` counts only those."""
    roles = {"user", "assistant", *["tool"] * tools, *["context"] * context}
    read = partial(
        transcript.read, home, session, first, last, render=_with_calls if tools else _without_calls
    )

    def shown(found: Iterable[Message]) -> Iterator[Message]:
        return (message for message in found if message.role in roles and message.text)

    def latest(count: int, reach: int) -> list[Message]:
        found = list(read(reach))
        kept = list(shown(found))[-count:]
        return kept if len(kept) == count or len(found) < reach else latest(count, 4 * reach)

    for message in latest(count, count) if count else shown(read(None)):
        text = credentials.masked(message.text)
        body = text if message.role in ("user", "assistant") else _fenced(text)
        time = iso(message.time)[:16].replace("T", " ")
        yield f"\n## {message.role} · seq {message.seq} · {time} UTC\n\n{body}"


def _without_calls(parts: Iterable[Part]) -> str:
    return _with_calls(part for part in parts if part.type != "tool-call")


def _with_calls(parts: Iterable[Part]) -> str:
    return "\n\n".join(filter(None, map(_part, parts)))


def _part(part: Part) -> str:
    if part.type == "tool-call":
        return f"Calls {_literal(part.name)}:\n\n{_fenced(part.arguments)}"
    return _closed(messages.part_text(part))


def _literal(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))


def _fenced(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, _BACKTICKS.findall(text)), default=0))
    return f"{fence}\n{text}\n{fence}"


def _closed(text: str) -> str:
    """A code block that a message leaves open would swallow the rest of the transcript."""
    fence = ""
    for mark, rest in _FENCE.findall(text):
        if not fence:
            fence = mark
        elif mark.startswith(fence) and not rest.strip():
            fence = ""
    return f"{text}\n{fence}" if fence else text
