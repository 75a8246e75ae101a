import fcntl
import json
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from dsh_steward.worker.catalog.catalog import Catalog
from dsh_steward.worker.core.home import Home
from tests.support import damage, homes
from tests.support.processes import until, with_hook


def failing(event, suffix, code):
    """Makes the system refuse this call for such a path, as a full or read-only disk would."""
    return with_hook(f"""
import errno, os, sys
def hook(event, arguments):
    if event == {event!r} and any(str(each).endswith({suffix!r}) for each in arguments[:2]):
        raise OSError(errno.{code}, os.strerror(errno.{code}), str(arguments[0]))
sys.addaudithook(hook)""")


@pytest.mark.parametrize("compressed", [True, False])
def test_only_cwd_changes_in_every_generation_and_every_other_file_comes_along(home, steward, compressed):
    home.compressed = compressed
    session, beta = home.add(version=3, agentPreset="p"), home.project("beta")
    home.add(id=session, prompts=[os.urandom(900).hex() for _ in range(2000)], attach=False)
    (home.folder(session) / "notes").mkdir()
    (home.folder(session) / "notes" / "a.txt").write_text("mine")
    home.log(session).write_bytes(home.log(session).read_bytes()[:-9])
    old, before = (
        home.folder(session),
        [homes.split_header(log) for log in home.logs_in(home.folder(session))],
    )
    steward("move", session, "--to", "../beta", cwd=home.project("alpha"))
    after = [homes.split_header(log) for log in home.logs_in(home.folder(session))]
    assert after == [(header | {"cwd": beta}, body) for header, body in before] and len(after) == 2
    assert (home.folder(session) / "notes" / "a.txt").read_text() == "mine" and not old.exists()
    assert json.loads(home.cache_file(session).read_text())["record"]["identity"]["cwd"] == beta


def test_children_follow_forks_stay_and_refusals_stop_nothing(home, steward):
    parent, hidden, alpha, beta = home.add(), home.add(), home.project("alpha"), home.project("beta")
    child, stray = home.add_child(parent), home.add_child(hidden)
    grandchild, fork = home.add_child(child), home.add(parentSession=parent)
    home.mark(archived=[hidden])
    assert "only with its parent" in steward.error("move", stray, parent, "--to", beta)
    assert "restore it first" in steward.error("move", hidden, "--to", beta)
    assert [home.header(each)["cwd"] for each in (parent, child, grandchild, fork, stray)] == [beta] * 3 + [
        alpha
    ] * 2
    assert {record["session_id"] for record in steward.audit("--event", "session.moved")} == {
        parent,
        child,
        grandchild,
    }


def test_a_large_batch_is_shared_out_keeps_its_place_in_time_and_can_be_undone(home, steward):
    registry, ids = home.registry(), [home.add(days=days, attach=False) for days in range(1, 601)]
    moving, alpha = [each for index, each in enumerate(ids) if index % 10], home.project("alpha")
    home.attach(alpha, ids, registry)
    home.save_registry(registry)
    steward("move", *ids[::10], "--to", home.project("beta"))
    report = steward.json("move", "--to", "beta", stdin="\n".join(moving))
    assert len(report["results"]) == steward.job(report["job"])["total"] == 540
    assert home.members(home.project("beta")) == ids
    steward("undo", report["job"])
    assert home.members(alpha) == moving and home.assert_dsh_would_accept() == set(ids)


def test_two_projects_that_share_a_key(home, steward):
    moved, neighbour = home.add("a-b"), home.add("a-b")
    steward("move", moved, "--to", home.project("a/b"))
    steward("move", "--from", home.project("a/b"), "--to", home.project("c"))
    assert [home.header(each)["cwd"] for each in (moved, neighbour)] == [
        home.project("c"),
        home.project("a-b"),
    ]


def test_sessions_on_another_file_system(home, steward):
    if not os.path.isdir("/dev/shm") or os.stat("/dev/shm").st_dev == home.root.stat().st_dev:
        pytest.skip("there is no second file system")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as other:
        home.sessions.rmdir()
        home.sessions.symlink_to(other)
        session = home.add()
        body = home.body(session)
        steward("move", session, "--to", home.project("beta"))
        steward("archive", session)
        steward("delete", session, "--yes")
        assert not list(Path(other).rglob("*.zstd"))
        steward("trash", "restore", session)
        assert home.body(session) == body


