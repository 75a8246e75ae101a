"""Erasing and `usage`, with no dsh running."""

import fcntl
import hashlib
import json
import os
import shutil

import pytest

from tests.support import homes
from tests.support.belongings import (
    add_with,
    files_holding,
    png,
    store_file,
    store_image,
    stored_file,
    stored_image,
)
from tests.support.processes import with_hook


def trash(steward, *ids):
    steward.home.mark(archived=ids)
    steward("delete", *ids, "--yes")


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content)
    return path


def spill(home, session, text):
    """Under a TMPDIR that the command does not have. Returns the file, and how a log tells of it."""
    folder = f"session-{hashlib.sha256(session.encode()).hexdigest()[:12]}"
    path = write(home.base / "their tmp/dsh-spill-Ab12Cd" / folder / "0-grep.txt", text)
    return path, f"(Full grep result stored at: {path}. Use read.)"


def quarantine(home, session):
    copy = home.root / "steward/quarantine/earlier" / home.folder(session).relative_to(home.sessions)
    return shutil.copytree(home.folder(session), copy)


def test_an_erasure_takes_all_that_is_the_conversations_alone_and_names_what_stays(home, steward):
    own, childs, shared, trashed, by_path = (png(seed) for seed in range(5))
    parts = [store_image(home, each) for each in (own, shared, trashed, by_path)]
    spilt, notice = spill(home, "session-a", "a kingfisher")
    session = add_with(
        home, *parts, store_file(home, b"kingfisher"), prompt=f"kingfisher {notice}", id="session-a"
    )
    home.append(session, homes.titled("kingfisher"))
    header = {"parentSession": session, "origin": "subagent", "delegationDepth": 1}
    add_with(home, store_image(home, childs), prompt="kingfisher", **header)
    keeper, other = add_with(home, parts[1], version=3), add_with(home, parts[2])
    home.add(id=keeper, attach=False, prompts=[f"look at {stored_image(home, by_path)}"])
    fork, deleted_fork = home.add(parentSession=other), home.add(parentSession=other)
    fork_of_fork = home.add(parentSession=fork)
    quarantine(home, session)
    kept_original = quarantine(home, keeper)
    derived = write(home.root / "cache/attachments/request-images/ab/abcd", "smaller")
    sent = {"attachmentId": parts[0]["attachment"]["attachmentId"], "expiresAt": 4102444800000}
    write(home.root / "llm-deepseek/files-v3.json", json.dumps({"records": [sent]}))
    assert steward.json("search", "kingfisher")
    with (home.folder(session) / "session.lock").open("w") as lease:
        fcntl.flock(lease, fcntl.LOCK_EX)
        renaming = steward.json("rename", session, "kingfisher", "--patience", 0, status=3)["job"]
    steward("jobs", "cancel", renaming)
    steward("jobs", "wait", renaming, status=1)
    trash(steward, session, other, deleted_fork)
    write(home.cache_file(session).with_suffix(".json.bak.202701010000"), "kingfisher")
    record = {"identity": {}, "rows": {"title": {"val": "kingfisher"}}}
    write(
        home.root / "storages/session_projcache.json", json.dumps({"tables": {"sessions": {session: record}}})
    )

    steward("list")  # its exit folds the write-ahead logs in
    holding = files_holding(home.base, "kingfisher")
    preview = steward.json("trash", "empty", session, "--dry-run")["results"]
    assert files_holding(home.base, "kingfisher") == holding
    (result,) = steward.json("trash", "empty", "--yes", stdin=f"{session}\n")["results"]
    assert [result] == preview and sorted(result["reason"].split("; ")) == [
        f"2 attachments stay for {keeper}",
        "DeepSeek's file service keeps its images until 2100-01-01",
        "an attachment stays for a session in the trash",
    ]
    assert files_holding(home.base, "kingfisher") == [] and not derived.exists() and not spilt.exists()
    assert "has been erased" in steward("jobs", "retry", renaming, status=1).stderr
    left = {path for path in (home.root / "attachments").rglob("*") if path.is_file()}
    assert (
        left == {stored_image(home, each) for each in (shared, trashed, by_path)} and kept_original.exists()
    )

    assert steward.json("trash", "empty", "--yes")["results"] == []  # an empty pipe
    (result,) = steward.json("trash", "empty", other, stdin="y\n")["results"]
    assert result["reason"] == "; ".join(
        f"its fork {each} stays" for each in (deleted_fork, fork, fork_of_fork)
    )
    assert not stored_image(home, trashed).exists()


