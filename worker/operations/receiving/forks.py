"""Turns a conversation that has diverged from ours into a fork, with its subagents.

Events name their session, and dsh lets only a fork's inherited events name another. So each log is
inherited whole under a new header, and what dsh reads only from a session's own events is said again.
Every id follows from the conversation alone, so any home makes the same fork, and makes it once.
"""

import hashlib
import uuid
from collections.abc import Mapping

from dsh_steward.worker.dsh import compose, header
from dsh_steward.worker.dsh.compose import Draft
from dsh_steward.worker.dsh.header import Fields, Header
from dsh_steward.worker.operations.receiving.contents import Contents, Title
from dsh_steward.worker.queries.naming import ID_PREFIX


def renamed(ids: Mapping[str, str], branch: bytes) -> dict[str, str]:
    """New ids in place of the values of `ids`, of which the first is the conversation's."""
    root, *children = ids
    fork = ID_PREFIX + _derived(f"{ids[root]}/{hashlib.sha256(branch).hexdigest()}")
    return {root: fork} | {child: _derived(f"{fork}/{child}") for child in children}


def _derived(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, name))


def parent_of(found: Header, ids: Mapping[str, str]) -> str:
    return (
        ids.get(found.parent_session, found.parent_session)
        if found.origin and found.parent_session
        else found.id
    )


def header_fields(fields: Fields, found: Header, contents: Contents, ids: Mapping[str, str]) -> Fields:
    seeded = {"isSeeded": True, "seedLength": contents.summary.next_seq}
    return header.only_allowed(
        fields | {"id": ids[found.id], "parentSession": parent_of(found, ids)} | seeded
    )


def opening(found: Header, contents: Contents, ids: Mapping[str, str]) -> list[Draft]:
    """The fork's first events of its own."""
    has_marker = found.version >= header.FIRST_VERSION_WITH_IS_SEEDED
    drafts = [Draft("session/end-seed", {"inherited": True})] if has_marker else []
    for tie in contents.ties:
        if tie.type == "subagent/catalog":
            child = str(tie.data.get("childId"))
            drafts += [Draft(tie.type, tie.data | {"childId": ids[child]})] if child in ids else []
        elif found.origin:
            drafts.append(tie)
    return drafts


def title(original: str | None, time: int, fork_id: str) -> Title:
    """So that the two can be told apart in the sidebar."""
    mark = f" (fork {fork_id.removeprefix(ID_PREFIX)[:4]})"
    start = (original or "").encode()[: compose.MAX_TITLE_BYTES - len(mark)].decode(errors="ignore")
    return Title(compose.clean_title(start + mark), time)
