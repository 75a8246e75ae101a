"""Who owns a path, which file it is, and how the disk spells it."""

import os
import resource
from contextlib import suppress
from pathlib import Path

from dsh_steward.worker.core.errors import Refusal

OPEN_FILES = 8192  # each lease is an open file, and macOS starts a process with room for 256


def identity(path: Path | str) -> str | None:
    """The same for a file by any path: through links, bind mounts and renames. None if it is not there."""
    try:
        found = os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return f"{found.st_dev}-{found.st_ino}"


def real_path(path: str) -> str:
    """As dsh stores one: links resolved, and in the disk's own case where the disk ignores case."""
    spelt = Path("/")
    for name in Path(os.path.realpath(path)).parts[1:]:
        with suppress(OSError):
            if name != name.swapcase() and os.path.samefile(spelt / name, spelt / name.swapcase()):
                alike = [each for each in os.listdir(spelt) if each.casefold() == name.casefold()]
                name = alike[0] if len(alike) == 1 else name
        spelt /= name
    return str(spelt)


def require_owner(path: Path) -> None:
    """Our files are private, so those that another user made would lock the owner's dsh out."""
    with suppress(FileNotFoundError):
        owner = path.stat().st_uid
        if owner not in (os.geteuid(), 0):  # a volume that root has made for a user is that user's
            raise Refusal(
                f"{path} belongs to the user with id {owner}, whose dsh could not read what this user "
                f"writes; run it as that user: sudo -u '#{owner}' dsh-steward …"
            )


def allow_many_open_files() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES if hard < 0 else min(OPEN_FILES, hard), hard))
