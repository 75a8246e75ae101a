"""Writes that survive a crash, as far as the file system honours `fsync`."""

import errno
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

PRIVATE_FILE = 0o600
PRIVATE_DIRECTORY = 0o700
SYNC_THREADS = 16


def private(path: str, flags: int) -> int:
    """An `opener` for `open` that makes files for their owner alone, as dsh does."""
    return os.open(path, flags, PRIVATE_FILE)


def make_directory(path: Path) -> Path:
    """Like `mkdir -p`, but the parents are private too."""
    if not path.is_dir():
        make_directory(path.parent)
        path.mkdir(PRIVATE_DIRECTORY, exist_ok=True)
    return path


def sync(path: Path | str) -> None:
    """Flush a file's bytes, or a directory's entries."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_all(paths: Sequence[str]) -> None:
    """Side by side, so that they share the disk's flushes."""
    from concurrent.futures import ThreadPoolExecutor

    def sync_share(first: int) -> None:
        for path in paths[first::SYNC_THREADS]:
            sync(path)

    with ThreadPoolExecutor(SYNC_THREADS) as pool:
        list(pool.map(sync_share, range(min(SYNC_THREADS, len(paths)))))


def tree(root: Path | str) -> list[str]:
    """Everything to sync for a directory to be whole."""
    found = [os.path.join(folder, name) for folder, _, names in os.walk(root) for name in ("", *names)]
    return [path for path in found if not os.path.islink(path)]


def replace_file(path: Path, content: bytes, *, synced: bool = True) -> None:
    """Readers see the old content or the new, never a mix. Unsynced, a power cut may undo it."""
    if path.is_symlink():
        path = path.resolve()
    temporary = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(temporary, "xb", opener=private) as file:
            file.write(content)
        if synced:
            sync(temporary)
        os.replace(temporary, path)
    except OSError:
        remove(Path(temporary))
        raise
    if synced:
        sync(path.parent)


def remove(path: Path) -> None:
    """Remove a file, a link or a whole directory, if it is there."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def move_whole(source: Path, target: Path) -> None:
    """Move across file systems too. `target` appears complete or not at all, so a repeat is safe.

    The caller syncs the target's folder, unless the move had to copy.
    """
    if not os.path.lexists(target):
        make_directory(target.parent)
        try:
            source.rename(target)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            _copy_whole(source, target)
    remove(source)


def _copy_whole(source: Path, target: Path) -> None:
    holder = target.with_name(target.name + ".part")
    remove(holder)
    copy = make_directory(holder) / target.name
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, copy, symlinks=True)
    else:
        shutil.copy2(source, copy, follow_symlinks=False)
    sync_all(tree(holder))
    copy.rename(target)
    holder.rmdir()
    sync(target.parent)
