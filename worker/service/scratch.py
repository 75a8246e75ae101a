"""Writes a small made-up home, in dsh's own format, for `demo`."""

import uuid
from pathlib import Path

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.clock import DAY_MS, now_ms
from dsh_steward.worker.dsh import compose, header, paths, storage, writing
from dsh_steward.worker.dsh.compose import Draft
from dsh_steward.worker.dsh.registry import Registry, empty_document, registry_file
from dsh_steward.worker.dsh.summary import Summary
from dsh_steward.worker.host.change import Change, Placement
from dsh_steward.worker.host.files import FileRoute
from dsh_steward.worker.steward import Steward

LOG = paths.LogName(paths.NEWEST_VERSION, compressed=True)
# Each title, and how many days ago it was last used.
CONVERSATIONS = {
    "Set up the test database": 92,
    "重构登录模块": 45,
    "Why is the build slow?": 21,
    "修复中文搜索的排序": 9,
    "Plan the spring release": 4,
    "Review the payment retries": 2,
    "写部署文档": 1,
}


def fill(steward: Steward, project: Path) -> None:
    document = empty_document()
    document["global"]["initialized"] = True
    storage.write(registry_file(steward.home.storages), document)
    for title, days in CONVERSATIONS.items():
        add_session(steward, project, title, now_ms() - days * DAY_MS)


def add_session(steward: Steward, project: Path, title: str, time: int) -> None:
    """As dsh does it: publish the log, then put the session at the top of its workspace."""
    home, session_id, cwd = steward.home, f"session-{uuid.uuid4()}", str(project)
    prompt = compose.context_message(LOG.version, title).data | {"source": {"kind": "user"}}
    drafts = compose.delivering(LOG.version, Summary(), Draft("user/message", prompt, on_surface=True))
    content = writing.header_bytes(header.new_fields(LOG.version, session_id, time, cwd), LOG.compressed)
    content += writing.event_bytes([*drafts, compose.title(title)], 0, LOG.compressed, time)
    folder = durable.make_directory(home.sessions / paths.folder_for(cwd, session_id))
    writing.write_new(folder / "new.tmp", [content])
    (folder / str(LOG)).hardlink_to(folder / "new.tmp")
    (folder / "new.tmp").unlink()
    with steward.registry_lock():
        newest = next(iter(Registry.read(home.storages).workspace_of), None)
        FileRoute(home.storages, lambda: None).apply(Change(place=[Placement(session_id, cwd, newest)]))
