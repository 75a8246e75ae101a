"""The route for a home in which no dsh holds the registry: edit the files."""

import os
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path

from dsh_steward.worker.core.clock import iso, now_ms
from dsh_steward.worker.dsh import projections, schedule, storage
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.dsh.storage import Document
from dsh_steward.worker.host.change import Change, Placement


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
        if any((change.mend, change.archive, change.restore, change.pin, change.forget, change.place)):
            document = registry.document()
            _edit_marks(document["global"], change, refused)
            _edit_members(registry, document, change)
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
        if change.only_if_closed:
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


def _edit_members(registry: Registry, document: Document, change: Change) -> None:
    leaving = {*change.forget, *(placement.id for placement in change.place)}
    if not leaving:
        return
    arriving: defaultdict[str | None, list[Placement]] = defaultdict(list)
    for placement in change.place:
        arriving[placement.workspace].append(placement)
    records = storage.table(document, "workspaces", registry.path)
    now = iso(now_ms())
    for path in arriving:
        if path and path not in registry.workspace_at and os.path.isdir(path):
            key = str(uuid.uuid4())
            title = os.path.basename(path) or path
            records[key] = {
                "path": path,
                "title": title,
                "sessionIds": [],
                "createdAt": now,
                "updatedAt": now,
            }
            document["global"]["workspaceIds"].insert(0, key)
    for record in records.values():
        members = _inserted(_without(record["sessionIds"], leaving), arriving.get(record["path"], []))
        if members != record["sessionIds"]:
            record |= {"sessionIds": members, "updatedAt": now}


def _inserted(members: list[str], placements: list[Placement]) -> list[str]:
    present = set(members)
    ahead_of: defaultdict[str | None, list[str]] = defaultdict(list)
    for placement in placements:
        ahead_of[placement.before if placement.before in present else None].append(placement.id)
    return [each for member in members for each in (*ahead_of.get(member, ()), member)] + ahead_of[None]
