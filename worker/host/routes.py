"""Chooses how to reach what dsh keeps in memory, and refuses to guess."""

import time
from collections.abc import Collection, Sequence
from typing import NamedTuple

from dsh_steward.worker.core import system
from dsh_steward.worker.core.errors import MustWait, Refusal, StewardError
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.host import link
from dsh_steward.worker.host.files import FileRoute
from dsh_steward.worker.host.link import Bridge

GLANCE_TIMEOUT_SECONDS = 2
# A dsh that is younger than this is far from reading its registry, so it cannot have missed a write.
ALL_CLEAR_SECONDS = 0.1

OUTDATED_BRIDGE = (
    "dsh has another version of the bridge; run `dsh-steward bridge install`, and if this lasts, restart dsh"
)

Route = Bridge | FileRoute


class Presence(NamedTuple):
    open: Collection[str]
    running: Collection[str]


class Host:
    def __init__(self, home: Home, processes_visible: bool | None) -> None:
        self._home = home
        self._processes_visible = processes_visible
        self._all_clear: tuple[list[int], float] = ([], 0)  # with these bridged processes, until then

    def route(self) -> Route:
        """Raises MustWait unless the one holder of the registry can be asked, or there is none."""
        self.require_leases()
        holder = self._holder()
        return holder or FileRoute(self._home.storages, self._confirm_alone)

    def route_for_rehoming(self) -> Route:
        route = self.route()
        if isinstance(route, Bridge) and route.greeting.missing:
            lacks = ", ".join(route.greeting.missing)
            raise Refusal(
                f"this dsh lacks {lacks}, so it cannot be done while dsh runs; stop dsh and repeat it"
            )
        return route

    def require_leases(self) -> None:
        from dsh_steward.worker.core import machine

        if machine.is_on_windows_drive(self._home.root):
            raise Refusal("dsh's lease cannot be taken on a Windows drive; run dsh and its home inside WSL")

    def bridges(self) -> list[Bridge]:
        """The bridges that answer promptly."""
        try:
            return self._connect(GLANCE_TIMEOUT_SECONDS)
        except StewardError:
            return []

    def presence(self) -> Presence:
        """For display. It never touches a lease, since that can fail a user's prompt."""
        if greetings := [bridge.greeting for bridge in self.bridges()]:
            opened = {session_id for greeting in greetings for session_id in greeting.open}
            return Presence(opened, {session_id for greeting in greetings for session_id in greeting.running})
        from dsh_steward.worker.host import processes

        return Presence(processes.open_sessions(self._home.root), ())

    def in_use(self) -> dict[str, str]:
        """What each session is in use for. Without a bridge, an open one may be on screen for all we know."""
        bridges = self._connect(link.CALL_TIMEOUT_SECONDS)
        if bridges and all(bridge.greeting.protocol == link.PROTOCOL for bridge in bridges):
            return {key: use for bridge in bridges for key, use in bridge.in_use().items()}
        return dict.fromkeys(self.presence().open, "unknown")

    def glance(self) -> dict[str, str]:
        """`in_use`, for a health check: it raises whatever a change would meet, and does not wait long."""
        self.require_leases()
        holder = self._holder(GLANCE_TIMEOUT_SECONDS)
        return holder.in_use() if holder else {}

    def _connect(self, timeout: float) -> list[Bridge]:
        """Leaves out a bridge that serves another home."""
        bridges = link.connect_all(self._home.run, timeout)
        homes = ((bridge, bridge.greeting.folders.get("home")) for bridge in bridges)
        return [
            bridge for bridge, home in homes if not home or home.identity == system.identity(self._home.root)
        ]

    def _require_same_store(self, bridge: Bridge) -> None:
        """A patch given on dsh's command line is in no file that we can read."""
        for name, ours in (("sessions", self._home.sessions), ("storages", self._home.storages)):
            theirs = bridge.greeting.folders.get(name)
            if theirs and theirs.path != str(ours) and theirs.identity != (system.identity(ours) or ""):
                raise Refusal(f"dsh keeps its {name} in {theirs.path}, not in {ours}; set {name}_root")

    def _confirm_alone(self) -> None:
        if self._holder():
            raise MustWait("dsh started during the change, which will be repeated through it")

    def _holder(self, timeout: float = link.CALL_TIMEOUT_SECONDS) -> Bridge | None:
        bridges = self._connect(timeout)
        holders = [bridge for bridge in bridges if bridge.greeting.has_registry]
        if any(bridge.greeting.protocol != link.PROTOCOL for bridge in bridges):
            raise MustWait(OUTDATED_BRIDGE)
        if len(holders) > 1:
            raise MustWait("two dsh processes share this home and would undo each other's changes; stop one")
        if holders and holders[0].greeting.registry == "starting":
            raise MustWait("dsh has not loaded its workspaces; if that lasts, run `dsh-steward doctor`")
        for holder in holders:
            self._require_same_store(holder)
        pids, now = [bridge.greeting.pid for bridge in bridges], time.monotonic()
        if pids != self._all_clear[0] or now > self._all_clear[1]:
            self._require_no_stranger(pids, answered=bool(holders))
            self._all_clear = pids, now + ALL_CLEAR_SECONDS
        return holders[0] if holders else None

    def _require_no_stranger(self, bridged: Sequence[int], *, answered: bool) -> None:
        from dsh_steward.worker.core import machine
        from dsh_steward.worker.host import processes

        visible = self._processes_visible
        if visible is None:
            visible = not machine.is_mounted_into_container(self._home.root)
        if not visible and not answered:
            raise MustWait(
                "a dsh outside this container cannot be ruled out; start dsh with the bridge, "
                "or set processes_visible = true while none runs"
            )
        found = processes.dsh_processes(self._home.root, self._home.sessions)
        if strangers := processes.unrelated(found, bridged):
            raise MustWait(
                f"dsh is running (process {strangers[0].pid}) without the bridge; "
                "run `dsh-steward bridge install` or stop dsh"
            )
