"""Long tool output, which dsh keeps outside the home: `$TMPDIR/dsh-spill-*/session-<hash of the id>/`."""

import hashlib
import os
import re
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from dsh_steward.worker.core import durable

MAX_PATH_BYTES = 1024

_ROOT = re.compile(r"dsh-spill-[A-Za-z0-9]{6}")
_ROOT_IN_TEXT = re.compile(f"/{_ROOT.pattern}(?=/session-)".encode())
_PATH_START = re.compile(rb'(?:: |")(/[^"\\]*)')


def roots_named_in(block: bytes) -> set[str]:
    """dsh may have had another TMPDIR than we have. Its notice of each spill gives the path."""
    roots = set()
    for found in _ROOT_IN_TEXT.finditer(block):
        before = block[max(found.start() - MAX_PATH_BYTES, 0) : found.end()]
        if starts := _PATH_START.findall(before):
            roots.add(os.fsdecode(starts[-1].rpartition(b": ")[2]))
    return roots


def folders_of(ids: Collection[str], named_roots: Iterable[str] = ()) -> Iterator[Path]:
    """Only this user's, and only under the name that dsh gives each session's, whatever a log says."""
    names = {f"session-{hashlib.sha256(each.encode()).hexdigest()[:12]}" for each in ids}
    temporary = os.environ.get("TMPDIR") or "/tmp"  # `tempfile` would try a write, which a full disk fails
    usual = (os.path.join(temporary, name) for name in durable.listing(temporary))
    for root in {*usual, *named_roots}:
        if _ROOT.fullmatch(os.path.basename(root)):
            with suppress(FileNotFoundError, NotADirectoryError):
                found = os.lstat(root)
                if stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid():
                    yield from (Path(root, name) for name in names.intersection(os.listdir(root)))
