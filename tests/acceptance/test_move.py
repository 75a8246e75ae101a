"""Moves and deletes, judged by the real dsh."""

import json
import os
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect

from tests.support.dsh import DshError, plugin
from tests.support.pages import open_dsh, sidebar
from tests.support.processes import until, with_hook


def working_directory(shown):
    return json.loads(shown.rpartition("Current working directory: ")[2].partition("\n")[0].rstrip("."))


@pytest.mark.parametrize("dsh_is", ["running", "stopped"])
def test_a_moved_conversation_keeps_its_title_and_time_and_continues_in_the_new_folder(
    home, steward, bridged, dsh_is
):
    dsh, alpha, beta = bridged, home.project("alpha"), home.project("项目 beta")
    home.project("alpha/sub"), home.project("项目 beta/sub")
    plain = dsh.create(alpha, "remember the heron")
    wandered = dsh.create(alpha, 'go down\nCALL working_directory {"cd": "sub"}')
    dsh.call("workspace/pinSession", request={"sessionId": plain})
    before = dsh.rows()
    if dsh_is == "stopped":
        dsh.stop()
    steward("move", plain, wandered, "--to", beta)
    if dsh_is == "stopped":
        dsh.start()

    for _ in ("at once", "after a restart"):
        rows = dsh.rows()
        assert [(rows[each]["cwd"], rows[each]["updatedAt"]) for each in (plain, wandered)] == [
            (beta, before[each]["updatedAt"]) for each in (plain, wandered)
        ]
        assert dsh.title(plain) == "remember the heron"
        assert (home.members(alpha), home.members(beta)) == ([], [wandered, plain])
        assert home.registry()["global"]["pinnedSessionIds"] == [plain]
        shown = dsh.prompt(plain, "which bird?")
        assert "remember the heron" in shown and working_directory(shown) == beta
        assert "which bird?" in json.dumps(home.events(plain)) and home.header(plain)["cwd"] == beta
        assert working_directory(dsh.prompt(wandered, "where?")) == f"{beta}/sub"
        before = dsh.rows()
        dsh.restart()


def test_the_open_page_follows_a_move_and_a_delete(home, steward, bridged, page):
    dsh, alpha, beta = bridged, home.project("alpha"), home.project("beta")
    dsh.create(beta, "already here")
    viewed, other = dsh.create(alpha, "being viewed"), dsh.create(alpha, "just listed")
    open_dsh(page, dsh)
    until(lambda: "being viewed" in sidebar(page).get("alpha", []))
    page.get_by_role("treeitem", name="being viewed").click()
    expect(page.get_by_text("Noted.").first).to_be_visible()

    steward("move", viewed, other, "--to", beta)
    until(lambda: sidebar(page).get("beta", []) == ["just listed", "being viewed", "already here"])
    steward("archive", other)
    job = steward.json("delete", other, "--yes")["job"]
    assert other not in dsh.rows() and other not in home.registry_file.read_text()
    assert not home.cache_file(other).exists()
    expect(page.get_by_text("just listed")).to_have_count(0)

    steward("undo", job)
    steward("restore", other)
    until(lambda: "just listed" in sidebar(page).get("beta", []))
    assert "just listed" in dsh.prompt(other, "back?")


def test_a_busy_conversation_moves_when_it_is_free_even_after_a_worker_restart(home, steward, bridged, model):
    dsh, beta = bridged, home.project("beta")
    busy, idle = dsh.create(home.project("alpha")), dsh.create(home.project("alpha"), "hello")
    dsh.send(busy, "HOLD")
    dsh.send(busy, "queued behind it")
    until(lambda: len(model.requests) == 2)
    waiting = steward.json("move", busy, idle, "--to", beta, "--patience", 0, status=3)
    assert waiting["results"] == [{"id": idle, "ok": True}]
    assert "a turn is running" in steward.json("jobs")[0]["waiting_for"]

    steward.serve("worker")
    model.release.set()
    until(lambda: steward.job(waiting["job"])["state"] == "done")
    assert "queued behind it" in dsh.prompt(busy, "and now?")
    assert home.header(busy)["cwd"] == beta


