"""The slash commands inside dsh."""

import re
from collections import defaultdict
from typing import Any

from msgspec import Struct

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import Refusal, UsageError
from dsh_steward.worker.jobs import queue
from dsh_steward.worker.operations.basket import Basket, Contents
from dsh_steward.worker.queries import naming, transcript
from dsh_steward.worker.queries.listing import Listing, Row
from dsh_steward.worker.requests.writing import New, Pick, Relocate
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.web import slash_projects, submitting, views

RECENT_MESSAGES = 15
LISTED_PER_WORKSPACE = 30
LINE_CHARACTERS = 100
USAGE = "Usage: /steward [info | take SEQ… | list | drop | to DIR | add ID | panel]"


class Invocation(Struct):
    name: str
    input: str
    session: str
    link: str  # a route of dsh's own that leads on to the panel


def answer(steward: Steward, call: Invocation) -> dict[str, Any]:
    for bridge in steward.host.bridges():
        bridge.flush(call.session)
    here = naming.session_named(steward.catalog, call.session)
    word, _, rest = " ".join(call.input.split(maxsplit=1)).strip().partition(" ")
    if call.name == "steward":
        return {"text": _steward_command(steward, here, word.lower(), rest, call.link)}
    if call.name == "external-session":
        return {"text": slash_projects.answer(steward, here, word.lower(), rest.split())}
    if word:
        raise UsageError(f"/{call.name} takes no arguments.")
    request = New(here.cwd or "", blank=True, like=here.id)
    return {"text": "Started a new conversation.", "switch_to": submitting.changed_session(steward, request)}


def _steward_command(steward: Steward, here: Session, word: str, rest: str, link: str) -> str:
    basket = Basket(steward, here.id)
    match word, rest:
        case "" | "info", "":
            return _info(steward, here, basket.contents(), link)
        case "take", seqs if seqs:
            return _summary(basket.take([Pick(here.id, seq) for seq in _numbers(seqs)]))
        case "list", "":
            return _conversations(steward)
        case "drop", "":
            basket.drop()
            return "The basket is empty."
        case "to", target if target:
            return _relocate(steward, basket, to=target.strip("\"'"))
        case "add", target if target:
            return _relocate(steward, basket, into=target.strip("\"'"))
        case "panel", "":
            return f"Panel: {link}"
    raise UsageError(USAGE)


def _numbers(text: str) -> list[int]:
    words = re.split(r"[\s,，、#]+", text.strip(", "))
    if not all(word.isdecimal() and len(word) < 16 for word in words if word):
        raise UsageError("take needs seq numbers, which /steward info shows.")
    return [int(word) for word in words if word]


def _info(steward: Steward, here: Session, contents: Contents, link: str) -> str:
    recent = transcript.read(steward.home, here, 0, None, RECENT_MESSAGES)
    lines = [f"{each.seq}  {each.role}  {views.opening(each.text)[:LINE_CHARACTERS]}" for each in recent]
    head = [f"Conversation {here.id}", f"Workspace {here.cwd}", f"Messages: {here.messages}"]
    return "\n".join([*head, _summary(contents), f"Panel: {link}", "", *lines])


def _summary(contents: Contents) -> str:
    size = f"The basket holds {len(contents.readable)}, about {contents.tokens} of {contents.budget} tokens."
    return "\n".join([size, *contents.warnings()])


def _conversations(steward: Steward) -> str:
    listing = Listing(steward)
    rows = listing.rows()
    groups: defaultdict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if row.kind == "conversation" and row.state != "archived":
            groups[listing.registry.path_of(row.id) or "Ungrouped"].append(row)
    lines, shown = [], 0
    for path, members in groups.items():
        lines += [
            path,
            *(f"  {row.id}  {row.title or '(untitled)'}" for row in members[:LISTED_PER_WORKSPACE]),
        ]
        shown += min(len(members), LISTED_PER_WORKSPACE)
    return "\n".join([*lines, f"Not listed: {len(rows) - shown} older, blank, archived or subagent."])


def _relocate(steward: Steward, basket: Basket, to: str | None = None, into: str | None = None) -> str:
    with submitting.carrying_basket:
        contents = basket.ready_to_carry()
        if not contents.picks:
            raise Refusal("The basket is empty. Fill it with /steward take SEQ…")
        request = Relocate(list(contents.readable), to, into, basket=basket.name)
        job = queue.submit(steward, request, submitting.IN_DSH)
    target = naming.session_named(steward.catalog, submitting.changed_by(steward, job))
    carried = f"Carried {len(request.picks)} into “{target.title or '(untitled)'}”, {target.id}."
    return "\n".join([carried, *contents.warnings()])
