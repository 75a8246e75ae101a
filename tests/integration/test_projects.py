import fcntl
import json
import shutil
from pathlib import Path

import pytest

from tests.support import homes
from tests.support.clones import assert_settled, carry, commit, git, make_pair
from tests.support.processes import until

KEY = "sk-" + "0123456789abcdef" * 2


@pytest.fixture
def clone(home, steward):
    path = home.project("shop")
    git(path, "init")
    steward("project", "add", path)
    return path


def plant(second, clone, key="--rel-root--", **session):
    """A session as another machine would have left it in the repository."""
    session_id = second.home.add(**{"cwd": "/their/shop", "attach": False} | session)
    folder = Path(clone, ".dsh-sessions", key, second.home.folder(session_id).name)
    shutil.copytree(second.home.folder(session_id), folder)
    return session_id, next(folder.iterdir())


def test_only_added_projects_are_mirrored_and_add_says_what_that_means(home, steward):
    shop, session = home.project("shop"), home.add("shop")
    members = [session, home.add_child(session, "shop"), home.add("shop/src/app", parentSession=session)]
    outside = home.add("shop-2")
    git(shop, "init")
    assert "has not been added" in steward.error("project", "sync", shop)
    assert "Whole transcripts" in steward("project", "add", shop).stderr
    assert "overlaps" in steward.error("project", "add", home.project("shop/src"))
    steward("project", "sync", shop)
    keys = ["--rel-root--", "--rel-root--", "--rel-src~002Fapp--"]
    files = {
        str(path.relative_to(Path(shop, ".dsh-sessions"))) for path in Path(shop).glob(".dsh-sessions/*/*/*")
    }
    assert files == {f"{key}/{each}/session.v4.jsonl.zstd" for key, each in zip(keys, members, strict=True)}
    assert {key for key, row in steward.rows().items() if row.get("carried")} == set(
        members
    ) and outside not in members
    (status,) = steward.json("project", "status")
    assert set(status["sessions"]) == set(members) and len(status["uncommitted"]) == 4
    assert_settled(steward, shop)


def test_the_running_worker_exports_appends_and_imports_pulls(home, steward, second, clone):
    session = home.add("shop")
    steward.serve("run")
    mirror = Path(clone, ".dsh-sessions", "--rel-root--", session, home.log(session).name)
    until(mirror.exists)
    inode = mirror.stat().st_ino
    home.append(session, homes.turn(2, "more"))
    whole = home.log(session).read_bytes()
    with home.log(session).open("ab") as log:
        log.write(homes.frame(b"half a frame\n")[:9])
    until(lambda: mirror.read_bytes() == whole)
    assert mirror.stat().st_ino == inode
    pulled, _ = plant(second, clone)
    until(lambda: pulled in home.members(clone))
    assert home.header(pulled)["cwd"] == clone


def test_a_session_sent_away_does_not_come_back_and_a_checkout_deletes_nothing(home, steward, second):
    clone_a, clone_b = make_pair(steward, second)
    deleted, moved, kept = (home.add("shop") for _ in range(3))
    carry(steward, clone_a, second, clone_b)
    second("archive", deleted), second("delete", deleted, "--yes"), second("trash", "empty", "--yes")
    second("move", moved, "--to", second.home.project("away"))
    for session in (deleted, moved, kept):
        home.append(session, homes.turn(2, "more"))
    assert [result["id"] for result in carry(steward, clone_a, second, clone_b)] == [kept]
    git(clone_b, "checkout", "-b", "older", "HEAD~2")
    second("project", "sync", clone_b)
    assert second.home.assert_dsh_would_accept() == {moved, kept} and second.home.body(kept) == home.body(
        kept
    )


