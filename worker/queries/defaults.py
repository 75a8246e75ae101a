"""What dsh would give a session that it created in this home now."""

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import compose, header, paths, permissions
from dsh_steward.worker.dsh.paths import LogName
from dsh_steward.worker.dsh.permissions import Permission
from dsh_steward.worker.steward import Steward

RECENT_SESSIONS = 50


def permission(steward: Steward) -> Permission:
    """A running dsh says. Otherwise its patch files do, or else the last session that it made."""
    if said := [
        bridge.greeting.permission for bridge in steward.host.bridges() if bridge.greeting.has_registry
    ]:
        return permissions.narrowest(*(each or permissions.STRICTEST for each in said))
    if configured := permissions.configured(steward.home.root):
        return configured
    steward.catalog.refresh(Depth.ARRIVALS)
    recent = [each for each in steward.catalog.newest(RECENT_SESSIONS) if not _is_ours(each.id)]
    details = steward.catalog.details(each.folder for each in recent)
    last = next(filter(None, (details[each.folder].summary.first_sandbox for each in recent)), None)
    # dsh's environment can set it too, and only such a session shows that.
    return permissions.narrowest(permissions.from_environment(), *([permissions.named(last)] if last else []))


def log_name(steward: Steward) -> LogName:
    """A running dsh says. Otherwise it is the highest version in the home, since upgrades only add."""
    said = [bridge.greeting.log_name for bridge in steward.host.bridges() if bridge.greeting.log_name]
    if not said:
        steward.catalog.refresh(Depth.ARRIVALS)
    names = set(filter(None, map(paths.parse_log_name, said or steward.catalog.log_names())))
    if not names:
        raise Refusal(
            "the format that this home's dsh writes cannot be told, because the home has no session yet; "
            "start one in dsh, or run dsh with the bridge"
        )
    if len({name.compressed for name in names}) > 1:
        raise Refusal("the home mixes plain and compressed logs; run `dsh-steward doctor`")
    name = max(names)
    if name.version > paths.NEWEST_VERSION:
        raise header.newer_version(name.version)
    compose.require_writable(name.version)
    return name


def _is_ours(session_id: str) -> bool:
    """dsh's ids are random UUIDs, of version 4, and ours are derived, of version 5."""
    return session_id[-22:-21] == "5"
