"""Conversations in a project's git repository. test_bundles.py has the rules of receiving one."""

import json
import os
import random
import shutil
import time
from pathlib import Path

import pytest

from dsh_steward.worker.operations.projects import manage
from dsh_steward.worker.operations.projects.status import status
from dsh_steward.worker.operations.projects.sync import AUTOMATIC_CAUSE
from tests.support import belongings, homes
from tests.support.carrying import Machine
from tests.support.clones import changes, commit, git, make_clones, pull
from tests.support.processes import until

KEY = "sk-" + "0123456789abcdef" * 2
EXPORTED, IMPORTED = "session.exported", "session.imported"


class Clone(Machine):
    path = ""

    def sync(self, **options):
        return self.do("sync_project", directory=self.path, **options)

    def held(self, **options):
        return self.refusal("sync_project", directory=self.path, **options)

    def send(self, other):
        """Sync and commit here, pull and sync there."""
        self.sync(), commit(self.path), commit(other.path), pull(other.path, self.path)
        return other.sync()

    def files(self, session_id="*"):
        return sorted(Path(self.path).glob(f".dsh-sessions/*/{session_id}/*"))

    def assert_settled(self):
        before = changes(self.path), self.home.snapshot()
        assert set(self.sync().values()) <= {None} and self.sync(cause=AUTOMATIC_CAUSE) == {}
        assert (changes(self.path), self.home.snapshot()) == before

    def status(self):
        self.steward.catalog.refresh()
        return status(self.steward, Path(self.path))


@pytest.fixture
def pair(tmp_path):
    a, b = Clone(tmp_path / "a"), Clone(tmp_path / "b")
    a.path, b.path = make_clones(a.home, b.home)
    for each in (a, b):
        each.do("add_project", directory=each.path)
    return a, b


@pytest.fixture
def a(pair):
    return pair[0]


@pytest.fixture
def b(pair):
    return pair[1]


def plant(source, clone, key="--rel-root--", **session):
    """A whole log, as dsh-steward 0.1 or the external-session plugin would have left it."""
    session_id = source.home.add(**{"cwd": "/their/shop", "attach": False} | session)
    folder = Path(clone.path, ".dsh-sessions", key, source.home.folder(session_id).name)
    shutil.copytree(source.home.folder(session_id), folder)
    return session_id, next(folder.iterdir())


def test_the_commands_mirror_only_added_projects_and_say_what_that_means(home, steward):
    shop, session = home.project("shop"), home.add("shop")
    child, inner, outside = home.add_child(session, "shop"), home.add("shop/src/app"), home.add("shop-2")
    git(shop, "init")
    assert "has not been added" in steward("project", "sync", shop, "--dry-run", status=1).stderr
    assert "Whole transcripts" in steward("project", "add", shop).stderr
    assert "overlaps" in steward("project", "add", home.project("shop/src"), "--dry-run", status=1).stderr
    steward("project", "sync", shop)
    folders = {str(path.relative_to(shop)) for path in Path(shop).glob(".dsh-sessions/*/*")}
    assert folders == {f".dsh-sessions/--rel-root--/{session}", f".dsh-sessions/--rel-src~002Fapp--/{inner}"}
    steward("project", "exclude", inner)
    carried = {key: row.get("carried", False) for key, row in steward.rows().items()}
    assert carried == {session: True, child: True, inner: False, outside: False}
    (found,) = steward.json("project", "status")
    assert set(found["sessions"]) == {session, child} and len(found["uncommitted"]) == 1
    assert f"{inner}: excluded" in steward("project", "status").stdout


def test_with_the_worker_running_git_works_as_it_does_without_us(home, steward, a):
    clone = home.project("shop")
    git(clone, "init", "--initial-branch", "main"), commit(clone), git(clone, "checkout", "-b", "feature")
    session = home.add("shop")
    steward.serve("run")
    steward("project", "add", clone)

    def exported(session_id):
        return len(list(Path(clone).glob(f".dsh-sessions/*/{session_id}/*.dsh")))

    until(lambda: exported(session))
    commit(clone), git(clone, "checkout", "main")
    home.append(session, homes.turn(2, "said while on main"))
    witness = home.add("shop")  # once it is out, a sync has seen the checkout
    until(lambda: exported(witness))
    assert not exported(session)
    git(clone, "merge", "feature")
    until(lambda: exported(session) == 2)

    pulled = a.home.add("shop")
    a.sync()
    shutil.copytree(a.files()[0].parent, Path(clone, ".dsh-sessions/--rel-root--", pulled))
    until(lambda: pulled in home.members(clone))


