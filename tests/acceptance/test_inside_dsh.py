"""Slash commands and model tools, in the real dsh."""

import json
import time

from playwright.sync_api import expect

from tests.support.pages import button, open_dsh, type_prompt
from tests.support.processes import stop, until


def call(dsh, session, tool, **arguments):
    dsh.prompt(session, f"CALL {tool} {json.dumps(arguments)}")
    return dsh.model.last_tool_result()


def sandbox_of(home, session):
    return [event["data"]["mode"] for event in home.events(session) if event["type"] == "sandbox/mode"][-1]


def offered(dsh, session):
    dsh.prompt(session, "hello")
    return {tool["name"] for tool in dsh.model.requests[-1]["tools"]}


def test_the_slash_command_collects_and_carries_messages(home, steward, bridged):
    dsh, beta = bridged, home.project("beta")
    here, there = dsh.create(home.project("alpha"), "the heron nests here"), dsh.create(beta, "other talk")
    run = steward.serve("run")
    seq = next(message["seq"] for message in steward.json("show", here) if message["role"] == "user")

    info = dsh.command(here, "/steward")["text"]
    assert f"{seq}  user  the heron nests here" in info
    assert steward.json("panel")["token"] not in json.dumps(home.events(here)) + info
    with dsh.http.open(info.partition("Panel: ")[2].split()[0]) as followed:
        assert followed.url == steward.json("panel")["url"]
    assert f"{there}  other talk" in dsh.command(here, "/steward list")["text"]
    assert "not a message" in dsh.command(here, "/steward take 0")["text"]
    assert "holds 1" in dsh.command(here, f"/steward take {seq}")["text"]
    dsh.command(here, "/steward drop")
    assert dsh.command(here, f"/steward add {there}") == {
        "kind": "error",
        "text": "The basket is empty. Fill it with /steward take SEQ…",
    }

    for line in (f"/steward add {there}", f"/steward to {beta}"):
        dsh.command(here, f"/steward take {seq}")
        target = dsh.command(here, line)["text"].split()[-1].rstrip(".")
        assert "user: the heron nests here" in dsh.prompt(target, "where?")

    request = {"workspaceId": dsh.workspace(beta), "agentPreset": "minimal"}
    careful = dsh.call("session/create", request=request)["sessionId"]
    dsh.command(careful, "/permission read-only")
    before = set(dsh.rows())
    dsh.command(careful, "/clear")
    (cleared,) = set(dsh.rows()) - before
    assert (home.header(cleared)["agentPreset"], sandbox_of(home, cleared)) == ("minimal", "read-only")

    stop(run)
    started = time.monotonic()
    assert "is not running" in dsh.command(here, "/steward")["text"]
    assert time.monotonic() - started < 10
    assert "heron" in dsh.prompt(here, "dsh is unharmed")


def test_the_model_has_the_tools_only_when_they_are_on_and_changes_need_approval(home, steward, bridged):
    dsh, alpha, beta = bridged, home.project("alpha"), home.project("beta")
    me, other = dsh.create(alpha), dsh.create(alpha, "a needle in here")
    stop(steward.serve("run"))
    assert "list_sessions" not in offered(dsh, me)
    run = steward.serve("run", "--model-tools")

    assert json.loads(call(dsh, me, "get_current_session"))["id"] == me
    assert json.loads(call(dsh, me, "get_session", session_id=other[:20]))["title"] == "a needle in here"
    assert [row["id"] for row in json.loads(call(dsh, me, "list_sessions", query="needle"))["sessions"]] == [
        other
    ]
    assert other in {
        hit["id"] for hit in json.loads(call(dsh, me, "search_sessions", text="needle in"))["matches"]
    }
    assert "bad arguments" in call(dsh, me, "get_session", session_id=7)

    changes = {
        "create_session": {
            "title": "Made",
            "workspace": beta,
            "agent_preset": "standard",
            "initial_message": "begin",
        },
        "rename_session": {"session_id": other, "title": "Renamed"},
        "switch_session": {"session_id": other},
        "archive_session": {"session_id": other},
    }
    dsh.approval.write_text("rejected")
    for tool, arguments in changes.items():
        assert "the user declined" in call(dsh, me, tool, **arguments)
    assert "a turn is running" in call(dsh, me, "archive_session", session_id=me)
    assert "no preset" in call(dsh, me, "create_session", agent_preset="absent")
    questions = [event["data"]["reason"] for event in home.events(me) if event["type"] == "approval/asked"]
    assert len(questions) == len(changes)
    assert all(effect in questions[0] for effect in (beta, "as a workspace", "Made", "standard", "begin"))
    dsh.command(other, "/permission danger-full-access")
    assert "under Full access dsh asks nobody" in call(dsh, other, "switch_session", session_id=me)
    assert steward.json("jobs") == []

    dsh.approval.write_text("allowed-once")
    dsh.command(me, "/permission read-only")
    for tool, arguments in changes.items():
        dsh.prompt(me, f"CALL {tool} {json.dumps(arguments)}")
    (created,) = home.members(beta)
    until(lambda: any(event["type"] == "assistant/message" for event in home.events(created)))
    assert (dsh.title(created), dsh.title(other), home.archived()) == ("Made", "Renamed", {other})
    assert sandbox_of(home, created) == "read-only"

    stop(run)
    assert "is not running" in call(dsh, me, "list_sessions")


def test_a_switch_reaches_the_page_once_and_is_not_replayed(home, steward, bridged, page):
    dsh, alpha = bridged, home.project("alpha")
    target, first = dsh.create(alpha, "the target"), dsh.create(alpha, "the first")
    dsh.prompt(target, "words only in the target")
    dsh.prompt(first, "words only in the first")
    steward.serve("run", "--model-tools")
    dsh.approval.write_text("allowed-once")
    call(dsh, first, "switch_session", session_id=target)  # no page is open yet
    open_dsh(page, dsh)
    expect(page.get_by_text("words only in the target")).to_be_visible()

    page.get_by_role("treeitem", name="the first").click()
    expect(page.get_by_text("words only in the first")).to_be_visible()
    page.reload()
    expect(button(page, "Steward")).to_be_visible()
    expect(page.get_by_text("words only in the first")).to_be_visible()

    before = set(dsh.rows())
    assert dsh.command(first, "/new")["kind"] == "success"
    expect(page.get_by_text("words only in the first")).to_have_count(0)
    (created,) = set(dsh.rows()) - before
    type_prompt(page, "typed after the switch")
    until(lambda: "typed after the switch" in json.dumps(home.events(created)))
    assert dsh.command(first, "/clear now")["kind"] == "error"
