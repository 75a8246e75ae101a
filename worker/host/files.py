"""The route for a home in which no dsh holds the registry: edit the files."""

import uuid
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.clock import iso, now_ms
from dsh_steward.worker.dsh import projections, schedule, storage
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.dsh.storage import Document
from dsh_steward.worker.host.change import Arrangement, Change, Placement, default_title


class FileRoute:
    def __init__(self, storages: Path, confirm_alone: Callable[[], None]) -> None:
        self._storages = storages
        self._confirm_alone = confirm_alone

    def close(self, ids: Collection[str]) -> dict[str, str]:
        """Nothing is open, as far as can be asked. The lease has the last word."""
        return {}

    def apply(self, change: Change) -> dict[str, str]:
        """Returns why each id in `change.archive` was left out."""
        registry = (Registry.read_mended if change.mend else Registry.read_sound)(self._storages)
        refused = self._not_archivable(change, registry)
        if change.edits_registry:
            document = registry.document()
            _edit_marks(document["global"], change, refused)
            _Workspaces(document, registry.path).apply(change)
            storage.write(registry.path, document)
        if change.forget or change.labels:
            projections.edit(self._storages, change.forget, change.labels)
        if change.forget or change.schedules:
            schedule.edit(self._storages, set(change.forget), change.schedules)
        # A dsh that started meanwhile may have read the old files, and would write them back.
        self._confirm_alone()
        return refused

    def _not_archivable(self, change: Change, registry: Registry) -> dict[str, str]:
        scheduled = schedule.scheduled_sessions(self._storages) if change.archive else set()
        refused = dict.fromkeys(scheduled.intersection(change.archive), "schedule")
        if change.only_if_unused:
            refused |= dict.fromkeys(registry.pinned.intersection(change.archive), "pin")
        return refused


def _edit_marks(state: Document, change: Change, refused: Collection[str]) -> None:
    hidden = [session_id for session_id in change.archive if session_id not in refused]
    archived = _without(state.get("archivedSessionIds", []) + hidden, {*change.restore, *change.forget})
    state["archivedSessionIds"] = archived
    state["pinnedSessionIds"] = _without(
        change.pin + state.get("pinnedSessionIds", []), {*archived, *change.forget}
    )


def _without(ids: list[str], dropped: Collection[str]) -> list[str]:
    return [session_id for session_id in dict.fromkeys(ids) if session_id not in dropped]


class _Workspaces:
    """The workspaces of a registry's document, edited in place."""

    def __init__(self, document: Document, file: Path) -> None:
        self._records = storage.table(document, "workspaces", file)
        self._order: list[str] = document["global"]["workspaceIds"]
        self._key_at = {record["path"]: key for key, record in self._records.items()}
        self._now = iso(now_ms())

    def apply(self, change: Change) -> None:
        for arrangement in change.arrange:
            self._arrange(arrangement)
        if change.forget or change.place:
            self._place(change.forget, change.place)
        for path, key in list(self._key_at.items()):
            members = self._records[key]["sessionIds"]
            if path in change.reorder:
                self._set(key, "sessionIds", _reordered(members, change.reorder[path]))
            if path in change.retire and set(change.retire[path]).issuperset(members):
                del self._records[key]
                self._order[:] = _without(self._order, {key})

    def _arrange(self, wanted: Arrangement) -> None:
        key = self._key_at.get(wanted.path) or self._add(wanted.path)
        self._set(key, "title", wanted.title)
        if wanted.ahead_of is not None:
            others, anchor = _without(self._order, {key}), self._key_at.get(wanted.ahead_of)
            others.insert(others.index(anchor) if anchor in others else len(others), key)
            self._order[:] = others

    def _place(self, forget: list[str], placements: list[Placement]) -> None:
        leaving = {*forget, *(placement.id for placement in placements)}
        arriving: defaultdict[str | None, list[Placement]] = defaultdict(list)
        for placement in placements:
            arriving[placement.workspace].append(placement)
        for path in arriving:
            if path and path not in self._key_at and durable.is_directory(path):
                self._add(path)
        for key, record in self._records.items():
            staying = _without(record["sessionIds"], leaving)
            self._set(key, "sessionIds", _inserted(staying, arriving.get(record["path"], [])))

    def _add(self, path: str) -> str:
        key = self._key_at[path] = str(uuid.uuid4())
        times = {"createdAt": self._now, "updatedAt": self._now}
        self._records[key] = {"path": path, "title": default_title(path), "sessionIds": [], **times}
        self._order.insert(0, key)
        return key

    def _set(self, key: str, field: str, value: object) -> None:
        if self._records[key][field] != value:
            self._records[key] |= {field: value, "updatedAt": self._now}


def _reordered(members: list[str], order: list[str]) -> list[str]:
    listed = set(members).intersection(order)
    following = (member for member in dict.fromkeys(order) if member in listed)
    return [next(following) if member in listed else member for member in members]


def _inserted(members: list[str], placements: list[Placement]) -> list[str]:
    present = set(members)
    ahead_of: defaultdict[str | None, list[str]] = defaultdict(list)
    for placement in placements:
        ahead_of[placement.before if placement.before in present else None].append(placement.id)
    return [each for member in members for each in (*ahead_of.get(member, ()), member)] + ahead_of[None]