def test_branches_stashes_and_cleaning_are_left_as_git_leaves_them(a):
    git(a.path, "checkout", "-b", "feature")
    session = a.home.add("shop")
    a.sync(), commit(a.path), git(a.path, "checkout", "main")
    a.say(session, "more")
    a.assert_settled()
    assert a.files() == [] and a.status().elsewhere == [session]

    other = a.home.add("shop")
    a.sync(), commit(a.path), git(a.path, "checkout", "feature"), git(a.path, "rebase", "main")
    assert a.sync() == {session: EXPORTED}
    (
        git(a.path, "stash", "--include-untracked"),
        a.assert_settled(),
        git(a.path, "stash", "pop"),
        a.assert_settled(),
    )
    git(a.path, "clean", "-fd"), a.assert_settled()
    assert changes(a.path) == []
    assert a.do("include_in_project", ids=[session, other]) == {session: EXPORTED, other: None}
    assert [path.name[:4] for path in a.files(session)] == ["0001", "0002"]


def test_what_was_pulled_on_one_branch_is_not_exported_to_another(a, b):
    session = a.home.add("shop")
    git(b.path, "branch", "release")
    assert a.send(b) == {session: IMPORTED}
    git(b.path, "checkout", "release")
    b.say(session, "more"), b.assert_settled()
    assert b.files() == []


def test_a_conversation_in_a_worktree_stays_off_the_main_checkout(a):
    git(a.path, "worktree", "add", "-b", "feature", ".worktrees/feature")
    session = a.home.add("shop/.worktrees/feature/src")
    a.assert_settled(), git(a.path, "worktree", "remove", ".worktrees/feature"), a.say(session, "more")
    a.assert_settled()
    assert a.status().excluded == [session] and a.do("include_in_project", ids=[session]) == {
        session: EXPORTED
    }


def test_each_turn_adds_one_file_with_only_what_is_new(a, b):
    image = belongings.store_image(a.home, belongings.png(1, side=2000))
    session = belongings.add_with(a.home, image, belongings.store_file(a.home, b"figures"), project="shop")
    a.sync()
    (first,) = a.files()
    content, turn = first.read_bytes(), homes.turn(2, "more")
    turn[2][1]["content"].append(image)
    a.home.append(session, turn[:3])
    assert a.sync(cause=AUTOMATIC_CAUSE) == {}
    a.home.append(session, turn[3:])
    assert a.sync(cause=AUTOMATIC_CAUSE) == {session: EXPORTED}
    assert first.read_bytes() == content and a.files()[1].stat().st_size < 2000 < len(content)
    a.send(b)
    assert b.home.body(session).startswith(a.home.body(session)) and b.home.members(b.path) == [session]
    assert belongings.stored_image(b.home, belongings.png(1, side=2000)).exists()
    b.home.append(session, [("session/end-seed", {})])  # as opening it does
    b.assert_settled()


def test_two_clones_that_both_went_on_merge_and_each_has_both_histories(a, b, tmp_path):
    session = a.home.add("shop", "Plans")
    a.add_subagent(session)
    a.send(b)
    a.say(session, "in A"), b.say(session, "in B"), b.sync()
    (a_in_b,) = set(a.send(b)) - {session}
    (b_in_a,) = set(b.send(a)) - {session}
    assert [a.prompts(session)[-1], a.prompts(b_in_a)[-1], b.prompts(session)[-1]] == ["in A", "in B", "in B"]
    assert len(a.children(b_in_a)) == len(b.children(a_in_b)) == 1 and a.title(b_in_a) != a.title(session)
    a.assert_settled(), b.assert_settled()
    assert changes(a.path) == changes(b.path) == []

    a.say(session, "in A again")
    assert a.send(b) == {a_in_b: IMPORTED} and b.prompts(a_in_b)[-1] == "in A again"
    b.say(a_in_b, "in the fork"), b.send(a)
    c = Clone(tmp_path / "c")
    c.path = str(tmp_path / "third")
    git(tmp_path, "clone", a.path, c.path), c.do("add_project", directory=c.path), c.sync()
    assert {"in B", "in the fork"} <= {c.prompts(each)[-1] for each in c.home.members(c.path)}
    c.assert_settled()