def test_sessions_from_windows_or_no_workspace_or_a_lost_folder_are_listed_and_adopted(home, steward):
    windows = [home.add(cwd=cwd, attach=False) for cwd in ("C:\\p", "c:\\p")]
    loose, homeless, lost = home.add(attach=False), home.add(cwd=None, attach=False), home.add("lost")
    os.rmdir(home.project("lost"))
    assert {row["cwd"] for row in steward.rows("--workspace", "c:\\p").values()} == {"C:\\p"}
    assert steward.rows()[loose]["workspace_id"] is None
    assert steward.rows()[lost]["cwd"] == str(home.base / "lost")
    steward("move", "--from", "C:\\p", "--to", home.project("alpha"))
    job = steward.json("move", loose, homeless, lost, "--to", "alpha")["job"]
    assert set(home.members(home.project("alpha"))) == {*windows, loose, homeless, lost}
    steward("undo", job)
    assert "cwd" not in home.header(homeless) and home.members(str(home.base / "lost")) == [lost]
    assert set(home.members(home.project("alpha"))) == set(windows)


def test_a_log_with_a_seq_fault_moves_and_is_never_appended_to(home, steward):
    session = home.add(events=[*homes.turn(1, "hi"), ("working-directory/change", {"cwd": "/old/sub"})])
    damage.UNOPENABLE["bad-seq repeat"](home, session)
    body = home.body(session)
    steward("move", session, "--to", home.project("beta"))
    assert "damaged" in steward.error("rename", session, "new")
    assert home.body(session) == body


def test_the_single_cache_file_of_an_old_dsh_is_edited_in_place(home, steward):
    session, path = home.add(version=0, title="old"), home.root / "storages" / "session_projcache.json"
    record = {"identity": {"createdAt": home.header(session)["createdAt"], "cwd": "/x"}, "rows": {"mine": {}}}
    path.write_text(json.dumps({"unit": {}, "tables": {"sessions": {session: record}}}))
    steward("move", session, "--to", home.project("beta"))
    edited = json.loads(path.read_text())["tables"]["sessions"][session]
    assert edited["identity"]["cwd"] == home.project("beta") and "mine" in edited["rows"]
    assert not home.cache_file(session).exists()


def test_a_held_session_waits_and_can_be_cancelled_retried_or_left_to_expire(home, steward):
    session, beta = home.add(), home.project("beta")
    words = ("move", session, "--to", beta)
    with (home.folder(session) / "session.lock").open("w") as lease:
        fcntl.flock(lease, fcntl.LOCK_EX)
        job = steward.json(*words, "--patience", 0, status=3)["job"]
        assert [each["id"] for each in steward.json("status", status=1)["waiting"]] == [job]
        assert steward.json("jobs", "cancel", job)["state"] == "cancelled"
        assert "expired" in steward.error(*words, env={"DSH_STEWARD_JOB_EXPIRY_HOURS": "0.0003"})
    assert home.header(session)["cwd"] != beta
    steward("jobs", "retry", job)
    assert home.header(session)["cwd"] == beta


def test_a_move_waits_while_dsh_is_looking_for_the_session_at_its_target(home, steward):
    other, session, beta = home.add(), home.add(), home.project("beta")
    target = home.sessions / homes.folder_of(beta, session)
    target.mkdir(parents=True)
    with (target / "session.lock").open("w") as lease:
        fcntl.flock(lease, fcntl.LOCK_EX)
        job = steward.json("move", other, session, "--to", beta, "--patience", 0, status=3)["job"]
    steward("jobs", "wait", job)
    assert home.assert_dsh_would_accept() == set(home.members(beta)) == {session, other}


@pytest.mark.parametrize(
    ("event", "suffix", "code", "cause"),
    [("open", ".zstd.tmp", "ENOSPC", "No space left"), ("os.mkdir", "beta--", "EROFS", "Read-only")],
)
def test_a_full_disk_or_a_read_only_target_fails_clearly_and_loses_nothing(
    home, steward, event, suffix, code, cause
):
    session = home.add()
    home.add_child(session)
    before = home.snapshot()
    assert cause in steward.error(
        "move", session, "--to", home.project("beta"), prefix=failing(event, suffix, code)
    )
    assert home.snapshot() == before


def test_a_failure_after_the_commit_waits_and_the_next_command_finishes_it(home, steward):
    session, beta = home.add(), home.project("beta")
    full = failing("os.rename", "workspace.json", "ENOSPC")
    waiting = steward.json("move", session, "--to", beta, "--patience", 0, prefix=full, status=3)
    assert "No space left" in waiting["waiting_for"] and home.assert_dsh_would_accept() == {session}
    assert steward.rows()[session]["workspace_id"] and home.members(beta) == [session]


