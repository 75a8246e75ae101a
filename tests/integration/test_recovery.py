"""Homes that are not what they seem: unmounted, copied, renamed, full, spoilt or someone else's."""

import os
import shutil
import signal
import sqlite3
import stat
import subprocess
from contextlib import closing

import psutil
import pytest

from tests.support import mounts
from tests.support.homes import ScratchHome
from tests.support.processes import Steward, stop, until, with_hook

NOBODY = 65534


def at_rename(condition, action="os.kill(os.getpid(), signal.SIGKILL)"):
    """A `prefix` that acts just before each rename for which `condition` holds."""
    return with_hook(f"""
import os, signal, sys, time
def hook(event, arguments):
    if event == "os.rename":
        source, target = map(str, arguments[:2])
        if {condition}:
            {action}
sys.addaudithook(hook)""")


PUBLISHING = "'/sessions/--' in target"


def deleted(home, steward):
    session = home.add(prompts=["irreplaceable"])
    home.mark(archived=[session])
    steward("delete", session, "--yes")
    return session


def copy_of(home, base):
    copy = ScratchHome(base)
    shutil.rmtree(copy.root)
    subprocess.run(["cp", "-a", home.root, copy.root], check=True)
    return Steward(copy)


def test_a_restore_waits_while_its_store_is_not_mounted(home, steward):
    disk = home.base / "disk"
    disk.mkdir()
    with mounts.mounted("--bind", disk, home.sessions):
        kept, session = home.add(), deleted(home, steward)
        steward("trash", "restore", session, prefix=at_rename(PUBLISHING), status=-signal.SIGKILL)
    assert "mounted?" in steward("list").stderr
    assert "is empty" in steward("status", status=1).stdout
    assert [entry["id"] for entry in steward.json("trash", "list")] == [session]
    assert steward.audit("--event", "session.undeleted") == []
    with mounts.mounted("--bind", disk, home.sessions):
        assert set(steward.rows()) == {kept, session}
    assert len(steward.audit("--event", "session.undeleted")) == 1


def test_a_copy_that_shares_the_store_leaves_the_originals_transactions_alone(home, steward, tmp_path):
    home.sessions.rename(tmp_path / "store")
    home.sessions.symlink_to(tmp_path / "store")
    session = deleted(home, steward)
    before = copy_of(home, tmp_path / "before")
    steward("trash", "restore", session, prefix=at_rename(PUBLISHING), status=-signal.SIGKILL)
    for copy in (before, copy_of(home, tmp_path / "after")):
        assert copy.rows() == {} and len(copy.json("trash", "list")) == 1
    assert set(steward.rows()) == {session} and steward.json("trash", "list") == []


def test_a_home_that_was_renamed_finishes_its_own_transactions(home, steward, tmp_path):
    session, beta = home.add(), home.project("beta")
    steward("move", session, "--to", beta, prefix=at_rename(PUBLISHING), status=-signal.SIGKILL)
    steward.close()
    assert steward.rows("--home", home.root.rename(tmp_path / "renamed"))[session]["cwd"] == beta


def test_run_ends_when_its_home_is_renamed_and_changes_go_on(home, steward, tmp_path):
    session, run = home.add(), steward.serve("run")
    renamed = home.root.rename(tmp_path / "renamed")
    assert run.wait(30) == 1 and "has been renamed" in run.output()
    steward("archive", session, "--home", renamed)
    assert not home.root.exists()


def test_a_copy_with_a_long_path_leaves_the_originals_sockets_alone(tmp_path):
    original = Steward(ScratchHome(tmp_path / ("long" * 20)))
    session, run = original.home.add(), original.serve("run")
    try:
        copy = copy_of(original.home, tmp_path / ("copy" * 20))
        copy("archive", session)
        assert original.json("status")["redis"] and original.home.archived() == set()
    finally:
        stop(run)


@pytest.mark.parametrize("moment", [PUBLISHING, "source.endswith('v4.jsonl.zstd.tmp')"])
def test_a_move_is_finished_even_if_its_records_are_lost_in_the_publish_step(home, steward, moment):
    parent, beta = home.add(version=3), home.project("beta")
    home.add(id=parent, attach=False)
    child = home.add_child(parent)
    steward("move", parent, "--to", beta, prefix=at_rename(moment), status=-signal.SIGKILL)
    for file in home.root.glob("steward/state.db*"):
        file.unlink()
    assert {row["cwd"] for row in steward.rows().values()} == {beta}
    assert home.assert_dsh_would_accept() == {parent, child} and home.members(beta) == [parent]


