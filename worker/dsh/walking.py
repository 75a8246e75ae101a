"""Lists files while dsh changes them. One that has just gone is skipped, and no other error is hidden."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

MAX_DEPTH = 64


def files(
    root: Path | str, *, linked_levels: int = 0, on_error: Callable[[OSError], None] | None = None
) -> Iterator[os.DirEntry[str]]:
    """All that is not a folder. Links to folders are followed in the first `linked_levels` levels.

    With `on_error`, a folder that cannot be listed is handed to it, and the others are still listed.
    """
    folders = [(os.fspath(root), 0)]
    while folders:
        folder, depth = folders.pop()
        try:
            with suppress(FileNotFoundError), os.scandir(folder) as entries:
                for entry in entries:
                    if depth < linked_levels and entry.is_symlink():
                        _require_reachable(entry)
                    if not entry.is_dir(follow_symlinks=depth < linked_levels):
                        yield entry
                    elif depth < MAX_DEPTH:
                        folders.append((entry.path, depth + 1))
        except OSError as error:
            if on_error is None:
                raise
            on_error(error)


def _require_reachable(link: os.DirEntry[str]) -> None:
    """A link to a disk that is away may hide any number of files."""
    try:
        link.stat()
    except FileNotFoundError:
        raise OSError(errno.ENOLINK, "This link leads nowhere", link.path) from None


def sizes(path: Path | str, on_error: Callable[[OSError], None] | None = None) -> Iterator[tuple[str, int]]:
    """The length of this file, or of each in this folder. One with several names counts under the first."""
    if not os.path.isdir(path):  # an error here comes again from `lstat`
        with suppress(FileNotFoundError):
            yield os.fspath(path), os.lstat(path).st_size
        return
    linked: set[int] = set()
    for entry in files(path, on_error=on_error):
        with suppress(FileNotFoundError):
            found = entry.stat(follow_symlinks=False)
            if found.st_ino not in linked:
                yield entry.path, found.st_size
            if found.st_nlink > 1:
                linked.add(found.st_ino)


def size(path: Path | str) -> int:
    return sum(length for _, length in sizes(path))
