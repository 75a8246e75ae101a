"""One home, with the services that operations use on it."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from dsh_steward.worker.catalog.catalog import Catalog
from dsh_steward.worker.core import flock
from dsh_steward.worker.core.clock import now_ms
from dsh_steward.worker.core.database import Database
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.core.settings import LiveSettings, Settings
from dsh_steward.worker.dsh import layers
from dsh_steward.worker.state import meta
from dsh_steward.worker.state.database import State

if TYPE_CHECKING:
    from dsh_steward.worker.audit.log import AuditLog
    from dsh_steward.worker.catalog.search import SearchIndex
    from dsh_steward.worker.host.routes import Host


class Steward:
    """Safe to share between threads. Services load on first use, which keeps commands quick to start."""

    def __init__(self, home: Home, settings: Settings | LiveSettings) -> None:
        self.home = home
        self.live_settings = settings if isinstance(settings, LiveSettings) else None
        self._settings = settings
        self.state = State(home)
        self.catalog = Catalog(home)
        self.started_at = now_ms()

    @classmethod
    def open(cls, given_home: str | None, flags: Mapping[str, object]) -> "Steward":
        home = Home.locate(given_home)
        settings = LiveSettings(home.settings_file, flags)
        return cls(Home(home.root, *_store_roots(home.root, settings.current())), settings)

    @property
    def settings(self) -> Settings:
        return self._settings.current() if isinstance(self._settings, LiveSettings) else self._settings

    @property
    def settings_problem(self) -> str | None:
        """Why the file, as it is now, is not in force."""
        if self.live_settings:
            self.live_settings.current()
        return self.live_settings.problem if self.live_settings else None

    @cached_property
    def id(self) -> str:
        """Differs between homes at one path on two machines, and between copies on one."""
        import hashlib

        return hashlib.sha256(os.fsencode(f"{meta.get(self.state, 'salt')}{self.home.root}")).hexdigest()[:16]

    @property
    def namespace(self) -> str:
        """Every Redis key starts with this, so any number of homes can share a server."""
        return f"dsh-steward:{self.id}"

    @cached_property
    def host(self) -> "Host":
        from dsh_steward.worker.host.routes import Host

        return Host(self.home, self.settings.processes_visible)

    @cached_property
    def audit(self) -> "AuditLog":
        from dsh_steward.worker.audit.log import AuditLog

        return AuditLog(self.home, self.state, self.id, int(self.settings.audit_file_mb * 2**20))

    @cached_property
    def search(self) -> "SearchIndex":
        from dsh_steward.worker.catalog.search import SearchIndex

        return SearchIndex(self.home, self.catalog)

    def close(self) -> None:
        for database in self._databases():
            database.close()

    def drop_caches(self) -> None:
        """For a thread that has been over much of the home, and now goes idle."""
        for database in self._databases():
            database.drop_cache()

    def _databases(self) -> list[Database]:
        return [
            self.state,
            self.catalog.database,
            *([self.search.database] if "search" in vars(self) else []),
        ]

    def registry_lock(self) -> AbstractContextManager[None]:
        """Held from changing the registry until that is recorded, so that no one sees only half."""
        return flock.holding(self.home.run / "registry.lock")

    def require_same_roots(self) -> None:
        """A patch file may have been edited since this process started."""
        if self.live_settings and _store_roots(self.home.root, self.settings) != (
            self.home.sessions,
            self.home.storages,
        ):
            raise Refusal("dsh's patch files now keep its data elsewhere; restart dsh-steward")


def _store_roots(root: Path, settings: Settings) -> tuple[Path, Path]:
    def chosen(given: str | None, plugin: str, name: str) -> Path:
        return root / os.path.expanduser(given) if given else layers.store_root(root, plugin, name)

    return (
        chosen(settings.sessions_root, "session-persistence-jsonl", "sessions"),
        chosen(settings.storages_root, "storage-json", "storages"),
    )
