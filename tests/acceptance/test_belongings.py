"""A conversation with an image, a file and a subagent, renamed and erased beside the real dsh."""

import json
import os

from tests.support import belongings
from tests.support.belongings import files_holding, make_conversation, stored_file, stored_image
from tests.support.processes import until


def workspaces(home):
    registry = home.registry()
    found = [registry["tables"]["workspaces"][key] for key in registry["global"]["workspaceIds"]]
    return [(each["path"], each["title"], each["sessionIds"]) for each in found]


def test_it_goes_on_after_its_project_is_renamed_and_after_that_is_undone(home, steward, bridged):
    dsh, mono, platform = bridged, home.project("mono"), str(home.base / "platform")
    inner = make_conversation(dsh, home.project("mono/商店"))
    sibling, older, newer = (
        dsh.create(home.project("mono-tools")),
        dsh.create(mono, "a"),
        dsh.create(mono, "b"),
    )
    dsh.workspace(home.project("first"))
    dsh.call("workspace/rename", request={"workspaceId": dsh.workspace(f"{mono}/商店"), "title": "The shop"})
    by_hand = {"workspaceId": dsh.workspace(mono), "sessionId": older, "beforeSessionId": newer}
    dsh.call("workspace/insertSessionBefore", request=by_hand)
    before = workspaces(home)
    os.rename(mono, platform)

    job = steward.json("move", "--from", mono, "--to", platform, "--patience", 30)["job"]
    assert workspaces(home) == [
        (home.project("first"), "first", []),
        (platform, "platform", [older, newer]),
        (home.project("mono-tools"), "mono-tools", [sibling]),
        (f"{platform}/商店", "The shop", [inner.id]),
    ]
    assert {dsh.rows()[each]["cwd"] for each in (inner.id, inner.child)} == {f"{platform}/商店"}
    assert f"{platform}/商店" in belongings.assert_continues(dsh, inner).rpartition("working directory: ")[2]

    steward("undo", job, "--patience", 30)
    os.rename(platform, mono)
    assert workspaces(home) == before
    dsh.restart()
    assert f"{mono}/商店" in belongings.assert_continues(dsh, inner).rpartition("working directory: ")[2]
    assert workspaces(home) == before and dsh.title(inner.id) == "remember the heron"


def test_after_an_erasure_no_file_holds_its_text_and_the_others_go_on(home, steward, dsh, model, monkeypatch):
    monkeypatch.setenv("TMPDIR", home.project("tmp"))  # for dsh alone
    steward("bridge", "install")
    alpha = dsh.start().home.project("alpha")
    streaming = dsh.create(alpha)
    dsh.send(streaming, "HOLD")
    until(lambda: model.requests)
    erased, drafted = make_conversation(dsh, alpha, "kingfisher", side=1500), b"in a draft too"
    belongings.prompt_with(dsh, erased.id, "and this", belongings.upload(dsh, erased.id, drafted))
    (home.base / "alpha/long.txt").write_text("kingfisher\n" * 3000)
    dsh.prompt(erased.id, f"CALL grep {json.dumps({'pattern': 'kingfisher'})}")
    (home.base / "alpha/long.txt").unlink()
    writer = dsh.create(alpha)
    draft = belongings.upload(dsh, writer, drafted)
    steward("search", "kingfisher")
    derived = home.root / "cache/attachments"
    assert files_holding(home.base / "tmp", "kingfisher") and list(derived.rglob("*/*/*"))

    steward("archive", erased.id)
    steward("delete", erased.id, "--yes", "--patience", 30)
    (result,) = steward.json("trash", "empty", erased.id, "--yes")["results"]
    assert "a draft in dsh holds it" in result["reason"] and "a running turn may have" in result["reason"]
    assert files_holding(home.root, "kingfisher") == files_holding(home.base / "tmp", "kingfisher") == []

    model.release.set()
    until(lambda: not dsh.rows()[streaming]["running"])
    belongings.prompt_with(dsh, writer, "sent at last", draft)
    steward("usage", "reclaim", "--yes")
    assert not stored_image(home, erased.image).exists() and not list(derived.rglob("*/*/*"))
    assert stored_file(home, drafted).read_bytes() == drafted
    belongings.assert_continues(dsh, make_conversation(dsh, alpha, "heron"))
    dsh.stop()  # which writes out all that it holds
    assert files_holding(home.root, "kingfisher") == []
