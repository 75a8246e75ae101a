"""Where on this machine an imported conversation works."""

import os
from collections.abc import Collection
from functools import cache
from pathlib import Path

from dsh_steward.worker.core import system
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh.paths import is_within
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.operations.receiving.folders import counterpart
from dsh_steward.worker.queries import naming
from dsh_steward.worker.requests.carrying import Import


class Places:
    def __init__(self, home: Path, registry: Registry, request: Import) -> None:
        self._home, self._registry, self._is_trusted = home, registry, request.trust
        if request.to and request.map:
            raise Refusal("give one folder for all conversations, or a map of folders, but not both")
        self._to = naming.directory_named(registry, request.to) if request.to else None
        longest_first = sorted(request.map.items(), key=lambda pair: -len(pair[0]))
        self._map = [(old, naming.directory_named(registry, new)) for old, new in longest_first]
        self.of = cache(self._of)

    def require_each_pair_used(self, cwds: Collection[object]) -> None:
        """One that fits nothing is a typing error, and its conversations would land somewhere else."""
        folders = [cwd for cwd in cwds if isinstance(cwd, str)]
        for old, new in self._map:
            if not any(counterpart(cwd, old, new) for cwd in folders):
                raise Refusal(f"no conversation in this file lay in or under {old}")

    def _of(self, cwd: str | None, was_gone: bool) -> str | None:
        if self._to or cwd is None:
            return self._to
        for old, new in self._map:
            if (mapped := counterpart(cwd, old, new)) is not None:
                return system.real_path(mapped)
        if os.path.isabs(cwd) and os.path.isdir(cwd):
            return self._require_harmless(system.real_path(cwd))
        if os.path.isabs(cwd) and was_gone:
            return cwd
        raise Refusal(
            f"its folder {cwd} is not on this machine; say where it is with --map OLD=NEW or --to DIR"
        )

    def _require_harmless(self, folder: str) -> str:
        """An agent may write all over its folder, so a stranger's choice of `/` would widen its rights."""
        home = str(self._home)
        is_wide = is_within(home, folder) or is_within(folder, home) or is_within(str(Path.home()), folder)
        if is_wide and not self._is_trusted and folder not in self._registry.workspace_at:
            raise Refusal(
                f"working in {folder}, it could change your home or dsh's own files; "
                "give it another folder with --map or --to, or --trust it"
            )
        return folder
