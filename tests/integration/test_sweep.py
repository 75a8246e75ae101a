import fcntl
import os
import subprocess

import psutil

from tests.support import damage, homes
from tests.support.jobs import come_to_rest
from tests.support.processes import program, stop, until


def swept(steward, *words):
    return {result["id"]: result["reason"] for result in steward.json("sweep", *words)["results"]}


def test_each_workspace_and_the_ungrouped_are_swept_by_their_own_limits(home, steward):
    groups = {name: [home.add(name, days=days) for days in (40, 9, 1)] for name in ("alpha", "beta", "gamma")}
    loose = [home.add(name, days=days, attach=False) for name, days in (("alpha", 50), ("x", 5), ("y", 4))]
    home.configure(
        f"max_sessions = 2\n[workspaces.beta]\nmax_sessions = 1\n"
        f'[workspaces."{home.project("gamma")}"]\nexclude = true'
    )
    expected = {
        groups["alpha"][0]: "expired",
        groups["beta"][0]: "expired",
        groups["beta"][1]: "over-limit",
        loose[0]: "expired",
    }
    assert swept(steward) == expected
    assert {
        record["session_id"]: record["reason"] for record in steward.audit("--event", "session.archived")
    } == expected
    assert swept(steward) == {}


def test_a_misspelt_workspace_in_the_settings_stops_the_sweep(home, steward):
    home.add(), home.add()
    home.configure("max_sessions = 1\n[workspaces.alhpa]\nexclude = true")
    assert "alhpa" in steward.error("sweep") and home.archived() == set()


def test_who_holds_a_place_and_who_is_left_alone(home, steward):
    pinned, scheduled, leased, oldest, newer, _ = (home.add(days=days) for days in (90, 80, 70, 60, 50, 1))
    home.add(days=99, prompts=[])
    home.attach(home.project("alpha"), [home.add_child(newer, days=99)])
    damage.flip_last_byte(home, home.add(days=99))
    home.mark(pinned=[pinned])
    home.schedule(scheduled)
    with (home.folder(leased) / "session.lock").open("w") as lease:
        fcntl.flock(lease, fcntl.LOCK_EX)
        assert list(swept(steward, "--max-sessions", 5)) == [oldest]
    assert "active schedule" in steward.error("archive", scheduled)


def test_sessions_are_ranked_by_their_last_prompt_and_never_by_file_time(home, steward):
    revived, copied = home.add(days=50), home.add(days=20)
    home.append(revived, homes.turn(2, "again"))
    home.append(copied, homes.titled("not a prompt"))
    os.utime(home.log(revived), (0, 0))
    assert list(swept(steward, "--max-sessions", 1)) == [copied]


def test_a_restored_or_moved_session_is_spared_for_a_time_and_pushes_no_other_out(home, steward):
    here, in_dsh, oldest, *_ = (home.add(days=days) for days in (90, 80, 3, 2, 1))
    moved = home.add("beta", days=99)
    assert set(swept(steward, "--max-sessions", 3)) == {here, in_dsh}
    steward("restore", here), steward("move", moved, "--to", "alpha")
    home.mark(archived=[])
    preview = steward.json("sweep", "--max-sessions", 3, "--dry-run")
    assert (preview["results"], [each["id"] for each in preview["next"]]) == ([], [oldest])
    assert swept(steward, "--max-sessions", 3) == {}
    home.configure("spare_days = 0.0000001")
    assert set(swept(steward, "--max-sessions", 3)) == {here, in_dsh, moved}


def test_one_workspace_can_be_swept_alone(home, steward):
    old = {name: home.add(name, days=2) for name in ("alpha", "beta")}
    home.add("alpha"), home.add("beta")
    assert list(swept(steward, "--max-sessions", 1, "--workspace", "beta")) == [old["beta"]]


def test_the_idle_rule_applies_only_when_it_is_set(home, steward):
    idle, _ = home.add(days=400), home.add(days=5)
    assert swept(steward) == {}
    assert swept(steward, "--idle-days", 10) == {idle: "idle"}


def test_creations_while_the_rule_is_off_archive_nothing_then_or_later(home, steward):
    old = [home.add(days=400) for _ in range(3)]
    run = steward.serve("run", "--max-sessions", 1)
    come_to_rest(steward, home.add(days=0))
    stop(run)
    meanwhile = home.add(days=0.1)
    steward.serve("run", "--auto-archive", "--max-sessions", 1)
    come_to_rest(steward, meanwhile)
    assert home.archived() == set() and steward.json("jobs", "list", "--all") == []
    home.add(days=0)
    until(lambda: home.archived() >= set(old))


