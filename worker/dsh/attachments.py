"""dsh's store of images and files, which sessions share by content, and the ones that a log names.

attachments/v1/objects/<xx>/<digest>         an image
attachments/v1/file-objects/<xx>/<digest>    a file
attachments/v1/files/<xx>/<digest>/<name>    a hard link to it for each name; dsh reads only these
"""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh.log import Log

ID_PREFIX = "sha256:"
STORED_MODE = 0o400  # dsh sets it on every upload, also of bytes that it already has
MAX_NAME_BYTES = 255

# Inside a message's text the closing quote would be escaped, so only a real key matches.
_KEY = b'"attachmentId"'
_ID = re.compile(f"{ID_PREFIX}([0-9a-f]{{64}})")
_MENTIONS = (
    re.compile(_ID.pattern.encode()),
    re.compile(rb"attachments[/\\]+v1[/\\]+[a-z-]+[/\\]+..[/\\]+([0-9a-f]{64})"),
)
_LEAF_NAME = re.compile(r"(?!\.\.?\Z)[^/\\\x00-\x1f\ud800-\udfff]+")


class Attachment(Struct, frozen=True, order=True, omit_defaults=True):
    """Those that a log gives are safe to build a path from, whoever wrote the log."""

    digest: str  # SHA-256 of its bytes, in hex
    kind: Literal["image", "file"]
    name: str = ""  # part of a file's path; of an image it is only shown, and may be empty

    @property
    def id(self) -> str:
        return ID_PREFIX + self.digest

    @property
    def path(self) -> str:
        """Where dsh reads it, under the store's root."""
        if self.kind == "image":
            return f"objects/{self.digest[:2]}/{self.digest}"
        return f"files/{self.digest[:2]}/{self.digest}/{self.name}"


def named_in(blocks: Iterable[bytes]) -> Iterator[Attachment]:
    """From blocks of whole lines, in order and with repeats. Only lines that hold one are decoded."""
    for block in blocks:
        end = 0
        while (at := block.find(_KEY, end)) >= 0:
            start, end = block.rfind(b"\n", 0, at) + 1, block.find(b"\n", at) + 1 or len(block)
            yield from _in_line(block[start:end])


def mentioned_in(block: bytes) -> set[str]:
    """Every digest that may mean an attachment, by id or by path, in any event and in any text.

    This decides what must stay, so it errs on the side of too many.
    """
    return {digest.decode() for pattern in _MENTIONS for digest in set(pattern.findall(block))}


def of_log(log: Log) -> list[Attachment]:
    """One for each path. Raises Damage if the log cannot be read to its end."""
    return distinct(named_in(log.all_lines(0)))


def distinct(attachments: Iterable[Attachment]) -> list[Attachment]:
    return list({attachment.path: attachment for attachment in attachments}.values())


def of_part(part: dict[str, Any]) -> Attachment | None:
    """The attachment of a message's content part, if it has one that dsh could read."""
    match part:
        case {"type": "image" | "file" as kind, "attachment": {"attachmentId": str(given), **rest}}:
            name = rest.get("name")
            is_leaf = isinstance(name, str) and _LEAF_NAME.fullmatch(name)
            found = _ID.fullmatch(given)
            if found and kind == "image":
                return Attachment(found[1], "image", str(name) if is_leaf else "")
            if found and is_leaf and len(str(name).encode()) <= MAX_NAME_BYTES:
                return Attachment(found[1], "file", str(name))
    return None


def _in_line(line: bytes) -> list[Attachment]:
    """Parts lie in many kinds of event, plugins' too, so every object is looked at."""
    found = []

    def look(part: dict[str, Any]) -> dict[str, Any]:
        if "attachment" in part and (attachment := of_part(part)):
            found.append(attachment)
        return part

    with suppress(ValueError, RecursionError):  # a spoilt line still gives what precedes its fault
        json.loads(line.decode(errors="replace"), object_hook=look)
    return found


class AttachmentStore:
    """To bring a session in, stage its log first, then `add` or `claim` what it names, then commit.

    In that order no erasure can take an attachment away: it either sees the log or sees the claim.
    """

    def __init__(self, home_root: Path) -> None:
        self.root = home_root / "attachments" / "v1"
        self.uploads = self.root / "tmp"
        self.derived = home_root / "cache" / "attachments"

    def path(self, attachment: Attachment) -> Path:
        return self.root / attachment.path

    def size(self, attachment: Attachment) -> int | None:
        """None if the store lacks it."""
        try:
            return self.path(attachment).stat().st_size
        except FileNotFoundError:
            return None

    def claim(self, attachment: Attachment) -> bool:
        """Does what dsh does on an upload of bytes that it has. False if the store lacks them."""
        try:
            self.path(attachment).chmod(STORED_MODE)
        except FileNotFoundError:
            return False
        return True

    def add(self, attachment: Attachment, pieces: Iterable[bytes]) -> bool:
        """Stores it durably, after checking its digest. Reads nothing and returns False if it is there."""
        if self.claim(attachment):
            return False
        staged = durable.make_directory(self.uploads) / os.urandom(16).hex()
        try:
            _write_checked(staged, attachment, pieces)
            source = staged
            if attachment.kind == "file":
                source = self._publish(staged, f"file-objects/{attachment.digest[:2]}/{attachment.digest}")
            self._publish(source, attachment.path)
        finally:
            staged.unlink(missing_ok=True)
        return True

    def _publish(self, source: Path, name: str) -> Path:
        target = self.root / name
        durable.make_directory(target.parent)
        with suppress(FileExistsError):
            os.link(source, target)
        target.chmod(STORED_MODE)
        for folder in target.parents[: name.count("/") + 3]:  # any of them, up to the home, may be new
            durable.sync(folder)
        return target


def _write_checked(path: Path, attachment: Attachment, pieces: Iterable[bytes]) -> None:
    digest = hashlib.sha256()
    with open(path, "xb", opener=durable.private) as file:
        for piece in pieces:
            digest.update(piece)
            file.write(piece)
    if digest.hexdigest() != attachment.digest:
        raise Refusal(
            f"the {attachment.kind} {attachment.name or attachment.id!r} does not match its checksum"
        )
    durable.sync(path)