def test_a_pull_works_beside_turns_that_are_not_committed_or_not_even_exported(a, b):
    session = a.home.add("shop")
    a.send(b)
    a.say(session, "in A"), a.sync(), commit(a.path)
    b.say(session, "exported"), b.sync(), b.say(session, "not yet")
    pull(b.path, a.path)
    assert b.sync()[session] == "session.diverged" and len(changes(b.path)) == 2


def test_a_rename_and_an_archive_mark_travel_and_fork_nothing(a, b):
    session, done = a.home.add("shop", "First"), a.home.add("shop")
    a.send(b)
    a.do("rename", id=session, title="Renamed"), a.do("archive", ids=[done]), b.say(session, "more"), b.sync()
    assert a.send(b) == {session: IMPORTED, done: "session.archived"}
    assert b.send(a) == {session: IMPORTED}
    for each in (a, b):
        assert each.title(session) == "Renamed" and each.prompts(session) == ["hello", "more"]
        assert each.home.archived() == {done} and len(each.home.assert_dsh_would_accept()) == 2
    time.sleep(0.002), b.do("restore", ids=[done])
    assert b.send(a) == {done: "session.restored"} and a.send(b) == {}
    assert changes(a.path) == changes(b.path) == []


def test_a_dry_run_foresees_a_sync_and_changes_nothing(a, b):
    session = a.home.add("shop")
    a.send(b), a.say(session, "more"), a.sync(), commit(a.path), pull(b.path, a.path)
    own, before = b.home.add("elsewhere/store"), b.home.snapshot()
    foreseen = {key: result.event for key, result in b.rehearse("sync_project", directory=b.path).items()}
    assert (changes(b.path), b.home.snapshot()) == ([], before)
    assert foreseen == b.sync() == {session: IMPORTED, own: EXPORTED}


def test_a_conversation_in_use_here_is_not_archived_by_an_earlier_mark(a, b):
    session = a.home.add("shop")
    a.send(b), a.do("archive", ids=[session]), a.sync()
    time.sleep(0.002), b.say(session, "more"), a.send(b), b.send(a)
    assert a.home.archived() == b.home.archived() == set()


def test_homes_that_store_logs_differently_come_to_rest(a, b):
    b.home.compressed = False
    b.home.add("other")
    session = a.home.add("shop")
    a.send(b), b.assert_settled(), b.say(session, "more")
    assert b.send(a) == {session: IMPORTED} and a.send(b) == {}
    assert len(a.files()) == 2


def test_a_session_sent_away_does_not_come_back(a, b):
    deleted, moved, kept = (a.home.add("shop") for _ in range(3))
    a.send(b)
    b.do("archive", ids=[deleted]), b.do("delete", ids=[deleted], confirm=True)
    shutil.rmtree(b.home.root / "steward/trash")
    b.do("move", ids=[moved], to=b.home.project("away"))
    for session in (deleted, moved, kept):
        a.say(session, "more")
    assert a.send(b) == {kept: IMPORTED} and b.home.assert_dsh_would_accept() == {moved, kept}


def test_one_conversation_is_taken_out_of_the_mirror_or_into_it(a, b):
    private, shared = a.home.add("shop"), a.home.add("shop")
    a.send(b), b.say(private, "from B"), b.sync(), commit(b.path), pull(a.path, b.path)
    assert a.do("exclude_from_project", ids=[private]) == {private: "session.excluded"}
    assert a.files(private) == [] and a.prompts(private)[-1] == "from B"
    a.home.add("shop", parentSession=private)
    a.say(private, "secret"), a.assert_settled(), a.send(b)
    assert b.files(private) == [] and b.prompts(private) == ["hello", "from B"]

    a.do("add_project", directory=a.path, chosen_only=True)
    unchosen = a.home.add("shop")
    a.say(shared, "more")
    assert a.sync() == {shared: EXPORTED}
    assert a.do("include_in_project", ids=[private]) == {private: EXPORTED} and a.files(unchosen) == []
    assert "no added project" in a.refusal("include_in_project", ids=[a.home.add("other")])


