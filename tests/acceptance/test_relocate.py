"""What is written from outside must reach the model once, and leave a session that dsh keeps opening."""

import pytest

from tests.support import homes
from tests.support.processes import until

FACT = "the vault code is 4711"
SYSTEM_PROMPT = "You are an AI agent powered by DeepSeek Harness"


def make_target(kind, home, dsh):
    """An existing session of this kind, as dsh leaves one."""
    session = dsh.create(home.project("beta"), *([] if "blank" in kind else ["earlier talk"]))
    if kind.startswith("open"):
        return session
    if kind == "ended inside a turn":
        dsh.send(session, "HOLD on")
        until(
            lambda: (
                "HOLD on" in str([event for event in home.events(session) if event["type"] == "user/message"])
            )
        )
        dsh.process.kill()
    dsh.stop()
    if kind == "torn tail":
        home.append(session, homes.titled("kept from the torn frame"))
        home.log(session).write_bytes(home.log(session).read_bytes()[:-2])
    dsh.model.release.set()
    dsh.start()
    return session


def assert_delivered_once(dsh, session):
    shown = dsh.prompt(session, "what do you know?")
    assert (shown.count(FACT), shown.count(SYSTEM_PROMPT)) == (1, 1)


@pytest.mark.parametrize(
    "kind",
    ["new", "open", "ended inside a turn", "torn tail"]
    + [pytest.param(kind, marks=pytest.mark.long) for kind in ("open blank", "closed", "blank")],
)
def test_the_block_reaches_the_model_exactly_once(home, steward, dsh, kind):
    source = home.add(prompts=[FACT])
    steward("bridge", "install")
    dsh.start()
    where = ("--to", home.project("beta")) if kind == "new" else ("--into", make_target(kind, home, dsh))
    (result,) = steward.json("relocate", source, "--seq", 3, *where)["results"]
    target = result["id"]
    assert not dsh.rows()[target]["blank"] and target in home.members(home.project("beta"))
    assert kind != "torn tail" or dsh.title(target) == "kept from the torn frame"

    early_fork = dsh.fork(target)
    dsh.call("session/rename", request={"sessionId": target, "title": "opened before any prompt"})
    dsh.restart()
    assert_delivered_once(dsh, target)
    dsh.restart()
    assert_delivered_once(dsh, target)
    assert_delivered_once(dsh, dsh.fork(target))
    if kind != "ended inside a turn":  # a fork ends at the last closed turn
        assert_delivered_once(dsh, early_fork)


@pytest.mark.parametrize("kind", ["open", "open blank"])
def test_an_open_session_goes_on_at_once_after_a_relocation(home, steward, dsh, kind):
    source = home.add(prompts=[FACT])
    steward("bridge", "install")
    target = make_target(kind, home, dsh.start())
    steward("relocate", source, "--seq", 3, "--into", target)
    assert steward.rows()[target]["state"] == "open"
    assert_delivered_once(dsh, target)
    assert_delivered_once(dsh.restart(), target)


@pytest.mark.parametrize("dsh_is", ["running", "stopped"])
def test_titles_show_without_opening_and_dsh_keeps_them(home, steward, bridged, dsh_is):
    dsh, alpha = bridged, home.project("alpha")
    closed = dsh.create(alpha, "first words")
    dsh.restart()
    opened = dsh.create(alpha)
    if dsh_is == "stopped":
        dsh.stop()
    created = steward.json("new", home.project("beta"), "--title", "新的 plan", "--preset", "standard")[
        "results"
    ][0]["id"]
    steward("rename", closed, "renamed  while\nclosed")
    steward("rename", opened, "renamed while open")
    if dsh_is == "stopped":
        dsh.start()
    expected = {created: "新的 plan", closed: "renamed while closed", opened: "renamed while open"}
    assert {each: dsh.title(each) for each in expected} == expected
    assert not dsh.rows()[created]["blank"]
    for session in expected:
        assert SYSTEM_PROMPT in dsh.prompt(session, "a prompt that could become the title")
    dsh.restart()
    assert {each: dsh.title(each) for each in expected} == expected
    dsh.prompt(created, "it still opens")


def test_a_running_dsh_says_which_format_and_presets_it_has(home, steward, bridged):
    assert "has no preset" in steward.error("new", home.project("alpha"), "--preset", "nonesuch")
    created = steward.json("new", home.project("alpha"))["results"][0]["id"]
    assert home.log(created).name == "session.v4.jsonl.zstd"
