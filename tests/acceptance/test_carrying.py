"""A conversation with an image, a file and a subagent goes on in another real dsh, by each route."""

import json

import pytest

from tests.support.belongings import assert_continues, make_conversation
from tests.support.clones import changes, commit, make_clones, pull
from tests.support.dsh import Dsh
from tests.support.processes import until


@pytest.fixture
def second_dsh(second, model):
    """Not yet started."""
    second("bridge", "install")
    host = Dsh(second.home, model)
    yield host
    host.stop()


def come_to_rest(dsh, session):
    """A subagent's end starts one more turn in its parent."""
    until(
        lambda: (
            "subagent-settled"
            in json.dumps([each for each in dsh.home.events(session) if each["type"] == "user/message"])
        )
    )
    until(lambda: dsh.home.events(session)[-1]["type"] == "turn/end")


def assert_subagent_goes_on(dsh, session):
    """The parent lists it, and it answers with its own history."""
    dsh.prompt(session, "CALL list_agents {}")
    headers = [dsh.home.header(each) for each in dsh.rows()]
    (child,) = [each["id"] for each in headers if "origin" in each and each["parentSession"] == session]
    assert child in dsh.model.last_tool_result()
    dsh.send(session, f"CALL send_message {json.dumps({'agent_id': child, 'message': 'once more'})}")
    until(lambda: sum(each["type"] == "assistant/message" for each in dsh.home.events(child)) == 2)
    until(lambda: not any(row["running"] for row in dsh.rows().values()))


def test_bundles_dshs_own_zip_and_two_clones_that_both_went_on(steward, bridged, second, second_dsh):
    first_dsh, base = bridged, steward.home.base
    clone_a, clone_b = make_clones(steward.home, second.home)
    bundled = make_conversation(first_dsh, steward.home.project("notes"), "heron")
    zipped = make_conversation(first_dsh, steward.home.project("notes"), "crane")
    mirrored = make_conversation(first_dsh, clone_a, "stork")
    for each in (bundled, zipped, mirrored):
        come_to_rest(first_dsh, each.id)

    # Into an empty home, at another path, before its dsh has ever run.
    first_dsh.command(bundled.id, "/permission danger-full-access")
    first_dsh.send(bundled.id, "HOLD")
    until(lambda: "HOLD" in first_dsh.model.seen())
    first_dsh.send(bundled.id, "queued behind it")
    until(lambda: "queued behind it" in json.dumps(steward.home.events(bundled.id)))
    steward("export", bundled.id, "--out", base / "one.zip")
    first_dsh.model.release.set()
    until(
        lambda: "queued behind it" in first_dsh.model.seen() and not first_dsh.rows()[bundled.id]["running"]
    )
    notes = second.home.project("笔记")
    second("import", base / "one.zip", "--to", notes)
    second_dsh.start()
    assert second_dsh.title(bundled.id) == first_dsh.title(bundled.id)
    shown = assert_continues(second_dsh, bundled)
    assert "queued behind it" not in shown and shown.rpartition("file policy: ")[2].startswith(
        "workspace-write"
    )
    assert_subagent_goes_on(second_dsh, bundled.id)

    address = f"{first_dsh.url}/api/session.export?sessionId={zipped.id}&includeDescendants=true"
    with first_dsh.http.open(address) as download:
        (base / "dsh.zip").write_bytes(download.read())
    assert steward.json("import", base / "dsh.zip", "--dry-run")["results"][0]["reason"] == "already here"
    second("import", base / "dsh.zip", "--to", notes)
    assert_continues(second_dsh, zipped)
    assert set(second.home.members(notes)) >= {bundled.id, zipped.id}

    steward("project", "add", clone_a), second("project", "add", clone_b)
    steward("project", "sync", clone_a), commit(clone_a), pull(clone_b, clone_a)
    second("project", "sync", clone_b)
    assert f'Current working directory: "{clone_b}"' in second_dsh.prompt(mirrored.id, "said in B")
    second("project", "sync", clone_b), commit(clone_b), pull(clone_a, clone_b)
    steward("project", "sync", clone_a)  # into a session that is open
    assert "said in B" in first_dsh.prompt(mirrored.id, "only in A")
    second_dsh.prompt(mirrored.id, "only in B")
    steward("project", "sync", clone_a), commit(clone_a)
    second("project", "sync", clone_b), commit(clone_b), pull(clone_b, clone_a)
    second("project", "sync", clone_b)
    (fork,) = set(second.home.members(clone_b)) - {mirrored.id}
    assert changes(clone_b) == [] and second_dsh.title(fork).startswith(
        f"{second_dsh.title(mirrored.id)} (fork"
    )

    first_dsh.stop(), second_dsh.restart()
    assert "(fork" in second_dsh.title(fork)
    ours, theirs = assert_continues(second_dsh, mirrored), assert_continues(second_dsh, mirrored, fork)
    assert ("only in A" in ours, "only in B" in ours) == (False, True)
    assert ("only in A" in theirs, "only in B" in theirs) == (True, False)
    assert_subagent_goes_on(second_dsh, fork)
