"""What the home holds, by kind and by workspace, and what could be freed. Sizes are lengths in bytes."""

import os
from collections import Counter, defaultdict

from msgspec import Struct

from dsh_steward.worker.catalog.catalog import Progress
from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import describe
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.dsh import paths, projections, stored_attachments, walking
from dsh_steward.worker.dsh.attachments import AttachmentStore
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.dsh.stored_attachments import Stored
from dsh_steward.worker.queries import attachment_needs, copies
from dsh_steward.worker.steward import Steward

KINDS = (
    "conversations",
    "subagents",
    "old_generations",
    "attachments",
    "derived_images",
    "sidebar_cache",
    "trash",
    "quarantine",
    "indexes",
    "records",
    "other",
)


class WorkspaceUsage(Struct):
    path: str | None  # None for the ungrouped
    title: str | None
    sessions: int = 0  # without subagents
    bytes: int = 0  # their folders, with their subagents' and with old generations
    archived: int = 0  # the share of `bytes` that archived ones have
    attachments: int = 0  # one that two workspaces use counts in both


class Usage(Struct):
    total: int
    kinds: dict[str, int]
    workspaces: list[WorkspaceUsage]  # the largest first
    freeable: dict[
        str, int
    ]  # "leftovers", "trash" and "archived", each with the attachments that only it uses
    notes: list[str]  # what could not be counted or told


def measure(steward: Steward, progress: Progress | None = None) -> Usage:
    """Looks at every file of the home, and reads the logs that have changed since the last time."""
    steward.catalog.refresh(progress=progress)
    home, notes = steward.home, list[str]()
    sessions = {session.folder: session for session in steward.catalog.sessions()}
    kinds, by_folder = _count(home, sessions, notes)
    registry = Registry.read(home.storages)
    roots = _roots(sessions)
    rows: dict[str | None, WorkspaceUsage] = {}
    for folder, root in roots.items():
        key = registry.workspace_of.get(root.id)
        if key not in rows:
            workspace = registry.workspaces.get(key or "")
            rows[key] = WorkspaceUsage(*((workspace.path, workspace.title) if workspace else (None, None)))
        rows[key].sessions += sessions[folder].kind != "subagent"
        rows[key].bytes += by_folder[folder]
        rows[key].archived += by_folder[folder] * (root.id in registry.archived)

    store = AttachmentStore(home.root)
    stored = {digest: Stored(store, digest) for digest in stored_attachments.digests(store)}
    quarantined = copies.quarantined(home)
    erased = copies.erased_earlier(steward) if quarantined else set()
    originals = {place for session_id in erased for place in quarantined.get(session_id, ())}
    needs = attachment_needs.survey(steward, originals, progress) if stored else attachment_needs.Needs()
    in_workspace: defaultdict[str | None, set[str]] = defaultdict(set)
    needed_by: defaultdict[str, set[str]] = defaultdict(set)
    for log, digests in needs.logs.items():
        holder = "trash" if log.startswith(f"{home.trash}/") else "visible"
        if user := roots.get(os.path.dirname(log).removeprefix(f"{home.sessions}/")):
            in_workspace[registry.workspace_of.get(user.id)].update(digests)
            holder = "archived" if user.id in registry.archived else holder
        needed_by[holder].update(digests)

    def size_of(digests: set[str]) -> int:
        return sum(stored[digest].bytes for digest in digests & stored.keys())

    for key, used in in_workspace.items():
        rows[key].attachments = size_of(used)
    freeable = {
        "leftovers": sum(map(walking.size, [*originals, *stored_attachments.abandoned_uploads(store)])),
        "trash": kinds["trash"],
        "archived": sum(row.archived for row in rows.values()),
    }
    if needs.doubt:
        notes.append(f"No attachment can be freed, because {needs.doubt}")
    else:
        visible, archived, trashed = needed_by["visible"], needed_by["archived"], needed_by["trash"]
        freeable["leftovers"] += size_of(stored.keys() - visible - archived - trashed)
        freeable["trash"] += size_of(trashed - visible - archived)
        freeable["archived"] += size_of(archived - visible)
    largest_first = sorted(rows.values(), key=lambda row: -row.bytes - row.attachments)
    return Usage(sum(kinds.values()), kinds, largest_first, freeable, notes)


def _count(home: Home, sessions: dict[str, Session], notes: list[str]) -> tuple[dict[str, int], Counter[str]]:
    """The bytes of each kind, and of each session's folder."""
    kinds, by_folder = dict.fromkeys(KINDS, 0), Counter[str]()
    store = AttachmentStore(home.root)
    cache = projections.records_folder(home.storages).parent
    places = {
        f"{store.root.parent}/": "attachments",
        f"{store.derived}/": "derived_images",
        f"{cache}": "sidebar_cache",  # with the single file of an older dsh
        f"{home.trash}/": "trash",
        f"{home.quarantine}/": "quarantine",
        f"{home.cache}/": "indexes",
        f"{home.steward}/": "records",
    }

    def note(error: OSError) -> None:
        notes.append(f"Not counted: {describe(error)}")

    for path, size in walking.sizes(home.sessions, note):
        folder = "/".join(path.removeprefix(f"{home.sessions}/").split("/", 2)[:2])
        name, kind = os.path.basename(path), "other"
        if session := sessions.get(folder):
            by_folder[folder] += size
            is_old = name != session.log and paths.parse_log_name(name)
            kind = (
                "old_generations"
                if is_old
                else "subagents"
                if session.kind == "subagent"
                else "conversations"
            )
        kinds[kind] += size
    # Each of these may be a link to another disk, and the roots may be configured to lie anywhere.
    tops = {home.root / name for name in os.listdir(home.root)} - {home.sessions}
    for top in tops if home.storages.is_relative_to(home.root) else {*tops, home.storages}:
        for path, size in walking.sizes(top, note):
            if not path.startswith(f"{home.sessions}/"):
                kinds[next((kind for place, kind in places.items() if path.startswith(place)), "other")] += (
                    size
                )
    return kinds, by_folder


def _roots(sessions: dict[str, Session]) -> dict[str, Session]:
    """For each folder, the conversation that it belongs to."""
    by_id = {session.id: session for session in sessions.values()}
    roots = {}
    for folder, session in sessions.items():
        root, seen = session, {session.id}
        while root.parent in by_id and root.parent not in seen:
            root = by_id[root.parent]
            seen.add(root.id)
        roots[folder] = root
    return roots