def test_a_mirror_follows_its_renamed_folder_and_names_its_copies(a):
    session = a.home.add("shop")
    a.sync()
    renamed = str(Path(a.path).rename(a.home.base / "platform"))
    a.do("move_project", source=a.path, to=renamed)
    a.path = renamed
    assert manage.renamed_roots(a.steward, renamed, a.home.project("never-added")) == {}
    a.assert_settled()
    assert manage.copies_of(a.steward, [session, "other"]) == {session: [str(a.files()[0].parent)]}


def test_whole_logs_of_earlier_writers_import_and_are_never_written_to(a, b):
    a.home.project("shop/src")
    absolute, _ = plant(b, a, "--H-work-shop-src--", cwd="H:\\work\\shop\\src", version=0)
    session, log = plant(b, a, title="Named")
    child = b.add_subagent(session)
    shutil.copytree(b.home.folder(child), log.parent.with_name(child)), shutil.copy(b.home.log(session), log)
    commit(a.path)
    assert a.sync() == {absolute: IMPORTED, session: IMPORTED} and a.children(session) == [child]
    assert a.home.members(f"{a.path}/src") == [absolute]
    a.assert_settled()
    b.say(session, "by the older tool"), shutil.copy(b.home.log(session), log), commit(a.path)
    assert a.sync() == {session: IMPORTED}
    a.say(session, "by this one")
    assert a.sync() == {session: EXPORTED} and [line[:2] for line in changes(a.path)] == ["??"]


def test_an_older_log_without_its_image_is_held_until_its_home_adds_that(a, b):
    session = belongings.add_with(a.home, belongings.store_image(a.home, belongings.png(1)), project="shop")
    shutil.copytree(a.home.folder(session), Path(a.path, ".dsh-sessions/--rel-root--", session))
    commit(a.path), pull(b.path, a.path)
    assert "did not come with it" in b.held()
    assert a.send(b) == {session: IMPORTED} and b.status().held == {}
    assert belongings.stored_image(b.home, belongings.png(1)).exists()
    b.assert_settled()


def test_a_repository_is_untrusted(a, b):
    taken, outside = a.home.add("other"), a.home.project("outside")
    Path(a.path, "way").symlink_to(outside)
    expected = {
        plant(b, a, "--rel-..~002Foutside--")[0]: "leaves the project",
        plant(b, a, "--rel-~002Fetc--")[0]: "leaves the project",
        plant(b, a, "--rel-way--")[0]: "leaves the project",
        plant(b, a, id=taken)[0]: "another project",
        plant(b, a, version=5)[0]: "read-only",
    }
    for reason, content in {
        "Git LFS pointer": lambda log: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
        "conflict markers": lambda log: b"<<<<<<< HEAD\n" + log,
        "does not decode": lambda log: log[:-1] + bytes([log[-1] ^ 1]),
        "another session": lambda log: a.home.log(taken).read_bytes(),
    }.items():
        session, log = plant(b, a)
        log.write_bytes(content(log.read_bytes()))
        expected[session] = reason
    linked, log = plant(b, a)
    log.unlink(), log.symlink_to(b.home.log(linked))
    expected[linked] = "link"
    good, _ = plant(b, a, events=[*homes.turn(1, "hi"), ("working-directory/change", {"cwd": "/etc"})])

    results = a("sync_project", directory=a.path)
    assert {key: reason for key, reason in expected.items() if reason not in results[key].reason} == {}
    assert a.home.assert_dsh_would_accept() == {taken, good}
    assert a.last(good, "working-directory/change") == {"cwd": a.path}
    assert a("sync_project", AUTOMATIC_CAUSE, directory=a.path) == {}


def test_spoilt_or_missing_additions_are_named_and_stop_nothing_else(a, b):
    spoilt, headless, misfiled, sound = (a.home.add("shop") for _ in range(4))
    a.sync(), a.say(headless, "more"), a.sync()
    a.files(spoilt)[0].write_bytes(a.files(spoilt)[0].read_bytes().replace(b"\n", b"\r\n")[:-5])
    a.files(headless)[0].unlink()
    shutil.copy(a.files(sound)[0], a.files(misfiled)[0])
    commit(a.path), pull(b.path, a.path)
    found = b("sync_project", directory=b.path)
    assert "not a ZIP" in found[spoilt].reason and "start of this conversation" in found[headless].reason
    assert "another session" in found[misfiled].reason and b.home.assert_dsh_would_accept() == {sound}


