"""The main job, beside the real dsh."""

import fcntl
import time

import psutil
from playwright.sync_api import expect

from tests.support.pages import open_dsh, type_prompt
from tests.support.processes import stop, until, with_hook


def test_new_session_in_the_page_archives_the_oldest_at_once_and_for_good(home, steward, dsh, page):
    alpha = home.project("alpha")
    dsh.start()
    oldest, older, newest = (
        dsh.create(alpha, topic) for topic in ("first topic", "second topic", "third topic")
    )
    dsh.restart()  # so that they are closed
    open_dsh(page, dsh)
    type_prompt(page, "fourth topic")
    expect(page.get_by_text("Noted.")).to_be_visible()
    run = steward.serve("run", "--auto-archive", "--max-sessions", 4)
    assert "Installed the bridge" in run.output()
    until(lambda: steward.json("status")["bridge"] == "connected")
    assert home.archived() == set()

    expect(page.get_by_text("second topic")).to_be_visible()
    page.get_by_role("button", name="New session").last.click()
    until(lambda: home.archived() == {oldest})
    expect(page.get_by_text("first topic")).to_have_count(0)
    expect(page.get_by_text("second topic")).to_be_visible()
    page.close()
    (record,) = until(lambda: steward.audit("--event", "session.archived"))
    assert (record["session_id"], record["cause"], record["reason"]) == (
        oldest,
        "session-created",
        "over-limit",
    )

    dsh.restart()
    dsh.workspace(home.project("beta"))  # makes dsh write its registry out again
    assert home.archived() == {oldest}
    steward("restore", oldest)
    assert "first topic" in dsh.prompt(oldest, "still there?")
    assert {older, newest} <= set(dsh.rows())

    children = psutil.Process(run.pid).children(recursive=True)
    assert stop(run) == 0
    assert children and not any(child.is_running() for child in children)


def test_a_change_made_with_dsh_stopped_is_there_when_it_starts(home, steward, dsh):
    ids = [home.add(days=days) for days in (3, 2, 1)]
    home.registry_file.unlink()  # dsh must still build its workspaces afterwards
    steward("sweep", "--max-sessions", 2)
    dsh.start()
    assert set(dsh.rows()) == set(ids)
    assert home.members(home.project("alpha")) == ids[::-1]
    assert home.archived() == {ids[0]}


def test_changes_wait_behind_a_dsh_with_no_bridge_and_go_on_once_it_has_one(home, steward, dsh):
    session = home.add()
    dsh.start()
    opened = dsh.create(home.project("alpha"))
    before = home.registry_file.read_bytes()
    waiting = steward.json("archive", session, "--patience", 0, status=3)
    assert f"process {dsh.process.pid}" in waiting["waiting_for"]
    assert home.registry_file.read_bytes() == before
    assert steward.rows()[opened]["state"] == "open"

    steward("bridge", "install")
    steward("jobs", "wait", waiting["job"], "--patience", 30)
    dsh.workspace(home.project("beta"))
    assert home.archived() == {session}

    steward("bridge", "uninstall")
    until(lambda: steward.json("status", status=1)["bridge"] == "not installed")
    assert session in dsh.rows()


def test_open_running_and_pinned_sessions_hold_their_seats(home, steward, model, dsh):
    closed, pinned, idle, busy = (home.add(days=days) for days in (50, 60, 70, 80))
    steward("bridge", "install")
    dsh.start()
    dsh.call("workspace/pinSession", request={"sessionId": pinned})
    dsh.call("session/rename", request={"sessionId": idle, "title": "opened, not prompted"})
    dsh.send(busy, "HOLD")
    until(lambda: model.requests)
    assert {key: row["state"] for key, row in steward.rows().items()} == {
        closed: "closed",
        pinned: "closed",
        idle: "open",
        busy: "running",
    }
    assert [result["id"] for result in steward.json("sweep", "--max-sessions", 1)["results"]] == [closed]
    assert "a turn is running" in steward.error("archive", busy)

    job = steward.json("archive", pinned)["job"]
    assert home.registry()["global"]["pinnedSessionIds"] == []
    steward("undo", job)
    assert home.registry()["global"]["pinnedSessionIds"] == [pinned]


def test_a_dsh_that_starts_in_the_middle_of_an_edit_does_not_undo_it(home, steward, dsh):
    session, gate = home.add(), home.base / "gate"
    steward("bridge", "install")
    pause_before_the_rename = f"""
import fcntl, sys
def hook(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith("workspace.json"):
        print("about to write", flush=True)
        fcntl.flock(open({str(gate)!r}), fcntl.LOCK_SH)
sys.addaudithook(hook)"""
    with gate.open("w") as closed:
        fcntl.flock(closed, fcntl.LOCK_EX)
        command = steward.spawn(
            "archive", session, "--patience", 30, prefix=with_hook(pause_before_the_rename)
        )
        until(lambda: "about to write" in command.output())
        dsh.start()
    assert command.wait(60) == 0
    dsh.workspace(home.project("beta"))
    assert home.archived() == {session}
    assert len(steward.audit("--event", "session.archived")) == 1


def test_a_burst_of_creations_in_dsh_ends_exactly_at_the_limit(home, steward, dsh):
    old = [home.add(days=days) for days in range(20, 8, -1)]
    ungrouped = [home.add(attach=False) for _ in range(12)]
    steward.serve("run", "--auto-archive", "--max-sessions", 12)
    dsh.start()
    workspace = dsh.workspace(home.project("alpha"))
    for _ in range(8):
        dsh.call("session/create", request={"workspaceId": workspace})
    until(lambda: home.archived() == set(old[:8]))
    time.sleep(1)
    assert home.archived() == set(old[:8]) and not home.archived() & set(ungrouped)
