"""A project's move, its undo, an erasure and `usage reclaim`, through a kill or an I/O error at each call."""

import os
import shutil
import sqlite3
import tomllib
from contextlib import closing

import pytest

from dsh_steward.worker.requests.deleting import EmptyTrash, Reclaim, Undo
from dsh_steward.worker.requests.moving import MoveProject
from tests.support import belongings
from tests.support.faults import Scenario, drive, samples


def column(home, query):
    if not (path := home.root / "steward/state.db").exists():
        return []
    with closing(sqlite3.connect(path)) as state:
        return [row[0] for row in state.execute(query)]


def renamed_project(home, steward):
    home.add("first"), home.add_child(home.add("mono"), "mono/sub"), home.add("mono/sub")
    old, new = home.project("mono"), str(home.base / "platform")
    home.configure("[workspaces.mono]\nexclude = true\n")
    steward.inside.state.run("INSERT INTO projects (path) VALUES (?)", old)
    os.rename(old, new)

    def describe():
        registry = home.registry()
        workspaces = [registry["tables"]["workspaces"][key] for key in registry["global"]["workspaceIds"]]
        settings = tomllib.loads((home.root / "steward/config.toml").read_text())
        order = [(each["path"], each["title"]) for each in workspaces]
        return order, settings, column(home, "SELECT path FROM projects")

    return Scenario(MoveProject(old, new), is_atomic=False, describe_more=describe)


def undone_rename(home, steward):
    forward = renamed_project(home, steward)
    job = steward.json("move", "--from", forward.request.source, "--to", forward.request.to)["job"]
    return Scenario(Undo(job), is_atomic=False, describe_more=forward.describe_more)


def with_attachments(home, steward):
    """A deleted conversation, and what is left of it other than attachments that are noted to be freed."""
    shared = belongings.store_file(home, b"shared")
    own = belongings.store_image(home, belongings.png(1)), belongings.store_file(home, b"its own")
    belongings.add_with(home, shared)
    session = belongings.add_with(home, shared, *own)
    original = home.root / "steward/quarantine/earlier" / home.folder(session).relative_to(home.sessions)
    shutil.copytree(home.folder(session), original)
    home.mark(archived=[session])
    steward("delete", session, "--yes")

    def describe():
        assert belongings.stored_file(home, b"shared").read_bytes() == b"shared"
        skipped = column(home, "SELECT digest FROM loose_attachments")
        skipped.append(belongings.stored_file(home, b"shared").parent.name)
        files = [str(path) for path in (home.root / "attachments").rglob("*") if path.is_file()]
        return original.exists(), sorted(path for path in files if not any(each in path for each in skipped))

    return session, original, describe


def erasure(home, steward):
    session, _, describe = with_attachments(home, steward)
    return Scenario(EmptyTrash([session], confirm=True), erases=True, is_atomic=False, describe_more=describe)


def leftovers(home, steward):
    """As an erasure by the released version leaves them."""
    session, original, describe = with_attachments(home, steward)
    # With two to free, a retry after an error would rightly audit a second time.
    belongings.stored_image(home, belongings.png(1)).unlink()
    hidden = {path: home.base / f"hidden-{path.name}" for path in (original, home.root / "attachments")}
    for path, aside in hidden.items():
        path.rename(aside)
    steward("trash", "empty", session, "--yes")
    for path, aside in hidden.items():
        aside.rename(path)
    return Scenario(Reclaim(confirm=True), erases=True, is_atomic=False, describe_more=describe)


@samples
@pytest.mark.parametrize("prepare", [renamed_project, undone_rename, erasure, leftovers])
def test_it_ends_as_if_nothing_had_gone_wrong(home, steward, redis_server, prepare, sample):
    assert drive(home, redis_server, prepare(home, steward), sample) >= 10
