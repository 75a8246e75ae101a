"""Where things are in a dsh home."""

import os
from functools import cached_property
from pathlib import Path

from dsh_steward.worker.core import durable, system
from dsh_steward.worker.core.errors import StewardError

STAGING_NAME = ".steward"
_SIGNS_OF_A_HOME = frozenset(
    {"sessions", "storages", "profiles", "cordis.patch.yml", "steward", "lost+found"}
)


class Home:
    """dsh can be told to keep `sessions` and `storages` elsewhere."""

    def __init__(self, root: Path, sessions: Path | None = None, storages: Path | None = None) -> None:
        self.root = root
        self.sessions = sessions or root / "sessions"
        self.storages = storages or root / "storages"
        self.patch_file = root / "cordis.patch.yml"
        self.steward = root / "steward"
        self.settings_file = self.steward / "config.toml"
        self.trash = self.steward / "trash"
        self.quarantine = self.steward / "quarantine"
        self.audit = self.steward / "audit"
        self.cache = self.steward / "cache"
        self.reserve = self.steward / "reserve"
        self.bridge = self.steward / "bridge"
        # Inside sessions/, so that renames stay on one file system, and deeper than dsh looks.
        self.staging = self.sessions / STAGING_NAME

    @classmethod
    def locate(cls, given: str | None) -> "Home":
        chosen = given or os.environ.get("DSH_HOME", "").strip() or "~/.dsh"
        root = Path(system.real_path(os.path.expanduser(chosen)))
        if not root.is_dir():
            raise StewardError(
                f"no dsh home at {root}: start dsh once, pass --home, or try `dsh-steward demo`"
            )
        if not (root / "sessions").exists() and (
            inner := next(root.glob("--*--"), None) or next(root.glob(".dsh"), None)
        ):
            meant = inner if inner.name == ".dsh" else root.parent
            raise StewardError(f"{root} is not a dsh home; did you mean {meant}?")
        names = [name for name in durable.listing(root) if not name.startswith(".")]
        if given and names and _SIGNS_OF_A_HOME.isdisjoint(names):
            raise StewardError(f"{root} is not a dsh home: it has other things in it, and nothing of dsh's")
        system.require_owner(root)
        system.require_owner(root / "sessions")
        return cls(root)

    @cached_property
    def run(self) -> Path:
        """Sockets and locks, which mean nothing once their processes are gone."""
        return durable.make_directory(self.steward / "run")

    @property
    def redis_socket(self) -> Path:
        return self.run / "redis.sock"
