"""`<project>/.dsh-sessions/--rel-<path>--/<id>/<log>`. A repository is untrusted input."""

import os
import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import header, paths
from dsh_steward.worker.dsh.header import Fields, Header
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.paths import LogName

FOLDER_NAME = ".dsh-sessions"
ROOT_KEY = "--rel-root--"
_KEY_START, _KEY_END = "--rel-", "--"
_LFS_POINTER = b"version https://git-lfs"
_CONFLICT_MARKER = b"<<<<<<< "


class Carried(NamedTuple):
    """A session's folder in the repository."""

    folder: Path
    logs: list[LogName]

    @property
    def id(self) -> str:
        return paths.unescape(self.folder.name)

    def stamp(self) -> int:
        stats = (os.lstat(f"{self.folder}/{name}") for name in self.logs)
        return hash(tuple((stat.st_ino, stat.st_size, stat.st_ctime_ns) for stat in stats))


def scan(root: Path) -> Iterator[Carried | tuple[str, Refusal]]:
    """Each carried session, or a name and why it is refused. No link is ever followed."""
    top = root / FOLDER_NAME
    if top.is_symlink() or (top.exists() and not top.is_dir()):
        raise Refusal(f"{top} must be a plain directory, not a link or a file")
    for project in sorted(top.iterdir()) if top.exists() else ():
        if project.is_symlink():
            yield project.name, Refusal(f"{project} is a link")
        elif project.is_dir():
            yield from filter(None, map(_session_at, sorted(project.iterdir())))


def _session_at(folder: Path) -> Carried | tuple[str, Refusal] | None:
    if not folder.is_symlink() and not folder.is_dir():
        return None
    names = [] if folder.is_symlink() else paths.generations(folder)
    if folder.is_symlink() or any((folder / str(name)).is_symlink() for name in names):
        return paths.unescape(folder.name), Refusal(f"{folder} is a link or holds one")
    # An empty file is an export that was killed before its first write.
    logs = [name for name in names if (folder / str(name)).stat().st_size]
    return Carried(folder, logs) if logs else None


def export_folder(root: Path, cwd: str, session_id: str) -> Path:
    relative = os.path.relpath(cwd, root)
    # A subfolder that is itself called "root" is told apart by escaping a letter.
    name = {".": "root", "root": "~0072oot"}.get(relative) or paths.escape(relative)
    folder = root / FOLDER_NAME / f"{_KEY_START}{name}{_KEY_END}" / paths.escape(session_id)
    if folder.resolve() != folder:
        raise Refusal(f"{folder} leads through a link")
    return folder


def local_cwd(root: Path, carried: Carried, written_cwd: str | None) -> str:
    """Where in this clone the session belongs."""
    key = carried.folder.parent.name
    if key == ROOT_KEY:
        return str(root)
    if key.startswith(_KEY_START) and key.endswith(_KEY_END):
        relative = paths.unescape(key[len(_KEY_START) : -len(_KEY_END)])
    else:
        relative = _from_absolute(root, written_cwd or "")
    cwd = os.path.realpath(root / relative) if relative.isprintable() else ""
    if posixpath.isabs(relative) or ".." in relative.split("/") or not paths.is_within(cwd, str(root)):
        raise Refusal(f"{carried.folder.parent} names a path that leaves the project")
    return cwd


def _from_absolute(root: Path, written_cwd: str) -> str:
    """Older writers named the folder by the whole path. The project's own name shows where it began."""
    if paths.is_within(written_cwd, str(root)):
        return os.path.relpath(written_cwd, root)
    parts = written_cwd.replace("\\", "/").split("/")
    if parts.count(root.name) != 1:
        raise Refusal(f"its place in this clone cannot be told; rename its parent folder to {ROOT_KEY}")
    return "/".join(parts[parts.index(root.name) + 1 :])


def read_header(log: Log, name: LogName, session_id: str) -> tuple[Header, Fields]:
    """Names what git has put in a log's place."""
    if log.read(0, len(_LFS_POINTER)) == _LFS_POINTER:
        raise Refusal(f"{log.path} is a Git LFS pointer; run `git lfs pull`")
    if log.read(0, len(_CONFLICT_MARKER)) == _CONFLICT_MARKER:
        raise conflict(log)
    found, fields = header.read(log, name)
    if found.id != session_id:
        raise Refusal(f"{log.path} holds another session than its folder's name says")
    return found, fields


def has_conflict_markers(log: Log) -> bool:
    blocks = () if log.compressed else log.all_lines(log.body_start)
    return any(b"\n" + _CONFLICT_MARKER in b"\n" + block for block in blocks)


def conflict(log: Log) -> Refusal:
    return Refusal(f"{log.path} holds git conflict markers; take either side, and sync keeps both")
