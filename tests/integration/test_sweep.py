import fcntl
import os
import shutil
import time

import psutil

from tests.support import damage, homes
from tests.support.processes import stop, until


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


def test_who_holds_a_seat_and_who_is_left_alone(home, steward):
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


def test_being_restored_here_or_in_dsh_or_moved_in_counts_as_activity(home, steward):
    here, in_dsh, *recent = (home.add(days=days) for days in (90, 80, 3, 2, 1))
    moved = home.add("beta", days=99)
    assert set(swept(steward, "--max-sessions", 3)) == {here, in_dsh}
    steward("restore", here)
    home.mark(archived=[])
    steward("move", moved, "--to", "alpha")
    assert (
        set(swept(steward, "--max-sessions", 3, "--dry-run"))
        == set(swept(steward, "--max-sessions", 3))
        == set(recent)
    )


def test_the_idle_rule_applies_only_when_it_is_set(home, steward):
    idle, _ = home.add(days=400), home.add(days=5)
    assert swept(steward) == {}
    assert swept(steward, "--idle-days", 10) == {idle: "idle"}


def test_nothing_is_archived_unless_it_is_turned_on(home, steward):
    for _ in range(32):
        home.add(days=400)
    steward.serve("run")
    created = home.add(days=0)
    until(lambda: steward.audit("--session", created))
    time.sleep(0.5)
    assert home.archived() == set() and steward.json("jobs", "list", "--all") == []


def test_a_start_and_a_move_are_not_creations_but_one_made_meanwhile_is(home, steward):
    old = [home.add(days=days) for days in (9, 8, 7, 6)]
    words = ("run", "--auto-archive", "--max-sessions", 2)
    run = steward.serve(*words)
    steward("move", old[3], "--to", home.project("beta"))
    time.sleep(0.5)
    assert home.archived() == set() and steward.audit("--event", "session.created") == []
    stop(run)

    home.add(days=0.1)
    steward("list"), steward("archive", old[3])  # other commands must not use the creation up
    steward.serve(*words)
    until(lambda: home.archived() == {old[0], old[1], old[3]})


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
    time.sleep(0.3)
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


def test_the_scan_finds_what_the_watcher_cannot_see(home, steward):
    old = home.add(days=9)
    steward.serve("run", "--auto-archive", "--max-sessions", 1, env={"DSH_STEWARD_SCAN_SECONDS": "1"})
    unseen = home.sessions / ".steward" / "not-watched"
    elsewhere = homes.ScratchHome(home.base / "elsewhere")
    session = elsewhere.add(cwd=home.project("alpha"), attach=False)
    shutil.copytree(elsewhere.folder(session), unseen)
    home.attach(home.project("alpha"), [session])
    unseen.rename(home.folder(old).with_name(session))
    until(lambda: home.archived() == {old})
