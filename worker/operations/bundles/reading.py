"""Reads a ZIP file that anyone may have made. No name in it is ever used as a path."""

import hashlib
import io
import os
import stat
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh.log import COPY_BYTES
from dsh_steward.worker.operations.bundles import manifest
from dsh_steward.worker.operations.bundles.manifest import Manifest, StoredLog

MAX_DIRECTORY_BYTES = 48 << 20  # room for as many entries as a bundle may have
# Unpacked, the entries may take this much, and this many times the file's size on top.
FREE_BYTES = 256 << 20
MAX_EXPANSION = 200

_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # the others cannot be read in bounded memory
_ENCRYPTED = 0x1
_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)


class _File(io.BufferedReader):
    def read(self, size: int | None = -1) -> bytes:
        """`zipfile` reads the whole directory in one call, and then builds an object for each entry."""
        if size and size > MAX_DIRECTORY_BYTES:
            raise Refusal(f"the ZIP file's directory is over the limit of {MAX_DIRECTORY_BYTES >> 20} MiB")
        return super().read(size)


@contextmanager
def opened(path: str, free_bytes: int = FREE_BYTES) -> Iterator["Archive"]:
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # a named pipe must not hang us
    with ExitStack() as held:
        held.callback(os.close, descriptor)
        found = os.fstat(descriptor)
        if not stat.S_ISREG(found.st_mode):
            raise Refusal(f"{path} is not a file; give the ZIP file itself")
        file = held.enter_context(_File(io.FileIO(descriptor, closefd=False)))
        try:
            packed = held.enter_context(zipfile.ZipFile(file))
        except _FAULTS:
            raise Refusal(f"{path} is not a ZIP file, or is cut short") from None
        yield Archive(path, packed, free_bytes + MAX_EXPANSION * found.st_size)


class Archive:
    def __init__(self, path: str, packed: zipfile.ZipFile, max_bytes: int) -> None:
        self.path = path
        self._packed = packed
        entries = [entry for entry in packed.infolist() if not entry.is_dir()]
        if len(entries) > manifest.MAX_ENTRIES:
            raise Refusal(f"{path} has over {manifest.MAX_ENTRIES:,} entries, which is the limit")
        if sum(entry.file_size for entry in entries) > max_bytes:
            raise Refusal(f"{path} unpacks to over {MAX_EXPANSION} times its size, which is the limit")
        if any(entry.flag_bits & _ENCRYPTED or entry.compress_type not in _METHODS for entry in entries):
            raise Refusal(f"{path} is encrypted, or is compressed with another method than deflate")
        # Safari unpacks a download, and packing that again puts all of it in a folder.
        entries = [entry for entry in entries if not entry.filename.startswith("__MACOSX/")]
        folder = entries[0].filename.partition("/")[0] + "/" if entries else ""
        start = len(folder) if all(entry.filename.startswith(folder) for entry in entries) else 0
        self.entries = {entry.filename[start:]: entry for entry in entries}

    def manifest(self) -> Manifest:
        if manifest.NAME not in self.entries:
            raise Refusal(f"{self.path} has no {manifest.NAME}")
        if self.entries[manifest.NAME].file_size > manifest.MAX_BYTES:
            raise Refusal(f"the manifest of {self.path} is over the limit of {manifest.MAX_BYTES >> 20} MiB")
        text = b"".join(self.read(manifest.NAME))
        try:
            found = manifest.decode(text)
        except Refusal as refusal:
            raise Refusal(f"{self.path} cannot be read: {refusal}") from None
        names = [log.entry for each in found.conversations for log in each.logs if log.entry]
        if len(set(names)) < len(names):
            raise Refusal(f"{self.path} cannot be read: its manifest names one log twice")
        return found

    def read(self, name: str, skip: int = 0, sha256: str | None = None) -> Iterator[bytes]:
        """The entry without its first `skip` bytes. A wrong checksum raises after the last piece."""
        if name not in self.entries:
            raise Refusal(f"{self.path} lacks {name[:200]!r}")
        digest = hashlib.sha256()
        try:
            with self._packed.open(self.entries[name]) as entry:
                while piece := entry.read(COPY_BYTES):
                    digest.update(piece)
                    yield piece[skip:]
                    skip = max(skip - len(piece), 0)
        except _FAULTS:
            raise self._damaged(name) from None
        if sha256 is not None and digest.hexdigest() != sha256:
            raise self._damaged(name)

    def body(self, log: StoredLog) -> Iterator[bytes]:
        return self.read(log.entry, log.header_bytes, log.sha256) if log.entry else iter(())

    def attachment(self, digest: str) -> Iterator[bytes]:
        return self.read(manifest.attachment_entry(digest), sha256=digest)

    def _damaged(self, name: str) -> Refusal:
        return Refusal(f"{self.path} is damaged: {name[:200]!r} does not match its checksum")
