"""Writes a bundle. Logs and images are compressed already, so they are stored as they are."""

import hashlib
import time
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import BinaryIO

import msgspec

from dsh_steward.worker.core.clock import now_ms
from dsh_steward.worker.core.errors import Refusal, describe
from dsh_steward.worker.dsh import paths
from dsh_steward.worker.dsh.attachments import Attachment, AttachmentStore
from dsh_steward.worker.dsh.log import COPY_BYTES
from dsh_steward.worker.dsh.paths import LogName
from dsh_steward.worker.operations.bundles import manifest
from dsh_steward.worker.operations.bundles.manifest import Conversation, Manifest, StoredLog

LARGE_ENTRY_BYTES = 1 << 29  # from here on an entry gets 64-bit sizes, which must be chosen beforehand
PRIVATE_ENTRY = 0o100600 << 16


@contextmanager
def bundle(file: BinaryIO, job: str) -> Iterator["Writer"]:
    with zipfile.ZipFile(file, "w") as packed:
        writer = Writer(packed)
        yield writer
        found = Manifest(manifest.FORMAT, manifest.VERSION, now_ms(), job, writer.conversations)
        text = msgspec.json.encode(found)
        if len(text) > manifest.MAX_BYTES or len(packed.filelist) >= manifest.MAX_ENTRIES:
            raise Refusal("these are too many sessions for one bundle; export them workspace by workspace")
        writer.add(manifest.NAME, [text], len(text), compressed=False)


@contextmanager
def reading_home() -> Iterator[None]:
    """A file that cannot be read costs its conversation. Only a failure to write ends the bundle."""
    try:
        yield
    except OSError as error:
        raise Refusal(f"it cannot be read: {describe(error)}") from error


def stored_attachment(store: AttachmentStore, attachment: Attachment) -> Iterator[bytes]:
    with open(store.path(attachment), "rb") as file:
        while piece := file.read(COPY_BYTES):
            yield piece


class Writer:
    def __init__(self, packed: zipfile.ZipFile) -> None:
        self.conversations: list[Conversation] = []
        self._packed = packed
        self._time = time.localtime()[:6]
        self._is_sound: dict[str, bool] = {}  # by digest

    def add(self, name: str, pieces: Iterable[bytes], size: int, *, compressed: bool = True) -> str:
        """Returns its checksum. `size` may be an estimate."""
        entry, digest = zipfile.ZipInfo(name, self._time), hashlib.sha256()
        entry.external_attr = PRIVATE_ENTRY
        entry.compress_type = zipfile.ZIP_STORED if compressed else zipfile.ZIP_DEFLATED
        with self._packed.open(entry, "w", force_zip64=size >= LARGE_ENTRY_BYTES) as file:
            for piece in _from_home(pieces):
                digest.update(piece)
                file.write(piece)
        return digest.hexdigest()

    def add_log(self, log: StoredLog, start: bytes, body: Iterable[bytes], size: int) -> None:
        """With its header as `start`, the entry is a log that any tool can read."""
        log.entry = f"sessions/{paths.escape(log.id)}/{LogName(int(log.header['version']), log.compressed)}"
        log.header_bytes = len(start)
        log.sha256 = self.add(log.entry, chain([start], body), size)

    def add_attachment(self, store: AttachmentStore, attachment: Attachment) -> bool:
        """False if the store lacks it, or holds other bytes under its name."""
        digest = attachment.digest
        if digest not in self._is_sound:
            with reading_home():
                size = store.size(attachment)
            if size is None:
                return False
            self._is_sound[digest] = False
            pieces = stored_attachment(store, attachment)
            self._is_sound[digest] = self.add(manifest.attachment_entry(digest), pieces, size) == digest
        return self._is_sound[digest]


def _from_home(pieces: Iterable[bytes]) -> Iterator[bytes]:
    with reading_home():
        yield from pieces