def test_a_start_and_a_move_are_not_creations_but_one_made_meanwhile_is(home, steward):
    old = [home.add(days=days) for days in (9, 8, 7, 6)]
    words = ("run", "--auto-archive", "--max-sessions", 2)
    run = steward.serve(*words)
    steward("move", old[3], "--to", home.project("beta"))
    elsewhere = home.add("gamma", days=0)  # its hint follows the move's, and it sweeps its own workspace
    come_to_rest(steward, elsewhere)
    assert home.archived() == set()
    assert [each["session_id"] for each in steward.audit("--event", "session.created")] == [elsewhere]
    stop(run)

    home.add(days=0.1)
    steward("list"), steward("archive", old[3])  # other commands must not use the creation up
    steward.serve(*words)
    until(lambda: home.archived() == {old[0], old[1], old[3]})


def test_status_shows_the_rules_the_last_sweep_and_what_stops_sweeps(home, steward):
    old, gone = home.add(days=9), home.base / "gone"
    gone.mkdir()
    steward.serve("run", "--max-sessions", 1)
    home.configure(f'auto_archive = true\n[workspaces."{gone}"]\nexclude = true')
    come_to_rest(steward, home.add(days=0))
    until(lambda: steward.json("status")["rules"]["auto_archive"])
    text = steward("status").stdout
    assert "auto-archive is on, 1 a workspace" in text and "1 archived" in text and home.archived() == {old}
    alone = home.add("beta", days=3)
    assert alone in [
        each["id"] for each in steward.json("sweep", "--dry-run")["next"]
    ]  # by the worker's flag
    steward("sweep")
    assert "0 archived" in (text := steward("status").stdout) and "1 archived" in text
    gone.rmdir()
    assert f"no workspace at {gone}" in steward.json("status")["obstacles"][0]


def test_a_sweep_that_waits_keeps_the_worker_calm_through_more_creations(home, steward):
    old = home.add(days=9)
    with subprocess.Popen(["dsh"], executable=program("cat"), stdin=subprocess.PIPE, env=steward.environment):
        steward.serve("run", "--auto-archive", "--max-sessions", 1, "--no-bridge")
        home.add(days=0.2)
        until(lambda: steward.json("status")["waiting"])
        second = home.add(days=0.1)
        until(lambda: steward.audit("--session", second))
        before = steward.redis().info()
        until(
            lambda: steward.redis().info()["uptime_in_seconds"] > before["uptime_in_seconds"] + 1, pause=0.2
        )
        assert steward.redis().info()["total_commands_processed"] - before["total_commands_processed"] < 1000
    until(lambda: len(home.archived()) == 2 and old in home.archived())


def test_a_burst_runs_few_sweeps_and_misses_none(home, steward):
    old = [home.add(days=100 - number) for number in range(60)]
    steward.serve("watch")
    steward.serve("worker", "--auto-archive", "--max-sessions", 60)
    for _ in range(50):
        home.add(days=0)
    until(lambda: home.archived() == set(old[:50]))
    assert len(steward.json("jobs", "list", "--all", "--limit", 100)) < 25


def test_the_first_use_of_a_blank_session_sweeps_as_a_creation_does(home, steward):
    old, blank = home.add(days=9), home.add(prompts=[], days=5)
    steward.serve("run", "--auto-archive", "--max-sessions", 1)
    home.append(blank, homes.turn(1, "first words"))
    until(lambda: home.archived() == {old})


def test_a_watcher_whose_observer_is_killed_starts_another(home, steward):
    watcher = steward.serve("watch")
    steward.serve("worker")
    (observer,) = [
        each
        for each in psutil.Process(watcher.pid).children()
        if "dsh_steward.producers.observer" in each.cmdline()
    ]
    observer.kill()
    created = home.add()
    assert until(lambda: steward.audit("--session", created))[0]["event"] == "session.created"


def test_the_scan_alone_finds_a_creation_and_the_first_use_of_a_blank_session(home, steward):
    old, blank = {name: home.add(name, days=9) for name in ("alpha", "beta")}, home.add("beta", prompts=[])
    run = steward.serve("run", "--auto-archive", "--max-sessions", 1, env={"DSH_STEWARD_SCAN_SECONDS": "0.5"})
    (observer,) = (each for each in psutil.Process(run.pid).children() if "observer" in each.cmdline()[-1])
    observer.suspend()
    home.add("alpha", days=0.1)
    home.append(blank, homes.turn(1, "first words"))
    steward("list")  # which brings the catalog up to date, and must not hide the change
    until(lambda: home.archived() == set(old.values()))
