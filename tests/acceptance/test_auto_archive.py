"""The main job, beside the real dsh."""

import fcntl
import re

import psutil
from playwright.sync_api import expect

from tests.support.jobs import come_to_rest
from tests.support.pages import open_dsh, sidebar, type_prompt
from tests.support.processes import stalling_at, stop, until


def test_the_sidebar_stays_short_while_dsh_is_never_restarted(home, steward, dsh, page):
    watched = home.add("beta", title="watched in another tab", days=50)
    unwatched = [home.add("beta", days=days) for days in range(49, 44, -1)]
    alpha = home.project("alpha")
    dsh.start().create(alpha)
    open_dsh(page, dsh)
    run = steward.serve("run", "--auto-archive", "--max-sessions", 5)
    assert "Installed the bridge" in run.output()
    until(lambda: steward.json("status")["bridge"] == "connected")
    dsh.call("session/rename", request={"sessionId": watched, "title": "watched in another tab"})
    other_tab = page.context.browser.new_page(viewport=page.viewport_size, locale="en-US")
    open_dsh(other_tab, dsh)
    sidebar(other_tab)
    other_tab.get_by_role("button", name=re.compile("more")).click()
    other_tab.get_by_text("watched in another tab").click()
    expect(other_tab.get_by_text("A reply.")).to_be_visible()

    topics = [f"topic {number}" for number in range(1, 17)]
    for topic in topics:
        type_prompt(page, topic)
        expect(page.get_by_text("Noted.")).to_be_visible()
        if topic != topics[-1]:
            page.get_by_role("button", name="New session").last.click()
            expect(page.get_by_text("Noted.")).to_have_count(0)
    until(lambda: sorted(sidebar(page)["alpha"]) == topics[-5:])
    come_to_rest(steward, dsh.create(home.project("beta"), "new in beta"))
    assert home.archived() & {watched, *unwatched} == set(unwatched[:2])
    expect(other_tab.get_by_text("A reply.")).to_be_visible()
    assert {(each["cause"], each["reason"]) for each in steward.audit("--event", "session.archived")} == {
        ("session-created", "over-limit"),
        ("session-created", "expired"),
    }

    archived = home.archived()
    page.close(), other_tab.close()
    dsh.restart().workspace(home.project("gamma"))  # makes dsh write its registry out again
    assert home.archived() == archived
    first = next(key for key, row in steward.rows().items() if row["title"] == topics[0])
    steward("restore", first)
    assert topics[0] in dsh.prompt(first, "still there?")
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


def test_what_is_in_use_holds_its_place_and_what_is_merely_loaded_does_not(home, steward, model, bridged):
    dsh, beta = bridged, home.project("beta")
    closed, pinned, idle, busy, shell = (home.add(days=days) for days in (50, 60, 70, 80, 90))
    dsh.call("workspace/pinSession", request={"sessionId": pinned})
    dsh.call("session/rename", request={"sessionId": idle, "title": "opened, not prompted"})
    dsh.call("terminal/create", agentId=shell, request={"id": "one", "cols": 80, "rows": 24})
    dsh.send(busy, "HOLD")
    until(lambda: model.requests)
    states = {key: row["state"] for key, row in steward.rows().items()}
    assert [states[each] for each in (closed, idle, busy)] == ["closed", "open", "running"]
    for more in (["--dry-run"], []):
        assert {each["id"] for each in steward.json("sweep", "--max-sessions", 1, *more)["results"]} == {
            closed,
            idle,
        }
    assert "a turn is running" in steward.error("archive", busy)

    waiting = steward.json("move", shell, "--to", beta, "--patience", 0, status=3)
    assert "--close-terminals" in waiting["waiting_for"]
    assert [each["state"] for each in dsh.call("terminal/list", sessionId=shell)] == ["running"]
    steward("jobs", "wait", waiting["job"], "--close-terminals", "--patience", 30)
    assert home.members(beta) == [shell]

    job = steward.json("archive", pinned)["job"]
    assert home.registry()["global"]["pinnedSessionIds"] == []
    steward("undo", job)
    assert home.registry()["global"]["pinnedSessionIds"] == [pinned]


def test_a_dsh_that_starts_in_the_middle_of_an_edit_does_not_undo_it(home, steward, dsh):
    session, gate = home.add(), home.base / "gate"
    steward("bridge", "install")
    stalling = stalling_at(gate, "os.rename", 1, "workspace.json", says="about to write")
    with gate.open("w") as closed:
        fcntl.flock(closed, fcntl.LOCK_EX)
        command = steward.spawn("archive", session, "--patience", 30, prefix=stalling)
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
    made = [dsh.call("session/create", request={"workspaceId": workspace})["sessionId"] for _ in range(8)]
    for session in made:
        dsh.send(session, "hello")
    until(lambda: home.archived() >= set(old[:8]))
    come_to_rest(steward, *made)
    assert home.archived() == set(old[:8]) and not home.archived() & set(ungrouped)
