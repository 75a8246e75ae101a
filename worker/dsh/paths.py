"""How dsh names project folders, session folders and logs."""

import os
import re
from functools import lru_cache
from typing import NamedTuple

NEWEST_VERSION = 4
NO_CWD_KEY = "_no-cwd"
MAX_KEY_CHARACTERS = 251
LOG_SUFFIXES = (".jsonl", ".jsonl.zstd")

_UNSAFE = re.compile(r"[^A-Za-z0-9._-]+")
_ESCAPES = re.compile(r"(?:~[0-9A-Fa-f]{4})+")
_SEPARATORS = re.compile(r"[/\\:]+")
_LOG_NAME = re.compile(r"session(?:\.v([1-9][0-9]{0,8}))?\.jsonl(\.zstd)?")
_WINDOWS_PATH = re.compile(r"[A-Za-z]:[\\/]|\\\\")


class LogName(NamedTuple):
    """One generation of a session's log."""

    version: int
    compressed: bool

    def __str__(self) -> str:
        generation = f".v{self.version}" if self.version else ""
        return f"session{generation}.jsonl{'.zstd' if self.compressed else ''}"


@lru_cache(maxsize=64)
def parse_log_name(name: str) -> LogName | None:
    found = _LOG_NAME.fullmatch(name)
    return LogName(int(found[1] or 0), bool(found[2])) if found else None


def generations(folder: os.PathLike[str] | str) -> list[LogName]:
    """The logs in a session folder. The last is the one that counts."""
    return sorted(filter(None, map(parse_log_name, os.listdir(folder))))


def escape(text: str) -> str:
    if text in (".", ".."):
        return "~002E" * len(text)
    return _UNSAFE.sub(_escape_run, text)


def _escape_run(run: re.Match[str]) -> str:
    return "~" + run[0].encode("utf-16-be", "surrogatepass").hex("~", 2).upper()


def unescape(name: str) -> str:
    return _ESCAPES.sub(
        lambda run: bytes.fromhex(run[0].replace("~", "")).decode("utf-16-be", "replace"), name
    )


@lru_cache(maxsize=4096)
def project_key(cwd: str | None) -> str:
    """Lossy: two projects can share a key."""
    if cwd is None:
        return NO_CWD_KEY
    readable = _UNSAFE.sub(_escape_run, _SEPARATORS.sub("-", cwd)).lstrip("-") or "root"
    return f"--{readable[:MAX_KEY_CHARACTERS]}--"


def folder_for(cwd: str | None, session_id: str) -> str:
    """The only place under `sessions/` at which dsh accepts this session."""
    return f"{project_key(cwd)}/{escape(session_id)}"


def is_within(path: str, directory: str) -> bool:
    return path == directory or path.startswith(directory.rstrip("/") + "/")


def is_windows_path(path: str) -> bool:
    return _WINDOWS_PATH.match(path) is not None


def project_path(cwd: str) -> str:
    """One spelling for one project: Windows gives a drive letter in either case."""
    return cwd[0].upper() + cwd[1:] if is_windows_path(cwd) else cwd