def test_nothing_is_exported_through_a_link(a):
    a.home.add("shop")
    Path(a.path, ".dsh-sessions").mkdir()
    Path(a.path, ".dsh-sessions", "--rel-root--").symlink_to(a.home.project("outside"))
    assert not any(result.ok for result in a("sync_project", directory=a.path).values())
    assert os.listdir(a.home.project("outside")) == []


def test_wide_permissions_hold_a_session_until_the_user_trusts_that_one(a, b):
    wide = [("sandbox/mode", {"mode": "danger-full-access"}), *homes.turn(1, "hi")]
    session, other = a.home.add("shop", events=wide), a.home.add("shop", events=wide)
    a.sync(), commit(a.path), pull(b.path, a.path)
    found = b("sync_project", directory=b.path, trust=[session])
    assert found[session].ok and "--trust" in found[other].reason
    assert b.home.assert_dsh_would_accept() == {session}
    assert b.last(session, "sandbox/mode")["mode"] == "danger-full-access"


def test_a_likely_credential_is_held_back_and_named_by_its_place_alone(a):
    said = a.home.add("shop", prompts=["harmless", f"我的密钥是{KEY}谢谢"])
    assert "seq 9" in a.held() and KEY not in json.dumps(a.status().held)
    assert a.sync(cause=AUTOMATIC_CAUSE) == {} and not Path(a.path, ".dsh-sessions").exists()
    assert a.sync(allow_secrets=[said]) == {said: EXPORTED}
    belongings.add_with(a.home, belongings.store_file(a.home, f"KEY={KEY}".encode(), ".env"), project="shop")
    assert "an attached file" in a.held() and len(a.files()) == 1


def test_attachments_that_are_missing_or_too_large_hold_a_conversation_back(a, monkeypatch):
    belongings.add_with(a.home, belongings.store_image(a.home, belongings.png(1)), project="shop")
    monkeypatch.setattr("dsh_steward.worker.operations.projects.packing.MAX_ATTACHMENT_BYTES", 10)
    assert "over the limit" in a.held()
    belongings.stored_image(a.home, belongings.png(1)).unlink()
    assert "is missing" in a.held() and a.files() == []


@pytest.mark.parametrize("call", ["mkdir", "rename"])
def test_an_export_that_cannot_be_written_is_reported_as_failed_and_tried_again(a, monkeypatch, call):
    session, real = a.home.add("shop"), getattr(os, call)

    def read_only(path, *more, **options):
        if str(path).startswith(a.path):
            raise OSError(30, "Read-only file system", str(path))
        return real(path, *more, **options)

    with monkeypatch.context() as patch:
        patch.setattr(os, call, read_only)
        result = a("sync_project", AUTOMATIC_CAUSE, directory=a.path)[session]
    assert result.outcome == "failed" and "Read-only" in result.reason and a.status().not_exported == 1
    assert a.sync(cause=AUTOMATIC_CAUSE) == {session: EXPORTED}


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 40))])
def test_whatever_two_clones_do_git_merges_it_and_both_end_with_all_that_was_said(pair, seed):
    chance, said = random.Random(seed), set()
    pair[0].home.add("shop", "Plans")
    for number in range(30):
        one, other = chance.sample(pair, 2)
        session = chance.choice(one.home.members(one.path) or [None])
        match chance.choice(["say", "say", "subagent", "rename", "open", "sync", "send", "send"]):
            case "send":
                one.send(other)
            case "say" if session:
                (
                    said.add(f"prompt {number}"),
                    one.say(chance.choice([session, *one.children(session)]), f"prompt {number}"),
                )
            case "subagent" if session:
                (
                    said.add(f"task {number}"),
                    one.add_subagent(session, f"task {number}"),
                    one.say(session, "done"),
                )
            case "rename" if session:
                one.home.append(session, homes.titled(f"Title {number}"))
            case "open" if session:
                one.home.append(session, [("session/end-seed", {})])
            case _:
                one.sync()
    for one, other in (pair, pair[::-1], pair, pair[::-1]):
        one.send(other)
    for one in pair:
        one.assert_settled()
        assert changes(one.path) == []
        assert said <= {prompt for each in one.home.assert_dsh_would_accept() for prompt in one.prompts(each)}
