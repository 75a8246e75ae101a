"""`storages/workspace.json`: workspaces, their members, and what is archived or pinned."""

import json
from functools import cached_property, lru_cache
from pathlib import Path

import msgspec
from msgspec import Struct

from dsh_steward.worker.dsh import storage
from dsh_steward.worker.dsh.registry_salvage import salvaged
from dsh_steward.worker.dsh.storage import Document, UnreadableStorage

VERSION = 2


class Workspace(Struct, rename="camel"):
    path: str
    title: str
    session_ids: list[str]  # newest first
    created_at: str
    updated_at: str


class _State(Struct, rename="camel"):
    initialized: bool
    workspace_ids: list[str]
    archived_session_ids: list[str] = []
    pinned_session_ids: list[str] = []
    pending_mutation: dict[str, str] = {}


class UnknownVersion(UnreadableStorage):
    """Not damage, and never to be mended."""


def registry_file(storages: Path) -> Path:
    return storages / "workspace.json"


def empty_document() -> Document:
    """Marked as not initialized, so that dsh still builds its workspaces from the headers."""
    state = {"initialized": False, "workspaceIds": [], "archivedSessionIds": [], "pinnedSessionIds": []}
    return {"unit": {"name": "workspace", "version": VERSION}, "global": state, "tables": {"workspaces": {}}}


class Registry:
    """One reading of the file. A running dsh keeps the file current, so reading is always safe."""

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        self.path = path
        self._content = content
        document = self.document()
        unit = document.get("unit")
        if not isinstance(unit, dict) or unit.get("name") != "workspace":
            raise UnreadableStorage(path, "is not a workspace registry")
        if type(unit.get("version")) is not int:
            raise UnreadableStorage(path, "has no format version")
        if unit["version"] != VERSION:
            raise UnknownVersion(path, f"has format version {unit.get('version')}, which is read-only here")
        try:
            self._state = msgspec.convert(document["global"], _State)
            self.workspaces = msgspec.convert(
                storage.table(document, "workspaces", path), dict[str, Workspace]
            )
        except (msgspec.ValidationError, UnicodeError) as error:
            raise UnreadableStorage(path, f"has a bad value ({error})") from None
        self.initialized = self._state.initialized
        self.archived = frozenset(self._state.archived_session_ids)
        self.pinned = frozenset(self._state.pinned_session_ids)

    def document(self) -> Document:
        """A copy of one's own, to edit."""
        document = empty_document() if self._content is None else storage.parse(self.path, self._content)
        if document.get("global") is None:
            document["global"] = empty_document()["global"]
        return document

    @staticmethod
    def read(storages: Path) -> "Registry":
        path = registry_file(storages)
        try:
            return _parsed(path, path.read_bytes())
        except FileNotFoundError:
            return Registry(path)

    @classmethod
    def read_sound(cls, storages: Path) -> "Registry":
        """For changing: refuses a registry that dsh would not accept."""
        registry = cls.read(storages)
        if problems := registry.inconsistencies():
            raise UnreadableStorage(registry.path, problems[0])
        return registry

    @classmethod
    def read_legible(cls, storages: Path) -> "Registry":
        """As much as can be read, even of a spoilt file."""
        try:
            return cls.read(storages)
        except UnknownVersion:
            raise
        except UnreadableStorage as error:
            legible = salvaged(error.path.read_bytes(), empty_document())
            return cls(error.path, json.dumps(legible).encode())

    @classmethod
    def read_mended(cls, storages: Path) -> "Registry":
        """The nearest registry that dsh accepts. Of what is listed twice, the first stays."""
        registry = cls.read_legible(storages)
        document = registry.document()
        state, records = document["global"], storage.table(document, "workspaces", registry.path)
        first_at: dict[str, Document] = {}
        listed: set[str] = set()
        for key, workspace in registry.workspaces.items():
            members = [member for member in dict.fromkeys(workspace.session_ids) if member not in listed]
            listed.update(members)
            if workspace.path in first_at:
                first_at[workspace.path]["sessionIds"] += members
                del records[key]
            else:
                first_at[workspace.path] = records[key]
                records[key]["sessionIds"] = members
        state["workspaceIds"] = [
            key for key in dict.fromkeys([*state["workspaceIds"], *records]) if key in records
        ]
        state.pop("pendingMutation", None)
        return cls(registry.path, json.dumps(document).encode())

    @cached_property
    def workspace_of(self) -> dict[str, str]:
        """Workspace id by session id. A session that is not here is ungrouped, whatever its `cwd`."""
        return {member: key for key, workspace in self.workspaces.items() for member in workspace.session_ids}

    @cached_property
    def workspace_at(self) -> dict[str, str]:
        """Workspace id by path."""
        return {workspace.path: key for key, workspace in self.workspaces.items()}

    @property
    def has_lost_workspaces(self) -> bool:
        return not self.workspaces.keys() >= set(self._state.workspace_ids)

    def path_of(self, session_id: str) -> str | None:
        key = self.workspace_of.get(session_id)
        return self.workspaces[key].path if key else None

    def inconsistencies(self) -> list[str]:
        """Each of these stops dsh from using the registry."""
        order = self._state.workspace_ids
        # dsh itself rolls back a creation or removal that it was killed in.
        settled = self.workspaces.keys() - {self._state.pending_mutation.get("workspaceId")}
        members = sum(len(workspace.session_ids) for workspace in self.workspaces.values())
        checks = {
            "lists a session twice": members != len(self.workspace_of),
            "lists a workspace twice": len(order) != len(set(order)),
            "orders a workspace that does not exist": not settled >= set(order),
            "has a workspace that is missing from workspaceIds": self.initialized
            and not settled <= set(order),
            "has two workspaces with one path": len(self.workspace_at) != len(self.workspaces),
        }
        return [problem for problem, found in checks.items() if found]


# By content, so it cannot go stale. A job reads the file several times and seldom finds it changed.
_parsed = lru_cache(maxsize=1)(Registry)
forget_reading = _parsed.cache_clear
