"""`<project>/.dsh-sessions/--rel-<path>--/<id>/`. A repository is untrusted input."""

import os
import posixpath
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from dsh_steward.worker.core.errors import Refusal, describe
from dsh_steward.worker.dsh import paths
from dsh_steward.worker.dsh.paths import LogName

FOLDER_NAME = ".dsh-sessions"
ROOT_KEY = "--rel-root--"
TOKEN_BYTES = 6

_KEY_START, _KEY_END = "--rel-", "--"
_ADDITION = re.compile(r"([0-9]{4,9})-([0-9a-f]{12})(?:-after-([0-9a-f]{12}))?\.dsh")
_LFS_POINTER = b"version https://git-lfs"
_CONFLICT_MARKER = b"<<<<<<< "


class Addition(NamedTuple):
    """One file, written once. Its random token keeps any other branch or clone from having its name."""

    folder: str
    name: str
    number: int  # its place in its chain, from 1
    token: str
    follows: str | None  # a token

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}"

    @classmethod
    def after(cls, last: "Addition | None", folder: str) -> "Addition":
        number, token = last.number + 1 if last else 1, os.urandom(TOKEN_BYTES).hex()
        name = f"{number:04}-{token}{f'-after-{last.token}' if last else ''}.dsh"
        return cls(folder, name, number, token, last and last.token)


class OlderLog(NamedTuple):
    folder: str
    name: LogName

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}"


@dataclass
class Files:
    """What the checkout holds under one session's id."""

    additions: dict[str, Addition] = field(default_factory=dict)  # by name
    older: list[OlderLog] = field(default_factory=list)
    problem: str | None = None

    @property
    def folders(self) -> list[str]:
        return sorted({each.folder for each in self.additions.values()} | {log.folder for log in self.older})


def scan(root: Path) -> dict[str, Files]:
    """By session id. No link is ever followed."""
    top = f"{root}/{FOLDER_NAME}"
    found: defaultdict[str, Files] = defaultdict(Files)
    if os.path.islink(top) or os.path.isfile(top):
        raise Refusal(f"{top} must be a plain directory, not a link or a file")
    for project in _entries(top):
        if project.is_symlink():
            found[project.name].problem = f"{project.path} is a link"
        elif project.is_dir():
            for folder in _entries(project.path):
                if folder.is_symlink() or folder.is_dir():
                    _scan_session(folder, found[paths.unescape(folder.name)])
    return {key: files for key, files in found.items() if files.additions or files.older or files.problem}


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except FileNotFoundError:  # git removes a folder with its last file
        return []


def _scan_session(folder: os.DirEntry[str], files: Files) -> None:
    if folder.is_symlink():
        files.problem = f"{folder.path} is a link"
        return
    try:
        for entry in _entries(folder.path):
            found, log = _ADDITION.fullmatch(entry.name), paths.parse_log_name(entry.name)
            if (found or log) and not entry.is_file(follow_symlinks=False):
                files.problem = f"{entry.path} is a link or a folder"
            elif found:
                addition = Addition(folder.path, entry.name, int(found[1]), found[2], found[3])
                files.additions[entry.name] = addition
            elif log and entry.stat().st_size:  # an empty one is an export that was killed
                files.older.append(OlderLog(folder.path, log))
    except OSError as error:
        files.problem = describe(error)


def export_folder(root: Path, cwd: str, session_id: str) -> str:
    relative = os.path.relpath(cwd, root)
    # A subfolder that is itself called "root" is told apart by escaping a letter.
    name = {".": "root", "root": "~0072oot"}.get(relative) or paths.escape(relative)
    folder = root / FOLDER_NAME / f"{_KEY_START}{name}{_KEY_END}" / paths.escape(session_id)
    if folder.resolve() != folder:
        raise Refusal(f"{folder} leads through a link")
    return str(folder)


def is_in_worktree(root: Path, cwd: str) -> bool:
    """Whether it lies in a git worktree inside the project. There `.git` is a file that says so."""
    for folder in takewhile(lambda folder: folder != root, (Path(cwd), *Path(cwd).parents)):
        with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return b"/worktrees/" in (folder / ".git").read_bytes()
    return False


def local_cwd(root: Path, folder: str, written_cwd: str | None) -> str:
    """Where in this clone the session in that folder of the mirror belongs."""
    key = Path(folder).parent.name
    if key == ROOT_KEY:
        return str(root)
    if key.startswith(_KEY_START) and key.endswith(_KEY_END):
        relative = paths.unescape(key[len(_KEY_START) : -len(_KEY_END)])
    else:
        relative = _from_absolute(root, written_cwd or "")
    cwd = "" if "\0" in relative else os.path.realpath(root / relative)
    if posixpath.isabs(relative) or ".." in relative.split("/") or not paths.is_within(cwd, str(root)):
        raise Refusal(f"{os.path.dirname(folder)} names a path that leaves the project")
    return cwd


def _from_absolute(root: Path, written_cwd: str) -> str:
    """Older writers named the folder by the whole path. The project's own name shows where it began."""
    if paths.is_within(written_cwd, str(root)):
        return os.path.relpath(written_cwd, root)
    names = written_cwd.replace("\\", "/").split("/")
    if names.count(root.name) != 1:
        raise Refusal(f"its place in this clone cannot be told; rename its parent folder to {ROOT_KEY}")
    return "/".join(names[names.index(root.name) + 1 :])


def require_content(path: str) -> None:
    """Names what git has put in a file's place."""
    with open(path, "rb") as file:
        start = file.read(len(_LFS_POINTER))
    if start == _LFS_POINTER:
        raise Refusal(f"{path} is a Git LFS pointer; run `git lfs pull`")
    if start.startswith(_CONFLICT_MARKER):
        raise conflict(path)


def require_no_conflict(path: str, lines: bytes) -> None:
    if b"\n" + _CONFLICT_MARKER in b"\n" + lines:
        raise conflict(path)


def conflict(path: str) -> Refusal:
    return Refusal(f"{path} holds git conflict markers; take either side, and sync keeps both")
