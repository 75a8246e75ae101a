"""The sessions of a home, as every surface shows them."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from dsh_steward.worker.catalog.session import Kind, Session
from dsh_steward.worker.catalog.verdicts import Verdicts
from dsh_steward.worker.core.clock import now_ms
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.dsh.storage import UnreadableStorage
from dsh_steward.worker.queries import naming
from dsh_steward.worker.queries.filters import UNGROUPED, Filters, SortKey, State, age_ms, size_bytes
from dsh_steward.worker.state import projects
from dsh_steward.worker.steward import Steward


class Row(Struct, omit_defaults=True, gc=False):
    id: str
    title: str | None
    cwd: str | None
    workspace_id: str | None
    kind: Kind
    state: State
    created_at: int | None
    last_active: int | None
    messages: int
    bytes: int
    problem: str | None = None
    carried: bool = False  # mirrored in a project's repository
    pinned: bool = False


class Listing:
    """One look at the home. The caller refreshes the catalog first, if it must be current."""

    def __init__(self, steward: Steward) -> None:
        self._steward = steward
        self.registry_problem: str | None = None
        try:
            self.registry = Registry.read(steward.home.storages)
        except UnreadableStorage as error:
            self.registry, self.registry_problem = Registry(error.path), str(error)

    def rows(self, sessions: Collection[Session] | None = None) -> list[Row]:
        """Most recently active first."""
        steward, workspace_of = self._steward, self.registry.workspace_of
        presence = steward.host.presence()
        states: dict[str, State] = dict.fromkeys(presence.open, "open")
        states.update(dict.fromkeys(presence.running, "running"))
        states.update(dict.fromkeys(self.registry.archived, "archived"))
        carried = projects.mirrored_sessions(steward.state)
        problems = Verdicts(steward.home).problems()
        rows = [
            Row(
                each.id,
                each.title,
                each.cwd,
                workspace_of.get(each.id),
                each.kind,
                states.get(each.id, "closed"),
                each.created_at,
                each.last_active,
                each.messages,
                each.bytes,
                each.problem or problems.get(each.stamp),
                each.id in carried,
                each.id in self.registry.pinned,
            )
            for each in (steward.catalog.sessions() if sessions is None else sessions)
        ]
        return sort_rows(rows, "last_active", ascending=False)

    def select(self, filters: Filters, rows: list[Row] | None = None) -> list[Row]:
        """Those of `rows`, or of all sessions, that meet the filters, in the same order."""
        rows = self.rows() if rows is None else rows
        if filters.workspace:
            rows = self.in_workspace(rows, filters.workspace)
        if filters.query:
            rows = self.matching(rows, filters.query)
        if filters.state == "active":
            rows = [row for row in rows if row.state != "archived"]
        elif filters.state:
            rows = [row for row in rows if row.state == filters.state]
        if filters.kind:
            rows = [row for row in rows if row.kind == filters.kind]
        if (idle := age_ms(filters.idle or "")) is not None:
            latest = now_ms() - idle
            rows = [row for row in rows if row.last_active is not None and row.last_active <= latest]
        if (size := size_bytes(filters.larger or "")) is not None:
            rows = [row for row in rows if row.bytes > size]
        if filters.pinned is not None:
            rows = [row for row in rows if row.pinned == filters.pinned]
        if filters.damaged is not None:
            rows = [row for row in rows if bool(row.problem) == filters.damaged]
        return rows

    def in_workspace(self, rows: list[Row], name: str) -> list[Row]:
        """Its members, and the ungrouped sessions whose `cwd` it is."""
        if name == UNGROUPED:
            return [row for row in rows if row.workspace_id is None]
        path = naming.place_named(self.registry, name)
        key = self.registry.workspace_at.get(path)
        found = [
            row for row in rows if (row.workspace_id == key if row.workspace_id else row.cwd in (path, name))
        ]
        if not found and key is None:
            raise Refusal(f"no workspace and no session is at {path}")
        return found

    def matching(self, rows: list[Row], query: str) -> list[Row]:
        """Those with `query` in their title, id, `cwd` or workspace's title, whatever its case."""
        needle = query.casefold()
        titled = {key for key, each in self.registry.workspaces.items() if needle in each.title.casefold()}
        return [
            row
            for row in rows
            if row.workspace_id in titled
            or needle in f"{row.title or ''}\n{row.id}\n{row.cwd or ''}".casefold()
        ]

    def workspace_title(self, row: Row) -> str | None:
        return self.registry.workspaces[row.workspace_id].title if row.workspace_id else None


def sort_rows(rows: Iterable[Row], key: SortKey, *, ascending: bool) -> list[Row]:
    if key == "title":
        return sorted(rows, key=lambda row: (row.title or "").casefold(), reverse=not ascending)
    return sorted(rows, key=lambda row: getattr(row, key) or 0, reverse=not ascending)
