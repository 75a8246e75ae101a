"""A conversation as another home had it. All of it is untrusted."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from dsh_steward.worker.dsh.header import Fields
from dsh_steward.worker.operations.receiving.contents import Title

Source = Callable[[], Iterable[bytes]]  # raises Refusal if the bytes fail their checksum


class OfferedLog(NamedTuple):
    fields: Fields  # its header
    compressed: bool
    body: Source  # what is stored after the header

    @property
    def id(self) -> str:
        return str(self.fields.get("id"))

    @property
    def parent(self) -> str | None:
        """Of a subagent only."""
        return str(self.fields.get("parentSession")) if self.fields.get("origin") == "subagent" else None


@dataclass(eq=False)
class Offer:
    logs: list[OfferedLog]  # the conversation's, then its subagents', each after its parent
    place: Callable[[str | None], str | None]  # from the `cwd` that it had to the one here; may raise Refusal
    attachments: Mapping[str, Source] = field(default_factory=dict)  # by digest
    title: Title | None = None  # one that is not in the log
    is_trusted: bool = False
    # These count only for a conversation that is new here.
    workspace_title: str | None = None
    is_grouped: bool = True
    is_archived: bool = False
    is_pinned: bool = False

    @property
    def id(self) -> str:
        return self.logs[0].id


def families(logs: Iterable[OfferedLog]) -> list[list[OfferedLog]]:
    """For sources that do not say which logs go together. A fork is a conversation of its own."""
    pending = list(logs)
    ids = {log.id for log in pending}
    children = defaultdict(list)
    for log in pending:
        children[log.parent].append(log)
    found, placed = [], set()
    for root in sorted(pending, key=lambda log: log.parent in ids):  # headers can name each other in a circle
        family = [] if root.id in placed else [root]
        for member in family:
            placed.add(member.id)
            family += [child for child in children.pop(member.id, ()) if child.id not in placed]
        found += [family] if family else []
    return found
