"""Whether `sessions/` is the store that the registry describes."""

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import MustWait
from dsh_steward.worker.core.home import STAGING_NAME, Home
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.dsh.storage import UnreadableStorage


def is_in_sight(home: Home) -> bool:
    """dsh never removes a project's folder. With none, a disk is not mounted, or the root is elsewhere."""
    if any(name.startswith(("--", "_", STAGING_NAME)) for name in durable.listing(home.sessions)):
        return True
    try:
        return not Registry.read(home.storages).workspace_of
    except UnreadableStorage:
        return True


def require_in_sight(home: Home) -> None:
    if not is_in_sight(home):
        raise MustWait(
            f"dsh lists sessions, but {home.sessions} is empty; mount its disk, or set sessions_root"
        )
