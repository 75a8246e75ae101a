"""Files: looking that never takes an error for an absence, and writes that survive a crash."""

import errno
import fcntl
import os
import shutil
import stat
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

PRIVATE_FILE = 0o600
PRIVATE_DIRECTORY = 0o700
SYNC_THREADS = 16
FEW_PATHS = 3  # not worth threads

T = TypeVar("T")

# On macOS, `fsync` leaves the bytes in the drive's own cache.
_FLUSH_DRIVE: int | None = getattr(fcntl, "F_FULLFSYNC", None)
_CANNOT_LINK = (errno.EXDEV, errno.EPERM, errno.EMLINK, errno.ENOTSUP)


def status(path: Path | str) -> os.stat_result | None:
    """None only if nothing is there. A link is not followed."""
    try:
        return os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None


def exists(path: Path | str) -> bool:
    return status(path) is not None


def is_directory(path: Path | str) -> bool:
    """A link is followed."""
    try:
        return stat.S_ISDIR(os.stat(path).st_mode)
    except (FileNotFoundError, NotADirectoryError):
        return False


def listing(folder: Path | str) -> list[str]:
    """Empty only if the folder is empty or is not there."""
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def walk(root: Path | str) -> Iterator[os.DirEntry[str]]:
    """All that is below `root`, each folder before its content, at any depth. No link is followed."""
    folders = [os.fspath(root)]
    while folders:
        for entry in list(os.scandir(folders.pop())):
            yield entry
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)


def private(path: str, flags: int) -> int:
    """An `opener` for `open` that makes files for their owner alone, as dsh does."""
    return os.open(path, flags, PRIVATE_FILE)


def make_directory(path: Path) -> Path:
    """Like `mkdir -p`, but the parents are private too."""
    if not exists(path):
        make_directory(path.parent)
        with suppress(FileExistsError):
            path.mkdir(PRIVATE_DIRECTORY)
    return path


def sync(path: Path | str, *, flush_drive: bool = True) -> None:
    """Flush a file's bytes, or a directory's entries."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        os.fsync(descriptor)
        if _FLUSH_DRIVE and flush_drive:
            with suppress(OSError):  # some file systems lack it, and can do no better than `fsync`
                fcntl.fcntl(descriptor, _FLUSH_DRIVE)
    finally:
        os.close(descriptor)


def sync_all(paths: Sequence[str]) -> None:
    """Side by side, so that they share the disk's flushes."""
    side_by_side(lambda path: sync(path, flush_drive=False), paths[:-1])
    for last in paths[-1:]:
        sync(last)


def side_by_side(act: Callable[[T], object], items: Sequence[T]) -> None:
    """For calls that wait for the disk: syncs, and on some disks whatever frees a block."""

    def act_on(share: Sequence[T]) -> None:
        for item in share:
            act(item)

    if len(items) <= FEW_PATHS:
        act_on(items)
        return
    from concurrent.futures import ThreadPoolExecutor

    count = min(SYNC_THREADS, len(items))
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(act_on, [items[first::count] for first in range(count)]))


def tree(root: Path | str) -> list[str]:
    """Everything to sync for a directory to be whole."""
    below = (
        each
        for each in walk(root)
        if each.is_dir(follow_symlinks=False) or each.is_file(follow_symlinks=False)
    )
    return [os.fspath(root), *(each.path for each in below)]


def replace_file(path: Path, content: bytes, *, synced: bool = True) -> None:
    """Readers see the old content or the new, never a mix. Unsynced, a power cut may undo it."""
    if (found := status(path)) and stat.S_ISLNK(found.st_mode):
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
    """Remove a file, a link or a whole directory, read-only parts included, if it is there."""
    found = status(path)
    if found is None or not stat.S_ISDIR(found.st_mode):
        path.unlink(missing_ok=True)
        return
    folders = [_opened_up(os.fspath(path), found)]
    for entry in walk(path):
        if entry.is_dir(follow_symlinks=False):
            folders.append(_opened_up(entry.path, entry.stat(follow_symlinks=False)))
        else:
            os.unlink(entry.path)
    for folder in reversed(folders):
        os.rmdir(folder)


def copy_tree(source: Path, target: Path, skip: Collection[str] = (), *, may_link: bool = False) -> None:
    """Adds to `target`. `skip` names entries directly in `source`. Pipes and sockets hold nothing to copy."""
    make_directory(target)
    prefix = len(os.fspath(source)) + 1
    for entry in walk(source):
        name = entry.path[prefix:]
        if name.partition("/")[0] in skip:
            continue
        if entry.is_dir(follow_symlinks=False):
            os.mkdir(f"{target}/{name}", PRIVATE_DIRECTORY)
        elif entry.is_symlink():
            os.symlink(os.readlink(entry.path), f"{target}/{name}")
        elif entry.is_file() and not (may_link and _linked(entry.path, f"{target}/{name}")):
            shutil.copy2(entry.path, f"{target}/{name}")


def can_rename(folder: str, into: Path) -> bool:
    """Whether `folder` is on the same mount as `into`, and may be given another parent."""
    if os.stat(folder).st_dev != os.stat(into).st_dev or not os.access(folder, os.W_OK):
        return False
    # A bind mount has the same device. Linux refuses to cross one before it looks for the name.
    name = os.urandom(8).hex()
    try:
        os.rename(f"{folder}/{name}", f"{into}/{name}")
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return False


def move_whole(source: Path, target: Path) -> None:
    """Move across file systems too. `target` appears complete or not at all, so a repeat is safe.

    The caller syncs the target's folder, unless the move had to copy.
    """
    if not exists(target):
        make_directory(target.parent)
        try:
            source.rename(target)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            _copy_whole(source, target)
    remove(source)


def _opened_up(folder: str, found: os.stat_result) -> str:
    if found.st_mode & PRIVATE_DIRECTORY != PRIVATE_DIRECTORY:
        os.chmod(folder, PRIVATE_DIRECTORY)
    return folder


def _linked(source: str, target: str) -> bool:
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno not in _CANNOT_LINK:
            raise
        return False
    return True


def _copy_whole(source: Path, target: Path) -> None:
    holder = target.with_name(target.name + ".part")
    remove(holder)
    copy = make_directory(holder) / target.name
    if stat.S_ISDIR(source.lstat().st_mode):
        copy_tree(source, copy)
    else:
        shutil.copy2(source, copy, follow_symlinks=False)
    sync_all(tree(holder))
    copy.rename(target)
    holder.rmdir()
    sync(target.parent)
