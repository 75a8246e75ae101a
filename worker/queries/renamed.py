"""Where the paths under a renamed folder are now."""

import os
from pathlib import PurePath, PurePosixPath, PureWindowsPath

from dsh_steward.worker.core import durable
from dsh_steward.worker.dsh.paths import is_windows_path, is_within
from dsh_steward.worker.requests.moving import Renaming


class Counterparts:
    def __init__(self, renaming: Renaming) -> None:
        self._renaming = renaming
        self._found: dict[str | None, str | None] = {None: None}
        # An undo may come before the folder is renamed back, and then nothing can be checked.
        self._is_in_place = is_folder(renaming.new)

    def covers(self, path: str) -> bool:
        """By whole names, so that `mono` never takes `mono-tools`."""
        return self._relative(path) is not None

    def of(self, path: str | None) -> str | None:
        """None for a path that the renaming leaves alone.

        That includes a subfolder that is still at its old place and not at the new, where its sessions
        could not go on.
        """
        if path is not None and path not in self._found:
            names, root = self._relative(path), self._renaming.new
            new = None if names is None else str(pure(root).joinpath(*names))
            self._found[path] = None if new and self.is_missing(new) and is_folder(path) else new
        return self._found[path]

    def is_missing(self, path: str) -> bool:
        return self._is_in_place and not is_folder(path)

    def _relative(self, path: str) -> tuple[str, ...] | None:
        new = self._renaming.new
        for old in self._renaming.old:
            if old != new and is_within(new, old) and is_within(path, new):
                continue  # a project that moves into its own subfolder leaves what is already there
            if pure(path).is_relative_to(old):
                return pure(path).relative_to(old).parts
        return None


def pure(path: str) -> PurePath:
    return (PureWindowsPath if is_windows_path(path) else PurePosixPath)(path)


def is_folder(path: str) -> bool:
    """A path from Windows names nothing here."""
    return os.path.isabs(path) and durable.is_directory(path)