def test_a_lost_lock_rolls_the_move_back_and_it_is_done_again(home, steward, redis_server):
    session, beta = home.add(), home.project("beta")
    wipe_once = with_hook(f"""
import sys, redis
wiped = []
def hook(event, arguments):
    if event == "os.rename" and "parked" in str(arguments[1]) and "tmp" != str(arguments[0])[-3:]:
        print("parked", file=sys.stderr)
        wiped or wiped.append(redis.from_url({redis_server.url!r}).flushall())
sys.addaudithook(hook)""")
    done = steward("move", session, "--to", beta, "--redis-url", redis_server.url, prefix=wipe_once)
    assert done.stderr.count("parked") == 2 and home.members(beta) == [session]


def test_delete_needs_archiving_and_confirming_and_leaves_nothing_behind(home, steward):
    parent = home.add(version=3, prompts=["an unrepeatable phrase"])
    home.add(id=parent, prompts=["an unrepeatable phrase"], attach=False)
    child, fork = home.add_child(parent), home.add(parentSession=parent)
    steward("rename", parent, "gives it a cache record")
    assert "archive it first" in steward.error("delete", parent, "--yes")
    steward("archive", parent, child)
    home.schedule(parent, "inactive")
    assert "only with its parent" in steward.error("delete", child, "--yes")
    assert "not confirmed" in steward("delete", parent, status=1).stderr
    assert len(steward.json("search", "unrepeatable")) == 1
    before = {path: digest for path, digest in home.snapshot().items() if path.suffix == ".zstd"}

    job = steward.json("delete", parent, stdin="y\n")["job"]
    assert home.assert_dsh_would_accept() == set(steward.rows()) == {fork}
    assert not any(parent in f"{path}{path.read_text()}" for path in (home.root / "storages").rglob("*.json"))
    assert [entry["id"] for entry in steward.json("trash", "list")] == [parent]
    steward("undo", job)
    assert before.items() <= home.snapshot().items() and home.archived() == {parent, child}
    assert parent in (home.root / "storages" / "schedule.json").read_text()

    steward("delete", parent, "--yes")
    steward("trash", "empty", "--all", "--yes")
    assert steward.json("trash", "list") == [] and not list((home.root / "steward").rglob("*.zstd"))
    files = [path for path in (home.root / "steward").rglob("*") if path.is_file()]
    assert not any(word in path.read_bytes() for path in files for word in (b"unrepeatable", b"cache record"))


def test_an_orphaned_child_can_be_archived_and_deleted_by_itself(home, steward):
    orphan = home.add_child("session-gone")
    steward("archive", orphan)
    steward("delete", orphan, "--yes")
    assert home.folders(orphan) == []


def test_restoring_from_the_trash_never_doubles_a_session(home, steward):
    session = home.add()
    backup = shutil.copytree(home.folder(session), home.base / "backup")
    original = home.folder(session)
    steward("archive", session)
    steward("delete", session, "--yes")
    shutil.copytree(backup, original)
    assert "already has" in steward.error("trash", "restore", session)
    assert len(steward.json("trash", "list")) == 1


def test_timed_removal_counts_from_archiving_or_deleting_and_is_capped(home, steward):
    ids = [home.add(days=400) for _ in range(4)]
    steward("archive", *ids[:3])

    def run_once(**days):
        settings = {f"DSH_STEWARD_{name.upper()}": str(value) for name, value in days.items()}
        worker = steward.serve("worker", env=settings | {"DSH_STEWARD_MAX_REMOVALS_PER_RUN": "2"})
        until(lambda: "job.finished" in worker.output())
        worker.terminate(), worker.wait()
        return len(home.assert_dsh_would_accept()), len(steward.json("trash", "list"))

    assert run_once(delete_archived_after_days=1e-6, empty_trash_after_days=1) == (2, 2)
    assert run_once(delete_archived_after_days=1, empty_trash_after_days=1e-6) == (2, 0)


@pytest.mark.parametrize("count", [1, 300])
def test_sessions_are_still_watched_after_a_move_and_a_return_from_the_trash(home, steward, count):
    ids, marker = [home.add(attach=False) for _ in range(count)], home.add("still")
    run = steward.serve("run")
    catalog = Catalog(Home(home.root))  # read without a refresh, so it shows only what the watcher reported
    for number, commands in enumerate(
        [[("move", "--to", home.project(name))] for name in "abab"]
        + [[("archive",), ("delete", "--yes"), ("trash", "restore")]]
    ):
        for words in commands:
            steward(*words, *ids)
        home.append(marker, homes.titled(f"round {number}"))  # its hint comes after those of the change
        until(lambda number=number: catalog.with_ids([marker])[marker][0].title == f"round {number}")
        for session in ids:
            home.append(session, homes.titled(f"round {number}"))
        until(lambda number=number: {each.title for each in catalog.sessions()} == {f"round {number}"}, 15)
    assert "Warning" not in run.output()
