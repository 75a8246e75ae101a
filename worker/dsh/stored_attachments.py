"""Finds what the attachment store holds, and removes it beside a dsh that may be uploading the same bytes.

dsh takes no lock on the store, but the last step of each upload is to set the file's mode. So we set
another mode first, and remove only what still has it once it is out of dsh's reach. An upload that
ends before that keeps the attachment; one that ends after it stores it anew, or fails and says so.
"""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.clock import DAY_MS, now_ms
from dsh_steward.worker.dsh import storage, walking
from dsh_steward.worker.dsh.attachments import ID_PREFIX, STORED_MODE, AttachmentStore

MARKED_MODE = 0o600
ASIDE_SUFFIX = ".erasing"
ABANDONED_AFTER_MS = DAY_MS

_IMAGES, _NAMES = "objects", "files"
_FOLDERS = (_IMAGES, "file-objects", _NAMES)
_ENTRY = re.compile(f"([0-9a-f]{{64}})(?:{re.escape(ASIDE_SUFFIX)})?")


class Stored:
    """All that the store has under one digest, as it was when this was made."""

    def __init__(self, store: AttachmentStore, digest: str) -> None:
        self.digest = digest
        self._entries = [f"{store.root}/{folder}/{digest[:2]}/{digest}" for folder in _FOLDERS]
        found = [_stats(entry) | _stats(entry + ASIDE_SUFFIX) for entry in self._entries]
        stats = [each for files in found for each in files.values()]
        self.exists = bool(stats)
        self.is_image = bool(found[0])
        self.bytes = sum({each.st_ino: each.st_size for each in stats}.values())
        # Setting the mode moves this time on, so it shows an upload of bytes that were there already.
        self.uploaded_at = max((each.st_ctime_ns for each in stats), default=0) // 1_000_000

    def mark(self) -> None:
        self._set_mode(MARKED_MODE)

    def unmark(self) -> None:
        self._set_mode(STORED_MODE)

    def remove_if_marked(self) -> bool:
        if self._is_marked(""):
            for entry in self._entries:
                with suppress(FileNotFoundError):
                    os.rename(entry, entry + ASIDE_SUFFIX)
            if self._is_marked(ASIDE_SUFFIX):
                for entry in self._entries:
                    durable.remove(Path(entry + ASIDE_SUFFIX))
                return True
            self.put_back()
        return False

    def put_back(self) -> None:
        """Also mends a removal that was cut short. What dsh has stored since has the same bytes."""
        for entry in self._entries:
            aside = entry + ASIDE_SUFFIX
            for path in _stats(aside):
                original = Path(entry + path.removeprefix(aside))
                durable.make_directory(original.parent)
                os.replace(path, original)
                durable.sync(original.parent)
            durable.remove(Path(aside))

    @property
    def folders(self) -> list[str]:
        """Those to sync after a removal."""
        return [os.path.dirname(entry) for entry in self._entries]

    def _set_mode(self, mode: int) -> None:
        for entry in self._entries:
            for path, found in _stats(entry).items():
                if stat.S_ISREG(found.st_mode):
                    os.chmod(path, mode)

    def _is_marked(self, suffix: str) -> bool:
        stats = (found for entry in self._entries for found in _stats(entry + suffix).values())
        return all(stat.S_IMODE(found.st_mode) == MARKED_MODE for found in stats)


def _stats(entry: str) -> dict[str, os.stat_result]:
    """Of a file, or of the files in a folder."""
    try:
        found = os.lstat(entry)
    except FileNotFoundError:
        return {}
    if stat.S_ISDIR(found.st_mode):
        return {file.path: file.stat(follow_symlinks=False) for file in walking.files(entry)}
    return {entry: found}


def digests(store: AttachmentStore) -> set[str]:
    names = (
        name
        for folder in _FOLDERS
        for prefix in durable.listing(store.root / folder)
        if len(prefix) == 2  # not what a file manager has left
        for name in durable.listing(store.root / folder / prefix)
    )
    return {found[1] for name in names if (found := _ENTRY.fullmatch(name))}


def derived_images(store: AttachmentStore) -> list[str]:
    """Their names do not tell which image each came from, and dsh makes again any that it lacks."""
    files = walking.files(store.derived)
    return [file.path for file in files if not file.name.endswith(".tmp") or _is_abandoned(file)]


def abandoned_uploads(store: AttachmentStore) -> list[str]:
    return [file.path for file in walking.files(store.uploads) if _is_abandoned(file)]


def _is_abandoned(file: os.DirEntry[str]) -> bool:
    try:
        return file.stat(follow_symlinks=False).st_mtime * 1000 < now_ms() - ABANDONED_AFTER_MS
    except FileNotFoundError:
        return False


def held_by_provider(home_root: Path) -> dict[str, int]:
    """Until when DeepSeek's file service keeps each image that dsh has sent to it, by digest."""
    held: dict[str, int] = {}
    with suppress(storage.UnreadableStorage):  # dsh ignores such an index too
        records = (storage.read(home_root / "llm-deepseek" / "files-v3.json") or {}).get("records")
        for record in records if isinstance(records, list) else ():
            match record:
                case {"attachmentId": str(given), "expiresAt": int(until)} if until > now_ms():
                    digest = given.removeprefix(ID_PREFIX)
                    held[digest] = max(until, held.get(digest, 0))
    return held
