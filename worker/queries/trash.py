"""The trash: `steward/trash/<entry>/` holds `entry.json` and the folders of one deleted family."""

import json
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.dsh.storage import Document

MANIFEST_NAME = "entry.json"
VERSION = 1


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
    """Newest first. `unreadable` gives the rest."""
    found = (each for each in _read_all(home).values() if isinstance(each, TrashEntry))
    return sorted(found, key=lambda entry: -entry.deleted_at)


def unreadable(home: Home) -> dict[str, str]:
    """What is wrong with each entry that cannot be used, by its folder. It is left as it is."""
    return {str(home.trash / name): each for name, each in _read_all(home).items() if isinstance(each, str)}


def ids(home: Home) -> set[str]:
    return {entry.id for entry in entries(home)}


def _read_all(home: Home) -> dict[str, TrashEntry | str]:
    return {
        name: _read(f"{home.trash}/{name}", name) for name in durable.listing(home.trash) if name[0] != "."
    }


def _read(folder: str, name: str) -> TrashEntry | str:
    try:
        with open(f"{folder}/{MANIFEST_NAME}", "rb") as file:
            fields = json.loads(file.read())
        if (version := fields["version"]) != VERSION:
            return f"has format {version}, from a newer dsh-steward"
        return msgspec.convert(fields | {"name": name}, TrashEntry)
    except (FileNotFoundError, NotADirectoryError):
        return f"has no {MANIFEST_NAME}"
    except (ValueError, LookupError, TypeError, RecursionError):
        return f"has a damaged {MANIFEST_NAME}"
    except OSError as error:
        return f"cannot be read ({error.strerror})"
