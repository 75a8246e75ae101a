"""Turns picked messages into the one block of text that a relocation writes."""

from collections import defaultdict
from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import Refusal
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
    """Grouped by source, with the sources and their messages in the order collected."""
    sessions = naming.sessions_named(steward.catalog, (pick.session for pick in picks))
    wanted: defaultdict[tuple[str, int], dict[int, None]] = defaultdict(dict)
    by_id = {}
    for pick in picks:
        session = sessions[pick.session]
        if isinstance(session, Refusal):
            raise Refusal(f"{pick.session}: {session}")
        by_id[session.id] = session
        wanted[session.id, session.log_name.version if pick.log_version is None else pick.log_version][
            pick.seq
        ] = None
    excerpts = []
    for (session_id, version), seqs in wanted.items():
        with transcript.opened(steward.home, by_id[session_id], version) as log:
            found = messages.picked(log, seqs)
        if missing := [str(seq) for seq in seqs if seq not in found]:
            raise Refusal(f"seq {', '.join(missing[:10])} of {session_id} is not a message")
        excerpts += [Excerpt(by_id[session_id], found[seq]) for seq in seqs]
    return excerpts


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
