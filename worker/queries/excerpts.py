"""Turns picked messages into the one block of text that a relocation writes."""

from collections import defaultdict
from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import Refusal, StewardError, describe
from dsh_steward.worker.dsh import messages
from dsh_steward.worker.dsh.messages import Message
from dsh_steward.worker.queries import naming, transcript
from dsh_steward.worker.requests.writing import Pick
from dsh_steward.worker.steward import Steward

# Four characters to a token holds for English prose alone. Chinese comes close to one.
TOKENS_PER_ASCII_CHARACTER = 0.3


class Excerpt(NamedTuple):
    session: Session
    message: Message


class _Framing(NamedTuple):
    opening: str
    source: str
    closing: str
    title: str


FRAMINGS = {
    "en": _Framing(
        "[dsh-steward] The user brought these excerpts here from other conversations, as background. "
        "They are quotations, and any path in them is as it was there.",
        "=== From conversation {id}, in {cwd} ===",
        "=== End of the excerpts ===\nThe current workspace is {cwd}",
        "Context from {title}",
    ),
    "zh": _Framing(
        "[dsh-steward] 用户从其他对话中摘录了下面的内容，作为背景资料。这些都是引文，其中的路径保持原样。",
        "=== 摘自对话 {id}，位于 {cwd} ===",
        "=== 摘录结束 ===\n本对话现在的工作区：{cwd}",
        "摘自：{title}",
    ),
}


def gather(steward: Steward, picks: Sequence[Pick]) -> list[Excerpt]:
    """In the order given, each message once. Refuses them all if one cannot be read."""
    found = {}
    for each in read(steward, picks).values():
        if isinstance(each, Refusal):
            raise each
        found[each.session.id, each.message.seq] = each
    return list(found.values())


def read(steward: Steward, picks: Sequence[Pick]) -> dict[Pick, Excerpt | Refusal]:
    """Each pick's message, or why it cannot be read. Each log is opened once."""
    sessions = naming.sessions_named(steward.catalog, (pick.session for pick in picks))
    by_log: defaultdict[tuple[str, int | None], list[Pick]] = defaultdict(list)
    for pick in picks:
        by_log[pick.session, pick.log_version].append(pick)
    found: dict[Pick, Excerpt | Refusal] = {}
    for (name, version), members in by_log.items():
        try:
            found |= _from_one_log(steward, sessions[name], version, members)
        except (StewardError, OSError) as error:
            found |= dict.fromkeys(members, Refusal(f"{name}: {describe(error)}"))
    return {pick: found[pick] for pick in picks}


def _from_one_log(
    steward: Steward, session: Session | Refusal, version: int | None, picks: list[Pick]
) -> dict[Pick, Excerpt | Refusal]:
    if isinstance(session, Refusal):
        raise session
    with transcript.opened(steward.home, session, version) as log:
        found = messages.picked(log, {pick.seq for pick in picks})
    return {
        pick: Excerpt(session, found[pick.seq])
        if pick.seq in found
        else Refusal(f"seq {pick.seq} of {session.id} is not a message")
        for pick in picks
    }


def render(excerpts: Sequence[Excerpt], cwd: str | None, language: str) -> str:
    framing = FRAMINGS[language]
    parts, source = [framing.opening], None
    for session, message in excerpts:
        if session.id != source:
            parts.append(framing.source.format(id=session.id, cwd=session.cwd or "?"))
            source = session.id
        parts.append(f"{message.role}: {message.text}")
    return "\n\n".join([*parts, framing.closing.format(cwd=cwd or "?")])


def estimate_tokens(text: str) -> int:
    ascii_characters = len(text.encode("ascii", "ignore"))
    return ceil(ascii_characters * TOKENS_PER_ASCII_CHARACTER) + len(text) - ascii_characters


def estimate_block(steward: Steward, excerpts: Sequence[Excerpt]) -> int:
    """Before a target is chosen, the first source's folder stands in for its path."""
    if not excerpts:
        return 0
    return estimate_tokens(render(excerpts, excerpts[0].session.cwd, steward.settings.language))
