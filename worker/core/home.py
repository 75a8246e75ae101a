"""Where things are in a dsh home."""

import os
from functools import cached_property
from pathlib import Path

from dsh_steward.worker.core.database import Database
from dsh_steward.worker.core.durable import make_directory
from dsh_steward.worker.core.errors import StewardError

STATE_VERSION = 1
STAGING_NAME = ".steward"


class Home:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.sessions = root / "sessions"
        self.storages = root / "storages"
        self.patch_file = root / "cordis.patch.yml"
        self.steward = root / "steward"
        self.settings_file = self.steward / "config.toml"
        self.trash = self.steward / "trash"
        self.quarantine = self.steward / "quarantine"
        self.audit = self.steward / "audit"
        self.cache = self.steward / "cache"
        self.bridge = self.steward / "bridge"
        # Inside sessions/, so that renames stay on one file system, and deeper than dsh looks.
        self.staging = self.sessions / STAGING_NAME
        self.state = Database(
            self.steward / "state.db", Path(__file__).with_name("state.sql"), STATE_VERSION, rebuildable=False
        )

    @classmethod
    def locate(cls, given: str | None) -> "Home":
        chosen = given or os.environ.get("DSH_HOME", "").strip() or "~/.dsh"
        root = Path(os.path.expanduser(chosen)).resolve()
        if not root.is_dir():
            raise StewardError(
                f"no dsh home at {root}: start dsh once, pass --home, or try `dsh-steward demo`"
            )
        if not (root / "sessions").exists() and (
            inner := next(root.glob("--*--"), None) or next(root.glob(".dsh"), None)
        ):
            meant = inner if inner.name == ".dsh" else root.parent
            raise StewardError(f"{root} is not a dsh home; did you mean {meant}?")
        return cls(root)

    @cached_property
    def run(self) -> Path:
        """Sockets and locks, which mean nothing once their processes are gone."""
        return make_directory(self.steward / "run")

    @property
    def redis_socket(self) -> Path:
        return self.run / "redis.sock"

    @property
    def namespace(self) -> str:
        """Every Redis key starts with this, so any number of homes can share a server."""
        return f"dsh-steward:{self.id}"

    @cached_property
    def id(self) -> str:
        """Differs between homes at one path on two machines, and between copies on one."""
        import hashlib

        salt = self.state.value("SELECT value FROM meta WHERE key = 'salt'")
        return hashlib.sha256(os.fsencode(f"{salt}{self.root}")).hexdigest()[:16]
