"""The command-line contract, with dsh stopped."""

import os
import re
import shutil
import stat
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.homes import ScratchHome
from tests.support.processes import Steward, free_port, until, with_hook


def redis_processes(home):
    found = psutil.process_iter(["name", "cwd"])
    return [each for each in found if each.info["cwd"] == str(home.root / "steward" / "redis")]


def test_archive_and_restore_keep_unknown_fields_and_leave_no_process(home, steward):
    session, other = home.add(), home.add()
    registry = home.registry()
    registry["global"] |= {"future": {"a": "\ud83d"}, "pinnedSessionIds": [session, other]}
    home.save_registry(registry)
    report = steward.json("archive", session.removeprefix("session-")[:8])
    assert report == {"job": report["job"], "results": [{"id": session, "ok": True}]}
    assert home.registry()["global"] == registry["global"] | {
        "archivedSessionIds": [session],
        "pinnedSessionIds": [other],
    }
    steward("undo", report["job"][:6])
    assert home.registry() == registry
    assert "not archived" in steward.error("restore", session)
    assert redis_processes(home) == []
    assert stat.S_IMODE((home.root / "steward").stat().st_mode) == 0o700


def test_ids_of_every_shape_work_and_one_refusal_stops_nothing(home, steward):
    ids = [
        home.add(id=each)
        for each in ("session-7", "session-70", "session-71", "bare", "../../escape", "..", "a/b")
    ]
    home.add(id="twin-1"), home.add(id="twin-2")
    found = steward.json("archive", "7", *ids[1:], "twin", "absent", status=1)["results"]
    errors = {result["id"]: result["error"] for result in found if not result["ok"]}
    assert (
        "ambiguous" in errors.pop("twin") and "no session has this id" in errors.pop("absent") and not errors
    )
    assert home.archived() == set(ids)
    steward("delete", *ids, "--yes")
    steward("trash", "restore", *ids)
    steward("restore", *ids)
    steward("move", *ids, "--to", home.project("beta"))
    assert home.assert_dsh_would_accept() == {*ids, "twin-1", "twin-2"}
    assert sorted(os.listdir(home.root)) == ["sessions", "steward", "storages"]


@pytest.mark.parametrize("layout", ["{}\n{}\n", "\ufeff{}\r\n\r\n  {}  ", '# mine\n"{}", "{}"', "{}，{}"])
def test_ids_come_from_standard_input_however_the_list_was_saved(home, steward, layout):
    ids = [home.add(), home.add()]
    found = steward.json("archive", "--dry-run", stdin=layout.format(*ids))
    assert [result["id"] for result in found["results"]] == ids


def test_a_stray_word_in_a_list_is_never_taken_for_a_prefix(home, steward):
    meant, _ = home.add(), home.add(id="session-14ab0000-0000-0000-0000-000000000000")
    assert "line 2" in steward("archive", stdin=f"id,messages\n{meant},14\n", status=2).stderr
    assert home.archived() == set()


def test_a_dry_run_of_any_change_changes_nothing(home, steward):
    kept, hidden = home.add(days=2), home.add()
    home.add()
    home.mark(archived=[hidden])
    before, beta = home.snapshot(), home.project("beta")
    for words in (
        ["archive", kept],
        ["restore", hidden],
        ["sweep", "--max-sessions", 1],
        ["move", kept, "--to", beta],
        ["delete", hidden],
        ["new", beta],
        ["rename", kept, "other"],
        ["relocate", kept, "--seq", 3, "--to", beta],
        ["project", "add", beta],
    ):
        assert [result["ok"] for result in steward.json(*words, "--dry-run")["results"]] == [True]
    steward("bridge", "install", "--dry-run")
    assert home.snapshot() == before and not (home.root / "cordis.patch.yml").exists()
    assert steward.json("jobs") == steward.audit() == steward.json("project", "status") == []


