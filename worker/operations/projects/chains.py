"""Reads a conversation from a chain of additions, each a bundle of what is new since the one before."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.operations.bundles import reading
from dsh_steward.worker.operations.bundles.manifest import Conversation, StoredLog
from dsh_steward.worker.operations.projects import layout
from dsh_steward.worker.operations.projects.layout import Addition
from dsh_steward.worker.operations.receiving.offer import Offer, OfferedLog, Source

Chain = list[Addition]  # the oldest first


def whole(additions: Mapping[str, Addition]) -> dict[str, Addition | None]:
    """For the name of each addition whose whole chain is there, the one that it follows."""
    reached: dict[tuple[int, str | None], Addition | None] = {(0, None): None}
    previous = {}
    for addition in sorted(additions.values(), key=lambda each: (each.number, each.name)):
        if (addition.number - 1, addition.follows) in reached:
            previous[addition.name] = reached[addition.number - 1, addition.follows]
            reached[addition.number, addition.token] = addition
    return previous


def longest(additions: Mapping[str, Addition]) -> list[Chain]:
    """One for each addition that nothing follows. Two clones that both went on give two."""
    previous = whole(additions)
    followed = {each.name for each in previous.values() if each}
    chains = [[additions[name]] for name in previous if name not in followed]
    for chain in chains:
        while earlier := previous[chain[-1].name]:
            chain.append(earlier)
    return [chain[::-1] for chain in reversed(chains)]


def described(addition: Addition, session_id: str) -> Conversation:
    layout.require_content(addition.path)
    with _opened(addition) as archive:
        conversations = archive.manifest().conversations
    if [each.id for each in conversations] != [session_id]:
        raise Refusal(f"{addition.path} holds another session than its folder's name says")
    return conversations[0]


def offer(root: Path, session_id: str, chain: Chain) -> tuple[Offer, Conversation]:
    """Also gives what the newest addition says of the conversation."""
    pieces: dict[str, list[tuple[Addition, StoredLog]]] = {}
    ends: dict[str, int] = {}
    attachments: dict[str, Source] = {}
    for addition in chain:
        conversation = described(addition, session_id)
        for log in conversation.logs:
            if log.end is None or log.continues_at not in (0, ends.get(log.id)):
                raise Refusal(f"{addition.path} does not continue the addition that its name says")
            ends[log.id] = log.end.body_bytes
            if not log.continues_at:
                pieces[log.id] = []
            if log.entry:
                pieces[log.id].append((addition, log))
        for digest in conversation.attachments:
            attachments.setdefault(digest, partial(_attachment, addition, digest))
    logs = [
        OfferedLog(log.header, log.compressed, partial(_body, pieces[log.id])) for log in conversation.logs
    ]
    place = partial(layout.local_cwd, root, chain[-1].folder)
    return Offer(
        logs, place, attachments, conversation.title, is_archived=conversation.archived
    ), conversation


def _opened(addition: Addition) -> AbstractContextManager[reading.Archive]:
    return reading.opened(addition.path, free_bytes=0)  # a repository can hold any number of them


def _body(pieces: list[tuple[Addition, StoredLog]]) -> Iterator[bytes]:
    for addition, log in pieces:
        with _opened(addition) as archive:
            yield from archive.body(log)


def _attachment(addition: Addition, digest: str) -> Iterator[bytes]:
    with _opened(addition) as archive:
        yield from archive.attachment(digest)
