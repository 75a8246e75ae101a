"""The slash commands inside dsh."""

import os
import re
from collections import defaultdict
from typing import Any

from msgspec import Struct

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import Refusal, UsageError
from dsh_steward.worker.operations import basket
from dsh_steward.worker.queries import excerpts, naming, transcript
from dsh_steward.worker.queries.listing import Listing, Row
from dsh_steward.worker.requests.writing import New, Relocate
from dsh_steward.worker.state import baskets
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.web.submitting import changed_session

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
    if call.name != "steward":
        if call.input.strip():
            raise UsageError(f"/{call.name} takes no arguments.")
        header = steward.catalog.details([here.folder])[here.folder].header
        request = New(here.cwd or "", preset=header.agent_preset if header else None, blank=True)
        return {"text": "Started a new conversation.", "switch_to": changed_session(steward, request)}
    word, _, rest = call.input.strip().partition(" ")
    match word.lower(), rest.strip():
        case "" | "info", "":
            return {"text": _info(steward, here, call.link)}
        case "take", seqs if seqs:
            baskets.add(steward.state, here.id, basket.checked(steward, here, _numbers(seqs)))
            return {"text": _basket_line(steward, here)}
        case "list", "":
            return {"text": _conversations(steward)}
        case "drop", "":
            baskets.remove(steward.state, here.id, baskets.picks(steward.state, here.id))
            return {"text": "The basket is empty."}
        case "to" | "add" as verb, target if target:
            return _relocate(steward, here, target.strip("\"'"), is_new=verb == "to")
        case "panel", "":
            return {"text": f"Panel: {call.link}"}
    raise UsageError(USAGE)


def _numbers(text: str) -> list[int]:
    words = re.split(r"[\s,，、#]+", text.strip(", "))
    if not all(word.isdecimal() and len(word) < 16 for word in words if word):
        raise UsageError("take needs seq numbers, which /steward info shows.")
    return [int(word) for word in words if word]


def _info(steward: Steward, here: Session, link: str) -> str:
    recent = transcript.read(steward.home, here, 0, None, RECENT_MESSAGES)
    lines = [
        f"{each.seq}  {each.role}  {' '.join(each.text[:1000].split())[:LINE_CHARACTERS]}" for each in recent
    ]
    head = [
        f"Conversation {here.id}",
        f"Workspace {here.cwd}",
        f"{here.messages} messages. {_basket_line(steward, here)}",
    ]
    return "\n".join([*head, f"Panel: {link}", "", *lines])


def _basket_line(steward: Steward, here: Session) -> str:
    chosen = excerpts.gather(steward, baskets.picks(steward.state, here.id))
    tokens, budget = excerpts.estimate_block(steward, chosen), steward.settings.max_inject_tokens
    return f"The basket holds {len(chosen)}, about {tokens} of {budget} tokens."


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


def _relocate(steward: Steward, here: Session, target: str, *, is_new: bool) -> dict[str, Any]:
    picks = baskets.picks(steward.state, here.id)
    if not picks:
        raise Refusal("The basket is empty. Fill it with /steward take SEQ…")
    to, into = (os.path.expanduser(target), None) if is_new else (None, target)
    written = changed_session(steward, Relocate(picks, to, into, basket=here.id))
    return {"text": f"Carried {len(picks)} into {written}."}