def _spoil_a_frame(home, session):
    with home.log(session).open("ab") as log:
        log.write(b"not a frame at all, and more")


def _link_a_project_that_is_away(home, _):
    (home.sessions / "--on-a-disk--").symlink_to(home.base / "unplugged")


def _unmount(home, _):
    shutil.rmtree(home.sessions)
    home.sessions.mkdir()


@pytest.mark.parametrize("hide", [_spoil_a_frame, _link_a_project_that_is_away, _unmount])
def test_no_attachment_goes_while_a_session_cannot_be_read_and_it_goes_once_it_can(home, steward, hide):
    session, unreadable = add_with(home, store_file(home, b"notes")), home.add()
    trash(steward, session)
    backup = shutil.copytree(home.sessions, home.base / "backup")
    hide(home, unreadable)
    (result,) = steward.json("trash", "empty", session, "--yes")["results"]
    assert "an attachment stays until" in result["reason"] and stored_file(home, b"notes").exists()
    if hide is _spoil_a_frame:
        assert "cannot be read" in steward.error("usage", "reclaim", "--yes")
        shutil.rmtree(home.sessions), backup.rename(home.sessions)
        trash(steward, unreadable)
        steward("trash", "empty", unreadable, "--yes")
        assert not stored_file(home, b"notes").exists()


@pytest.mark.parametrize("moment", ["os.rename", "marked"])
def test_an_attachment_that_is_uploaded_again_at_the_last_instant_stays(home, steward, moment):
    session = add_with(home, store_file(home, b"notes"))
    trash(steward, session)
    named = stored_file(home, b"notes")
    upload = with_hook(f"""
import os, sys
def hook(event, arguments):
    is_due = {{"os.rename": event == "os.rename" and str(arguments[1]).endswith(".erasing"),
              "marked": event == "os.remove" and "/trash/" in str(arguments[0])}}[{moment!r}]
    if is_due and os.path.exists({str(named)!r}):
        os.chmod({str(named)!r}, 0o400)  # how dsh ends an upload of bytes that it has
sys.addaudithook(hook)""")
    steward("trash", "empty", session, "--yes", prefix=upload)
    assert named.read_bytes() == b"notes" and named.stat().st_nlink == 2
    assert not list(home.root.rglob("*.erasing"))


def test_usage_adds_up_and_reclaim_frees_what_it_promises(home, steward):
    visible, archived, deleted, _ = (store_file(home, bytes([size]) * 1000 * size) for size in (1, 2, 4, 8))
    upgraded = add_with(home, visible, version=3)
    old_generation = home.log(upgraded).stat().st_size
    add_with(home, visible, id=upgraded, attach=False)
    child, hidden = home.add_child(upgraded), add_with(home, archived, visible, project="beta")
    gone, erased, only_quarantined = add_with(home, deleted), home.add(), home.add(attach=False)
    original, only_copy = quarantine(home, erased), quarantine(home, only_quarantined)
    shutil.rmtree(home.folder(only_quarantined))
    trash(steward, gone, erased)
    os.rename(original, home.base / "aside")  # as the released version left it
    steward("trash", "empty", erased, "--yes")
    os.rename(home.base / "aside", original)
    home.mark(archived=[hidden])
    cut_short = write(home.root / "attachments/v1/tmp/upload", "x" * 16)
    os.utime(cut_short, (0, 0))
    under_way = write(home.root / "attachments/v1/tmp/now", "x" * 32)

    def size(*folders):
        return sum(path.stat().st_size for folder in folders for path in folder.rglob("*") if path.is_file())

    usage = steward.json("usage")
    kinds, alpha, beta = (
        usage["kinds"],
        size(home.folder(upgraded), home.folder(child)),
        size(home.folder(hidden)),
    )
    assert (kinds["attachments"], kinds["old_generations"]) == (15_048, old_generation)
    assert (kinds["subagents"], kinds["quarantine"]) == (size(home.folder(child)), size(original, only_copy))
    assert [list(row.values())[1:] for row in usage["workspaces"]] == [
        ["beta", 1, beta, beta, 3000],
        ["alpha", 1, alpha, 0, 1000],
    ]
    assert usage["freeable"] == {
        "leftovers": 8016 + size(original),
        "trash": size(home.root / "steward/trash") + 4000,
        "archived": beta + 2000,
    }
    assert "old generations" in steward("usage").stdout

    steward("usage", "reclaim", "--yes")
    after = steward.json("usage")
    assert (after["kinds"]["attachments"], after["freeable"]["leftovers"]) == (7032, 0)
    assert only_copy.exists() and under_way.exists() and not original.exists()
