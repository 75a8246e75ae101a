"""`manifest.json`, which says what a bundle holds. A mirror's additions are bundles too."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh.log import Bookmark
from dsh_steward.worker.operations.receiving.contents import Title

NAME = "manifest.json"
FORMAT = "dsh-steward-bundle"
VERSION = 1
MAX_BYTES = 64 << 20
MAX_ENTRIES = 250_000

Size = Annotated[int, Meta(ge=0, lt=2**53)]


class StoredLog(Struct, omit_defaults=True):
    header: dict[str, str | int | bool]
    compressed: bool
    entry: str | None = None  # its name in the ZIP; None in an addition to which it adds nothing
    sha256: str = ""  # of the entry
    header_bytes: Size = 0  # at the entry's start
    continues_at: Size = 0  # in a mirror: how much of the body the earlier additions give
    end: Bookmark | None = None  # in a mirror: where the next addition goes on

    @property
    def id(self) -> str:
        return str(self.header.get("id"))


class Conversation(Struct, omit_defaults=True):
    logs: Annotated[list[StoredLog], Meta(min_length=1)]  # its own, then its subagents'
    attachments: list[str] = []  # digests
    workspace: str | None = None  # the title of the one that it is grouped in
    archived: bool = False
    pinned: bool = False
    folder_was_gone: bool = False
    title: Title | None = None  # in a mirror, where a rename adds nothing to the log
    marked_at: Size = 0  # in a mirror: when `archived` was last known to be so

    @property
    def id(self) -> str:
        return self.logs[0].id


class Manifest(Struct):
    format: str
    version: int
    created_at: int
    job: str
    conversations: list[Conversation]


class _Versioned(Struct):
    format: str
    version: int


def attachment_entry(digest: str) -> str:
    return f"attachments/{digest}"


def decode(text: bytes) -> Manifest:
    try:
        found = msgspec.json.decode(text, type=_Versioned)
        if found.format != FORMAT:
            raise Refusal(f"its {NAME} is not that of a dsh-steward bundle")
        if found.version != VERSION:
            raise Refusal(f"its format has version {found.version}, which needs a newer dsh-steward")
        return msgspec.json.decode(text, type=Manifest)
    except (ValueError, RecursionError) as error:
        raise Refusal(f"its {NAME} is damaged: {error}") from None
