"""One home, with the services that operations use on it."""

from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING

from dsh_steward.worker.catalog.catalog import Catalog
from dsh_steward.worker.core import flock
from dsh_steward.worker.core.clock import now_ms
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.core.settings import Settings

if TYPE_CHECKING:
    from dsh_steward.worker.audit.log import AuditLog
    from dsh_steward.worker.catalog.search import SearchIndex
    from dsh_steward.worker.host.routes import Host


class Steward:
    """Safe to share between threads. Services load on first use, which keeps commands quick to start."""

    def __init__(self, home: Home, settings: Settings) -> None:
        self.home = home
        self.settings = settings
        self.state = home.state
        self.catalog = Catalog(home)
        self.started_at = now_ms()

    @cached_property
    def host(self) -> "Host":
        from dsh_steward.worker.host.routes import Host

        return Host(self.home, self.settings.processes_visible)

    @cached_property
    def audit(self) -> "AuditLog":
        from dsh_steward.worker.audit.log import AuditLog

        return AuditLog(self.home, int(self.settings.audit_file_mb * 2**20))

    @cached_property
    def search(self) -> "SearchIndex":
        from dsh_steward.worker.catalog.search import SearchIndex

        return SearchIndex(self.home, self.catalog)

    def registry_lock(self) -> AbstractContextManager[None]:
        """Held from changing the registry until that is recorded, so that no one sees only half."""
        return flock.holding(self.home.run / "registry.lock")