def test_a_move_ends_well_when_dsh_is_killed_in_the_middle_of_it(home, steward, bridged):
    dsh, beta = bridged, home.project("beta")
    session = dsh.create(home.project("alpha"), "before the crash")
    kill_dsh = with_hook(f"""
import os, signal, sys
def hook(event, arguments):
    if event == "os.rename" and "parked" in str(arguments[1]) and os.path.isdir(arguments[0]):
        os.kill({dsh.process.pid}, signal.SIGKILL)
sys.addaudithook(hook)""")
    steward("move", session, "--to", beta, "--patience", 30, prefix=kill_dsh)
    assert dsh.process.wait(10) < 0
    assert dsh.start().title(session) == "before the crash" and home.members(beta) == [session]
    assert working_directory(dsh.prompt(session, "and now?")) == beta


def test_a_renamed_project_takes_children_forks_and_archived_sessions_along(home, steward, bridged):
    dsh, old, new = bridged, home.project("old"), str(home.base / "new")
    parent = dsh.create(old, 'CALL subagent {"description": "greet", "prompt": "say hi"}')
    until(lambda: len(dsh.rows()) == 2 and not any(row["running"] for row in dsh.rows().values()))
    fork = dsh.fork(parent)
    steward("archive", fork)
    os.rename(old, new)

    job = steward.json("move", "--from", old, "--to", new, "--patience", 30)["job"]
    assert [row["cwd"] for row in dsh.rows().values()] == [new] * 3
    assert (home.members(new), home.archived()) == ([fork, parent], {fork})
    assert working_directory(dsh.prompt(parent, "said after the move")) == new

    os.rename(new, old)
    steward("undo", job, "--patience", 30)
    dsh.restart()
    shown = dsh.prompt(parent, "and back")
    assert "said after the move" in shown and working_directory(shown) == old
    assert home.members(old) == [fork, parent]


def test_a_session_that_is_being_closed_for_a_move_accepts_nothing_that_it_would_drop(home, steward, dsh):
    gate, beta = home.base / "gate", home.project("beta")
    steward("bridge", "install")
    dsh.plugins.append(plugin("slow-closing", gate))
    session = dsh.start().create(home.project("alpha"), "start")
    gate.touch()
    with ThreadPoolExecutor() as pool:
        moving = pool.submit(steward, "move", session, "--to", beta, "--patience", 30)
        try:
            until(gate.read_text)
            with pytest.raises(DshError, match="send it again"):
                dsh.send(session, "sent too early")
            with pytest.raises(DshError, match="send it again"):
                dsh.call("session/rename", request={"sessionId": session, "title": "too early"})
        finally:
            gate.unlink()
        moving.result()
    shown = dsh.prompt(session, "sent again")
    assert "too early" not in shown and working_directory(shown) == beta


def test_overlapping_and_opposite_moves_during_prompts_neither_deadlock_nor_lose_an_event(
    home, steward, bridged
):
    dsh, places = bridged, [home.project("alpha"), home.project("beta")]
    ids = [dsh.create(places[index % 2], "start") for index in range(6)]
    for _ in range(3):
        steward.serve("worker")
    accepted, stop = {each: [] for each in ids}, threading.Event()

    def keep_prompting():
        chance = random.Random(1)
        for number in range(10_000):
            if stop.wait(0.05):
                return
            session = chance.choice(ids)
            try:
                dsh.send(session, f"prompt number {number}.")
                accepted[session].append(f"prompt number {number}.")
            except DshError:
                pass  # dsh refuses a prompt cleanly while its session is being moved

    def move(seed):
        chance = random.Random(seed)
        steward("move", *chance.sample(ids, 4), "--to", places[seed % 2], "--patience", 120)

    with ThreadPoolExecutor(5) as pool:
        prompting = pool.submit(keep_prompting)
        try:
            list(pool.map(move, range(16)))
        finally:
            stop.set()
        prompting.result()
    until(lambda: not any(row["running"] for row in dsh.rows().values()))
    dsh.restart()
    assert home.assert_dsh_would_accept() == set(ids) and any(accepted.values())
    for session in ids:
        shown = dsh.prompt(session, "the end")
        assert [text for text in accepted[session] if shown.count(text) != 1] == []
        assert session in home.members(home.header(session)["cwd"])


@pytest.mark.long
def test_the_open_page_learns_of_every_session_in_a_large_move(home, steward, dsh, page):
    ids = [home.add(f"from-{number % 3}", f"number {number}", days=number + 1) for number in range(80)]
    steward("bridge", "install")
    open_dsh(page, dsh.start())
    steward("move", *ids, "--to", home.project("beta"))
    until(lambda: sidebar(page).get("beta", [])[:1] == ["number 0"])
    steward("archive", *ids[:-2])
    until(lambda: sidebar(page).get("beta") == ["number 78", "number 79"])
    assert home.members(home.project("beta")) == ids