def test_twenty_commands_at_once_all_succeed(home, steward):
    ids = [home.add() for _ in range(20)]
    with ThreadPoolExecutor(20) as pool:
        list(pool.map(lambda session: steward("archive", session), ids))
    assert home.archived() == set(ids)
    records = steward.audit()
    assert [record["seq"] for record in records] == list(range(1, 41))
    assert redis_processes(home) == []


def test_no_wait_returns_the_job_and_it_runs_with_no_worker_going(home, steward):
    session = home.add()
    job = steward("archive", session, "--no-wait").stdout.strip()
    until(lambda: steward.job(job)["state"] == "done" and not redis_processes(home))
    assert home.archived() == {session}


def test_each_kind_of_bad_start_gets_one_clear_line(home, steward):
    session, url = home.add(), f"redis://:hunter2@127.0.0.1:{free_port()}"
    for words, env, status, expected in (
        (["--home", home.base / "absent", "list"], {}, 1, "no dsh home at"),
        (["--home", home.sessions, "doctor"], {}, 1, f"did you mean {home.root}?"),
        (["archive", ""], {}, 2, "is empty"),
        (["list"], {"DSH_STEWARD_MAX_SESSION": "5"}, 2, "did you mean 'max_sessions'"),
        (["sweep", "--max-sessions", "many"], {}, 2, "--max-sessions"),
        (["archive", session], {"DSH_STEWARD_REDIS_URL": url}, 1, "Redis at redis://127.0.0.1"),
        (["run", "--redis-url", url], {}, 1, "Redis at redis://127.0.0.1"),
        (["run", "--redis-url", "redis://:hunter2/x@127.0.0.1"], {}, 2, "percent-encode"),
        (["search", "x", "--since", "01/02/2027"], {}, 2, "is not a time"),
        (["panel"], {}, 1, "not running"),
    ):
        (line,) = steward(*words, env=env, status=status).stderr.splitlines()
        assert expected in line and "hunter2" not in line
    assert steward.json("jobs") == []


def test_where_the_lease_cannot_be_taken_a_move_is_refused(home, steward):
    session = home.add()
    no_locks = """
import errno, sys
def hook(event, arguments):
    if event == "open" and str(arguments[0]).endswith("session.lock"):
        raise OSError(errno.ENOLCK, "No locks available")
sys.addaudithook(hook)"""
    error = steward.error("move", session, "--to", home.project("beta"), prefix=with_hook(no_locks))
    assert "lease cannot be taken" in error and home.header(session)["cwd"] == home.project("alpha")


def test_in_a_container_finding_no_dsh_is_not_proof(home, steward):
    waiting = steward.json(
        "archive", home.add(), "--patience", 0, env={"DSH_STEWARD_PROCESSES_VISIBLE": "0"}, status=3
    )
    assert "outside this container" in waiting["waiting_for"] and home.archived() == set()


def test_a_home_whose_path_is_too_long_for_a_socket_works(tmp_path):
    home = ScratchHome(tmp_path / ("深 " * 40))
    session = home.add()
    Steward(home)("archive", session)
    assert home.archived() == {session}


def test_the_demo_archives_through_the_real_pipeline(steward):
    found = steward.json("demo", "--keep")
    try:
        assert [record["reason"] for record in found["archived"]] == ["expired", "expired", "over-limit"]
        assert len(steward.json("--home", found["home"], "list")) == 5
    finally:
        shutil.rmtree(os.path.dirname(found["home"]))


def test_the_bridge_is_copied_into_the_home_and_removed_whole(home, steward):
    layer, mine = home.root / "cordis.patch.yml", "# mine\n- id: a\n  value: !!js 1 + 1\n"
    layer.write_text(mine)
    assert [steward.json("bridge", "install")["changed"] for _ in range(2)] == [True, False]
    assert (
        layer.read_text().startswith(mine)
        and (home.root / re.search(r'name: "(.*)"', layer.read_text())[1]).is_file()
    )
    steward("bridge", "uninstall")
    assert layer.read_text() == mine and not (home.root / "steward/bridge").exists()
