"""Parents and their subagents, whose logs each say something of the other."""

from collections.abc import Mapping
from functools import cached_property

from dsh_steward.worker.dsh.paths import NEWEST_VERSION
from dsh_steward.worker.dsh.validation.references import Child
from dsh_steward.worker.operations.doctor import logs
from dsh_steward.worker.operations.doctor.copies import Copy


class Kin:
    """A remembered verdict has only a digest of each label, so a repair reads the relative's log again."""

    def __init__(self, copies: Mapping[str, list[Copy]]) -> None:
        self._copies = copies

    def disputed_children(self, parent: Copy) -> list[Copy]:
        """Those whose own logs contradict this one, which makes its upgrade fail."""
        if not (parent.header and parent.header.version < NEWEST_VERSION and parent.verdict):
            return []
        return [
            child
            for child_id, listed in parent.verdict.children.items()
            for child in self._copies.get(child_id, ())
            if child.header and child.header.parent_session == parent.id
            if child.verdict and (own := child.verdict.as_child)
            if own.created_at != listed.created_at or (own.mode and own != listed)
        ]

    def as_children_say(self, parent: Copy) -> dict[str, Child]:
        """Also of those that a spoilt log no longer lists."""
        verdicts = {
            child.id: logs.examine(child.logs[-1].path).verdict for child in self._children.get(parent.id, ())
        }
        return {key: verdict.as_child for key, verdict in verdicts.items() if verdict and verdict.as_child}

    def parent_of(self, child_id: str) -> Copy | None:
        return self._parents.get(child_id)

    def as_parent_says(self, child_id: str) -> Child | None:
        parent = self.parent_of(child_id)
        verdict = logs.examine(parent.logs[-1].path).verdict if parent else None
        return verdict.children.get(child_id) if verdict else None

    @cached_property
    def _parents(self) -> dict[str, Copy]:
        return {
            child_id: copy
            for copies in self._copies.values()
            for copy in copies
            for child_id in (copy.verdict.children if copy.verdict else ())
        }

    @cached_property
    def _children(self) -> dict[str | None, list[Copy]]:
        children: dict[str | None, list[Copy]] = {}
        for copy in (copy for copies in self._copies.values() for copy in copies):
            if copy.header and copy.header.origin:
                children.setdefault(copy.header.parent_session, []).append(copy)
        return children
