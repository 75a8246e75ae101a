"""Bundles and mirrors through a kill, and an I/O error, at each file-system call."""

import gc
import zipfile
from pathlib import Path

import pytest

from dsh_steward.worker.requests.carrying import (
    ExcludeFromProject,
    Export,
    Import,
    IncludeInProject,
    SyncProject,
)
from tests.support import belongings
from tests.support.carrying import Machine
from tests.support.faults import Scenario, drive, samples


def with_image(machine):
    image = belongings.store_image(machine.home, belongings.png(1))
    return belongings.add_with(machine.home, image, project="shop", prompt="with an image")


def attachments(home):
    return lambda: [path.read_bytes() for path in home.root.glob("attachments/v1/objects/*/*")]


def mirrored(home):
    """Each addition's place in its chain, and whether it is whole."""
    return lambda: sorted(
        (path.parent.name, path.name[:4], zipfile.is_zipfile(path))
        for path in home.base.glob("shop/.dsh-sessions/--*/*/*")
    )


def export(here, _):
    here.add_subagent(with_image(here))
    out = here.home.base / "out.zip"

    def entries():
        return out.exists() and sorted(zipfile.ZipFile(out).namelist())

    return Scenario(Export(str(out), all=True, overwrite=True), is_atomic=False, describe_more=entries)


def import_(here, there):
    """One is new, one goes on, and one has diverged."""
    longer, diverged = (there.home.add("shop", prompts=[prompt]) for prompt in ("one", "two"))
    file, shop = there.home.base / "bundle.zip", here.home.project("shop")
    there.add_subagent(diverged)
    there.do("export", out=file, all=True), here.do("import", file=file, to=shop)
    there.say(longer, "more"), there.say(diverged, "there"), here.say(diverged, "here"), with_image(there)
    there.do("export", out=file, all=True, overwrite=True)
    copy = file.rename(here.home.base / file.name)
    return Scenario(Import(str(copy), shop), is_atomic=False, describe_more=attachments(here.home))


def added(machine):
    shop = machine.home.project("shop")
    machine.do("add_project", directory=shop)
    return shop


def sync(here, there):
    """One goes out, and one comes in."""
    shop, _ = added(here), with_image(there)
    there.do("sync_project", directory=added(there))
    Path(there.home.project("shop"), ".dsh-sessions").rename(Path(shop, ".dsh-sessions"))
    here.home.add("shop")
    more = mirrored(here.home), attachments(here.home)
    return Scenario(SyncProject(shop), is_atomic=False, describe_more=lambda: [each() for each in more])


def include(here, _):
    here.do("add_project", directory=here.home.project("shop"), chosen_only=True)
    return Scenario(IncludeInProject([with_image(here)]), is_atomic=False, describe_more=mirrored(here.home))


def exclude(here, _):
    shop, session = added(here), here.home.add("shop")
    (
        here.do("sync_project", directory=shop),
        here.say(session, "more"),
        here.do("sync_project", directory=shop),
    )
    return Scenario(ExcludeFromProject([session]), is_atomic=False, describe_more=mirrored(here.home))


@samples
@pytest.mark.parametrize("prepare", [export, import_, sync, include, exclude])
def test_it_ends_whole_and_the_audit_says_what_is_so(
    tmp_path, tmp_path_factory, redis_server, prepare, sample
):
    here, there = Machine(tmp_path), Machine(tmp_path_factory.mktemp("there"))
    scenario, home = prepare(here, there), here.home
    del here, there
    gc.collect()  # closes their databases, which a forked process must not inherit
    drive(home, redis_server, scenario, sample)
