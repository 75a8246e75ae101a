"""What keeps dsh from listing or continuing sessions, before and after `doctor --fix`."""

import json
import shutil

import pytest

from tests.support import belongings, damage, homes
from tests.support.damage import FATAL
from tests.support.dsh import DshError
from tests.support.processes import until

IN_EVERY_RUN = ("cwd does not match the path", "a registry with a byte-order mark")


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(spoil, id=name, marks=() if name in IN_EVERY_RUN else pytest.mark.long)
        for name, spoil in FATAL.items()
    ],
)
def test_dsh_fails_before_the_fix_and_lists_the_sessions_after_it(home, steward, dsh, spoil):
    healthy, victim = home.add(), home.add("beta", prompts=["the victim's words"])
    spoil(home, victim)
    with pytest.raises(DshError):
        dsh.start().rows()
    dsh.stop()
    assert "fatal" in {finding["severity"] for finding in steward.json("doctor", status=1)}
    steward("doctor", "--fix")
    assert steward.json("doctor") == []
    assert set(dsh.start().rows()) == {healthy, victim}
    assert "the victim's words" in dsh.prompt(victim, "still there?")


def test_session_files_are_mended_beside_a_dsh_that_is_up_but_broken(home, steward, dsh):
    healthy, victim = home.add(), home.add("beta")
    FATAL["one id in two projects"](home, victim)
    steward("bridge", "install")
    with pytest.raises(DshError):
        dsh.start().rows()
    steward("doctor", "--fix")
    assert set(dsh.restart().rows()) == {healthy, victim}


def test_conversations_come_back_in_a_running_dsh_and_stay_after_a_restart(home, steward, bridged):
    dsh, project = bridged, home.project("alpha")
    pictured, image = dsh.create(project), belongings.png(1)
    belongings.prompt_with(dsh, pictured, "remember the heron", belongings.picture(image))
    source = dsh.create(project, "the source's words")
    fork = dsh.fork(source)
    dsh.prompt(fork, "the fork's words")
    title = dsh.title(fork)
    dsh.stop()
    presetless, stray = home.add(agentPreset="removed", title="旧"), home.add(attach=False)
    belongings.stored_image(home, image).unlink()
    damage.edit_rows(home, fork, lambda events: events.pop(-3))
    for cache in ("storages/session_projcache", "cache"):
        shutil.rmtree(home.root / cache, ignore_errors=True)

    dsh.start()
    with pytest.raises(DshError, match="preset"):
        dsh.send(presetless, "anyone?")
    dsh.send(pictured, "anyone?")  # which leaves it open in dsh
    until(
        lambda: (
            "llm/retry" in json.dumps(home.events(pictured))
            or "error" in json.dumps(home.events(pictured)[-1])
        )
    )
    dsh.call("session/cancel", request={"sessionId": pictured})
    until(lambda: not dsh.rows()[pictured]["running"])
    found = {(each["session_id"], each["kind"]) for each in steward.json("doctor", status=1)}
    assert found >= {(pictured, "missing-attachment"), (presetless, "missing-preset"), (fork, "bad-seq")}

    steward("doctor", "--fix")
    assert steward.json("doctor") == [] and stray in home.members(project)
    assert [dsh.title(each) for each in (fork, presetless)] == [title, "旧"] and dsh.title(source)
    words = {pictured: "remember the heron", presetless: "hello", fork: "the fork's words"}
    for is_restarted in (False, True):
        for session, earlier in words.items():
            assert earlier in dsh.prompt(session, "and now?")
            assert home.events(session)[-1]["data"]["reason"]["kind"] == "completed"
        if not is_restarted:
            assert dsh.restart().title(fork) == title


def test_dsh_opens_what_is_relocated_in_a_home_of_version_0(home, steward, dsh):
    source, blank = home.add(version=0, title="旧"), home.add(version=0, prompts=[])
    note = ("user/message", homes.message("user", "carried", {"kind": "plugin", "plugin": "dsh-steward"}))
    ending = ("turn/end", {"turn": 1, "reason": {"kind": "completed"}})
    as_first_released = home.add(version=0, events=[("turn/start", {"turn": 1}), note, ending])
    steward("relocate", source, "--seq", 2, "--into", blank)
    created = steward.json("relocate", source, "--seq", 2, "--to", home.project("beta"))["results"][0]["id"]
    assert [each["session_id"] for each in steward.json("doctor", status=1)] == [as_first_released]
    steward("doctor", "--fix", "--upgrade")
    assert dsh.start().title(source) == "旧"
    for session in (blank, created, as_first_released):
        assert home.log(session).name == homes.log_name(0)
        dsh.call(
            "session/page", request={"address": {"kind": "session", "sessionId": session}, "throughSeq": -1}
        )