@pytest.mark.parametrize("signals", [["SIGHUP"], ["SIGINT", "SIGINT", "SIGTERM"]])
def test_signals_during_a_move_leave_nothing_parked_and_no_redis(home, steward, signals):
    ids = [home.add() for _ in range(3)]
    send = f"[(os.kill(os.getpid(), signal.Signals[name]), time.sleep(0.05)) for name in {signals}]"
    steward(
        "move", *ids, "--to", home.project("beta"), prefix=at_rename("'parked' in target", send), status=130
    )
    assert home.assert_dsh_would_accept() == set(ids)
    assert not (home.root / "steward/run/redis.sock").exists()


def test_going_back_regroups_what_dsh_dropped_while_it_was_parked(home, steward):
    ids, alpha = [home.add(days=days) for days in (2, 1)], home.project("alpha")
    second_parking = "'parked' in target and os.listdir(os.path.dirname(target))"
    steward(
        "move", *ids, "--to", home.project("beta"), prefix=at_rename(second_parking), status=-signal.SIGKILL
    )
    registry = home.registry()
    for workspace in registry["tables"]["workspaces"].values():
        workspace["sessionIds"] = [each for each in workspace["sessionIds"] if home.folders(each)]
    home.save_registry(registry)
    steward("jobs", "cancel", steward.json("jobs")[0]["id"])
    assert home.members(alpha) == ids[::-1]


def test_on_a_full_disk_sessions_are_listed_and_the_trash_frees_space(tmp_path):
    with mounts.mounted("-t", "tmpfs", "-o", "size=16m", "none", tmp_path):
        steward = Steward(ScratchHome(tmp_path))
        kept, big = steward.home.add(), steward.home.add(prompts=[os.urandom(2 << 20).hex()])
        steward("archive", big), steward("delete", big, "--yes")
        for _ in range(2):  # another program takes whatever we give back
            mounts.fill(tmp_path)
            assert set(steward.rows()) == {kept}
        mounts.fill(tmp_path)
        steward("trash", "empty", big, "--yes")
        assert not list(steward.home.root.glob("steward/trash/*"))
        assert len(steward.audit("--event", "session.erased")) == 1


def test_a_spoilt_byte_anywhere_in_the_catalog_heals(home, steward):
    ids = [home.add(title=f"title {number}") for number in range(3)]
    expected, file = steward.rows(), home.root / "steward/cache/catalog.db"

    def whole_file():
        """A sound catalog, with nothing left in its write-ahead log."""
        shutil.rmtree(file.parent)
        steward.rows()
        with closing(sqlite3.connect(file)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return file.read_bytes()

    for text in (b"title 1", b"CREATE TABLE sessions", b"checksum", b"created_at", ids[0].encode()):
        for find in (bytes.index, bytes.rindex):
            at = find(content := whole_file(), text)
            file.write_bytes(content[: at + 1] + bytes([content[at + 1] ^ 0x81]) + content[at + 2 :])
            assert steward.rows() == expected
    file.write_bytes(whole_file().replace(b"title 2", b"tit1e 2"))
    assert steward.rows() == expected


def test_pipes_deep_nests_and_read_only_folders_in_a_session_stop_nothing(home, steward):
    odd, _ = home.add(days=9), home.add()
    os.mkfifo(home.folder(odd) / "session.lock")
    (home.folder(odd) / "locked").mkdir()
    (home.folder(odd) / "locked" / "note").write_text("kept")
    (home.folder(odd) / "locked").chmod(stat.S_IRUSR | stat.S_IXUSR)
    steward.serve("run")
    subprocess.run(["mkdir", "-p", "/".join("d" * 1500)], cwd=home.folder(odd), check=True)
    created = home.add()
    until(lambda: steward.audit("--session", created))
    steward("sweep", "--max-sessions", 2), steward("delete", odd, "--yes"), steward("trash", "restore", odd)
    assert (home.folder(odd) / "locked" / "note").read_text() == "kept"
    assert not list(home.root.glob("steward/trash/*"))
    subprocess.run(["rm", "-r", home.folder(odd) / "d"], check=True)  # pytest's own removal recurses


@pytest.mark.skipif(psutil.Process().uids().effective != 0, reason="only root can give a home away")
def test_another_users_home_is_refused_before_anything_is_written(home, steward):
    session = home.add()
    os.chown(home.root, NOBODY, NOBODY)
    assert f"sudo -u '#{NOBODY}'" in steward("archive", session, status=1).stderr
    assert not (home.root / "steward").exists()


def test_a_trash_entry_of_a_newer_format_is_named_and_kept(home, steward):
    session = deleted(home, steward)
    (manifest,) = home.root.glob("steward/trash/*/entry.json")
    manifest.write_text(manifest.read_text().replace('"version": 1', '"version": 2'))
    done = steward("trash", "list", status=None)
    assert "newer dsh-steward" in done.stdout + done.stderr
    assert "newer dsh-steward" in steward.error("trash", "restore", session)
