"""Paths from another machine, which may run Windows."""

import os
from pathlib import PurePosixPath, PureWindowsPath

from dsh_steward.worker.dsh.header import Fields
from dsh_steward.worker.dsh.paths import is_windows_path, is_within


def counterpart(path: str, old: str, new: str) -> str | None:
    """What is to `new` as `path` is to `old`. None unless `path` lies in `old`."""
    flavour = PureWindowsPath if is_windows_path(path) else PurePosixPath  # the first ignores case
    if not flavour(path).is_relative_to(old):
        return None
    parts = flavour(path).relative_to(old).parts
    return None if ".." in parts else os.path.join(new, *parts)


def with_cwd(fields: Fields, cwd: str | None) -> Fields:
    """A header that works there. dsh rejects the whole store over one `cwd` that fits no folder."""
    return {key: value for key, value in (fields | {"cwd": cwd}).items() if key != "cwd" or cwd}


def beside(path: str | None, old: str | None, new: str | None) -> str | None:
    """Where a subagent works once its conversation has gone from `old` to `new`. Never outside `new`."""
    found = counterpart(path, old, new) if path and old and new and path != old else None
    if found and new and is_within(real := os.path.realpath(found), new):
        return real
    return new
