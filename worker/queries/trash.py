"""The trash: `steward/trash/<entry>/` holds `entry.json` and the folders of one deleted family."""

import json
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from dsh_steward.worker.core.home import Home
from dsh_steward.worker.dsh.storage import Document

MANIFEST_NAME = "entry.json"


class Member(Struct, frozen=True):
    id: str
    folder: str  # where it was, under sessions/
    workspace: str | None
    archived: bool


class TrashEntry(Struct, frozen=True):
    version: Literal[1]
    name: str
    title: str | None
    cwd: str | None
    bytes: int
    deleted_at: int
    members: list[Member]  # the parent first
    schedules: dict[str, Document]

    @property
    def id(self) -> str:
        return self.members[0].id

    @property
    def shelf(self) -> str:
        """Its folder, under `steward/`."""
        return f"trash/{self.name}"


def member_path(home: Home, entry_name: str, index: int) -> Path:
    return home.trash / entry_name / str(index)


def entries(home: Home) -> list[TrashEntry]:
    """Newest first. An entry whose manifest cannot be read is left alone."""
    found = []
    for manifest in home.trash.glob(f"*/{MANIFEST_NAME}"):
        try:
            entry = msgspec.convert(json.loads(manifest.read_bytes()), TrashEntry)
        except (OSError, ValueError):
            continue
        found.append(msgspec.structs.replace(entry, name=manifest.parent.name))
    return sorted(found, key=lambda entry: -entry.deleted_at)