def test_an_open_session_is_updated_only_under_its_lease(home, steward, second):
    clone_a, clone_b = make_pair(steward, second)
    session = home.add("shop")
    carry(steward, clone_a, second, clone_b)
    home.append(session, homes.turn(2, "more"))
    steward("project", "sync", clone_a)
    commit(clone_a)
    git(clone_b, "pull", clone_a, "main")
    with (second.home.folder(session) / "session.lock").open("w") as lease:
        fcntl.flock(lease, fcntl.LOCK_EX)
        job = second.json("project", "sync", clone_b, "--patience", 0, status=3)["job"]
        assert second.home.body(session) != home.body(session)
    second("jobs", "wait", job)
    assert second.home.body(session) == home.body(session)


def test_folders_in_the_older_absolute_layout_import(home, steward, second, clone):
    home.project("shop/src")
    session, _ = plant(second, clone, "--H-work-shop-src--", cwd="H:\\work\\shop\\src", version=0)
    steward("project", "sync", clone)
    assert home.members(f"{clone}/src") == [session]
    assert_settled(steward, clone)


def test_a_repository_is_untrusted(home, steward, second, clone):
    taken, outside = home.add("other"), home.project("outside")
    Path(clone, "door").symlink_to(outside)
    expected = {
        plant(second, clone, "--rel-..~002Foutside--")[0]: "leaves the project",
        plant(second, clone, "--rel-~002Fetc--")[0]: "leaves the project",
        plant(second, clone, "--rel-door--")[0]: "leaves the project",
        plant(second, clone, id=taken)[0]: "another project",
        plant(second, clone, version=5)[0]: "read-only",
    }
    for reason, content in {
        "Git LFS pointer": lambda log: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
        "conflict markers": lambda log: b"<<<<<<< HEAD\n" + log,
        "does not decode": lambda log: log[:-1] + bytes([log[-1] ^ 1]),
        "another session": lambda log: home.log(taken).read_bytes(),
    }.items():
        session, log = plant(second, clone)
        log.write_bytes(content(log.read_bytes()))
        expected[session] = reason
    linked, log = plant(second, clone)
    log.unlink(), log.symlink_to(second.home.log(linked))
    expected[linked] = "link"
    good, _ = plant(
        second, clone, events=[*homes.turn(1, "hi"), ("working-directory/change", {"cwd": "/etc"})]
    )

    results = {result["id"]: result for result in steward.json("project", "sync", clone, status=1)["results"]}
    assert {key: reason for key, reason in expected.items() if reason not in results[key]["error"]} == {}
    assert home.assert_dsh_would_accept() == {taken, good} and home.events(good)[-1]["data"] == {"cwd": clone}


def test_nothing_is_exported_through_a_link(home, steward, clone):
    home.add("shop")
    Path(clone, ".dsh-sessions").mkdir()
    Path(clone, ".dsh-sessions", "--rel-root--").symlink_to(home.project("outside"))
    steward("project", "sync", clone, status=1)
    assert list(Path(home.project("outside")).iterdir()) == []


def test_wide_permissions_are_held_until_the_user_trusts_that_session(home, steward, second, clone):
    session, _ = plant(
        second, clone, events=[("sandbox/mode", {"mode": "danger-full-access"}), *homes.turn(1, "hi")]
    )
    assert "danger-full-access" in steward.error("project", "sync", clone)
    assert home.folders(session) == [] and session in steward.json("project", "status")[0]["held"]
    steward("project", "sync", clone, "--trust", session)
    assert home.members(clone) == [session]


@pytest.mark.parametrize("secret", [KEY, "ghp_" + "a1B2" * 9, "-----BEGIN RSA PRIVATE" + " KEY-----"])
def test_a_likely_credential_is_held_back_and_named_by_its_seq_alone(home, steward, clone, secret):
    session = home.add("shop", prompts=["harmless", "x" * 3990 + f"\n{secret}\nthanks"])
    error = steward.error("project", "sync", clone)
    assert "seq 9" in error and secret not in error + json.dumps(steward.audit())
    assert not list(Path(clone).rglob("*.zstd"))
    steward("project", "sync", clone, "--allow-secrets", session)
    assert list(Path(clone).rglob("*.zstd"))
