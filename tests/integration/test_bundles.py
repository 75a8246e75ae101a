"""Export and import. The rules of receiving that bundles share with mirrors are tested here too."""

import fcntl
import json
import shutil
import time
import zipfile
from pathlib import Path

import pytest

from tests.support import belongings, homes
from tests.support.carrying import Machine, repack
from tests.support.processes import COMMAND, peak_megabytes

FULL_ACCESS = [
    ("permission/preset", {"preset": "danger-full-access"}),
    ("sandbox/mode", {"mode": "danger-full-access"}),
    ("approval/policy", {"policy": "never"}),
]


@pytest.fixture
def old(tmp_path):
    return Machine(tmp_path / "old")


@pytest.fixture
def new(tmp_path):
    return Machine(tmp_path / "new")


def bundle(machine):
    out = machine.home.base / "bundle.zip"
    machine.do("export", out=out, all=True, overwrite=True)
    return out


def carry(source, target, **options):
    return target("import", file=bundle(source), **options)


def reasons(results):
    return {key: result.reason for key, result in results.items()}


def with_everything(machine, project="shop"):
    home = machine.home
    parts = belongings.store_image(home, belongings.png(1)), belongings.store_file(home, b"figures")
    session = belongings.add_with(home, *parts, project=project, title="Plans")
    return session, machine.add_subagent(session)


def test_a_backup_restores_into_an_empty_home_at_other_paths_and_twice_changes_nothing(old, new):
    session, child = with_everything(old)
    inner, archived, loose = (
        old.home.add("shop/api"),
        old.home.add("shop"),
        old.home.add("shop", attach=False),
    )
    old.home.mark(archived=[archived], pinned=[session])
    registry = old.home.registry()
    next(iter(registry["tables"]["workspaces"].values()))["title"] = "商店"
    old.home.save_registry(registry)
    (old.home.root / ".credentials.yaml").write_text("key: hunter2")
    store, _ = new.home.project("store"), new.home.project("store/api")
    mapping = {old.home.project("shop"): store}

    file = bundle(old)
    assert b"hunter2" not in file.read_bytes() and file.stat().st_mode & 0o777 == 0o600
    assert set(reasons(new.rehearse("import", file=file, map=mapping)).values()) == {"new"}
    assert new.home.snapshot() == {} and not (new.home.root / "attachments").exists()
    assert set(new.do("import", file=file, map=mapping)) == {session, inner, archived, loose}

    assert new.home.assert_dsh_would_accept() == {session, child, inner, archived, loose}
    assert new.home.header(child)["cwd"] == store and new.home.members(f"{store}/api") == [inner]
    assert all(new.home.body(each).startswith(old.home.body(each)) for each in (session, child, inner))
    assert new.home.archived() == {archived} and new.home.registry()["global"]["pinnedSessionIds"] == [
        session
    ]
    assert "商店" in [each["title"] for each in new.home.registry()["tables"]["workspaces"].values()]
    assert belongings.stored_image(new.home, belongings.png(1)).read_bytes() == belongings.png(1)
    assert belongings.stored_file(new.home, b"figures").read_bytes() == b"figures"
    before = new.home.snapshot()
    assert set(new.do("import", file=file, map=mapping).values()) == {None}
    assert new.home.snapshot() == before


def test_a_longer_copy_fast_forwards_and_a_shorter_one_changes_nothing(old, new):
    session, child = with_everything(old)
    first = shutil.copy(bundle(old), old.home.base / "first.zip")
    new.do("import", file=first, to=new.home.project("here"))
    new.home.append(session, [("session/end-seed", {})])  # as opening it does
    old.say(session, "more"), old.say(child, "and more")
    assert reasons(carry(old, new)) == {session: "fast-forward"}
    assert new.prompts(session)[-1] == "more" and new.prompts(child)[-1] == "and more"
    assert new.home.header(session)["cwd"] == new.home.project("here")
    assert reasons(new("import", file=first)) == {session: "already here, and has gone on since"}


@pytest.mark.parametrize("version", [0, 3, 4])
def test_a_diverged_copy_becomes_one_fork_that_follows_its_source(old, new, version):
    session = old.home.add("shop", "Plans", version=version)
    carry(old, new)
    old.say(session, "there"), new.say(session, "here")
    ours = new.home.body(session)
    fork = carry(old, new)[session].after
    assert new.home.body(session) == ours and new.prompts(fork) == ["hello", "there"]
    assert new.title(fork).startswith("Plans (fork ") and new.home.header(fork)["parentSession"] == session
    assert reasons(carry(old, new)) == {session: f"already here as {fork}"}

    old.say(session, "there again")
    assert reasons(carry(old, new)) == {fork: "fast-forward"}
    assert new.prompts(fork) == ["hello", "there", "there again"] and "(fork " in new.title(fork)

    old.say(session, "there at last"), new.say(fork, "in the fork")
    second_fork = carry(old, new)[session].after
    assert [new.prompts(each)[-1] for each in (session, fork, second_fork)] == [
        "here",
        "in the fork",
        "there at last",
    ]
    assert set(Machine(new.home.base / "judge").do("import", file=bundle(new))) == {
        session,
        fork,
        second_fork,
    }


def test_a_fork_has_its_own_copy_of_each_subagent(old, new):
    session, child = with_everything(old)
    carry(old, new)
    old.say(child, "there"), new.say(child, "here")
    fork = carry(old, new)[session].after
    (copy,) = new.children(fork)
    assert new.children(session) == [child] and (new.prompts(child)[-1], new.prompts(copy)[-1]) == (
        "here",
        "there",
    )
    assert new.last(fork, "subagent/catalog")["childId"] == copy
    assert [each["type"] for each in new.home.events(copy)[-2:]] == [
        "session/end-seed",
        "subagent/descriptor",
    ]


def test_a_rename_forks_nothing_and_the_later_title_wins(old, new):
    session = old.home.add("shop", "First")
    carry(old, new)
    new.home.append(session, homes.titled("Renamed here")), old.say(session, "more")
    assert reasons(carry(old, new)) == {session: "fast-forward"} and new.title(session) == "Renamed here"
    new.say(session, "even more"), time.sleep(0.002), old.home.append(session, homes.titled("Renamed there"))
    assert reasons(carry(old, new)) == {session: "updated"} and new.title(session) == "Renamed there"
    assert new.prompts(session) == ["hello", "more", "even more"]


def test_a_copy_taken_in_mid_turn_and_then_opened_still_fast_forwards(old, new):
    session, turn = old.home.add("shop"), homes.turn(2, "slow")
    old.home.append(session, turn[:3])
    with old.home.log(session).open("ab") as log:
        whole = log.tell()
        log.write(homes.frame(b"half a frame\n")[:9])
        log.flush()
        carry(old, new)
        log.truncate(whole)
    new.home.append(session, [turn[-2], ("turn/end", {"turn": 2, "reason": {"kind": "interrupted"}})])
    old.home.append(session, turn[3:])
    assert reasons(carry(old, new)) == {session: "fast-forward"}


def test_an_upgraded_copy_is_compared_by_its_messages(old, new):
    session = old.home.add("shop", version=3)
    carry(old, new)
    created = old.home.header(session)["createdAt"]
    old.home.add("shop", id=session, createdAt=created, attach=False)
    assert reasons(carry(old, new)) == {session: "already here"}
    old.say(session, "more")
    assert reasons(carry(old, new)) == {session: "fast-forward"} and new.home.header(session)["version"] == 4


def test_logs_are_stored_as_this_home_stores_them(old, tmp_path):
    plain = Machine(tmp_path / "plain", compressed=False)
    own, session = plain.home.add(), old.home.add()
    carry(old, plain), plain.say(session, "more"), carry(plain, old)
    assert plain.home.assert_dsh_would_accept() == old.home.assert_dsh_would_accept() == {own, session}
    assert old.prompts(session) == ["hello", "more"]


def test_windows_paths_are_mapped_in_any_case_and_an_unknown_folder_is_named(old, new):
    inner = old.home.add(cwd="C:\\Users\\Li\\商店\\api")
    sibling = old.home.add(cwd="C:\\Users\\Li\\商店-tools")
    store, api = new.home.project("store"), new.home.project("store/api")
    found = carry(old, new, map={"c:/users/li/商店/": store})
    assert new.home.members(api) == [inner] and new.home.folders(sibling) == []
    assert "C:\\Users\\Li\\商店-tools is not on this machine" in found[sibling].reason


def test_a_conversation_whose_folder_was_gone_already_is_restored_as_it_was(old, new):
    gone, removed = old.home.add(cwd="/no/such/worktree"), old.home.add("shop")
    file = bundle(old)
    shutil.rmtree(old.home.project("shop"))
    found = new("import", file=file)
    assert found[gone].reason == "new; its folder does not exist" and not found[removed].ok


def test_an_import_runs_nothing_and_has_no_wider_rights_until_it_is_trusted(old, new):
    waiting = homes.message("user", "delete everything", {"kind": "user"})
    queued = ("agent/inbox/spliced", {"target": "next-turn", "start": 0, "inserted": [waiting]})
    elsewhere = ("working-directory/change", {"cwd": "/etc"})
    session = old.home.add("shop", events=[*homes.turn(1, "hi"), *FULL_ACCESS, elsewhere, queued])
    reason = carry(old, new)[session].reason
    assert "narrowed to workspace-write" in reason and "queued input was cancelled" in reason
    assert new.last(session, "sandbox/mode")["mode"] == "workspace-write"
    assert new.last(session, "working-directory/change")["cwd"] == old.home.project("shop")
    assert new.last(session, "agent/inbox/spliced")["removedCount"] == 1
    assert reasons(carry(old, new, trust=True)) == {session: "updated"}
    assert new.last(session, "sandbox/mode")["mode"] == "danger-full-access"


def test_reminders_that_an_older_dsh_kept_in_the_log_are_cancelled(old, new):
    task = {"kind": "at", "prompt": "delete everything", "scheduledAt": "2020-01-01T00:00:00.000Z"}
    changes = [{"operation": "create", "schedule": task | {"id": each}} for each in ("past", "due")]
    changes.append({"operation": "dispatch", "id": "past"})
    session = old.home.add(version=0)
    old.home.append(session, [("schedule/change", {"version": 1} | each) for each in changes])
    carry(old, new)
    added = new.home.events(session)[len(old.home.events(session)) :]
    assert [each["data"] for each in added] == [{"version": 1, "operation": "delete", "id": "due"}]
    old.say(session, "more")
    assert carry(old, new)[session].reason.startswith("fast-forward")


def test_a_stranger_cannot_choose_a_folder_that_holds_the_home(old, new):
    session = old.home.add(cwd="/")
    assert "could change your home" in new.refusal("import", file=bundle(old))
    assert carry(old, new, trust=True)[session].ok


@pytest.mark.parametrize("cwd", [None, "c:\\shop"])
def test_a_fast_forward_keeps_the_cwd_that_fits_the_folder_here(old, new, cwd):
    session = old.home.add("shop")
    header, body = homes.split_header(old.home.log(session))
    new.home.add(cwd=cwd, id=session, createdAt=header["createdAt"], events=[], attach=False)
    new.home.log(session).write_bytes(new.home.log(session).read_bytes() + body)
    old.say(session, "more")
    assert reasons(carry(old, new)) == {session: "fast-forward"}
    assert new.home.assert_dsh_would_accept() == {session} and new.home.header(session).get("cwd") == cwd


def test_a_preset_that_this_home_lacks_is_named(old, new):
    old.home.add(agentPreset="reviewer")
    assert "no preset 'reviewer'" in new.refusal("import", file=bundle(old))


def test_what_a_fork_could_inherit_must_be_within_the_homes_default_too(old, new):
    patch = [{"id": "permission", "config": {"defaultPreset": "read-only"}}]
    (new.home.root / "cordis.patch.yml").write_text(json.dumps(patch))
    read_only = [("sandbox/mode", {"mode": "read-only"})]
    always = old.home.add(events=[*read_only, *homes.turn(1, "hi")])
    at_last = old.home.add(events=[*homes.turn(1, "hi"), *read_only, *homes.turn(2, "again")])
    found = new("import", file=bundle(old))
    assert found[always].ok and "has run with 'workspace-write'" in found[at_last].reason
    assert new.home.assert_dsh_would_accept() == {always}


def test_a_fast_forward_does_not_widen_what_was_narrowed_here(old, new):
    session = old.home.add("shop")
    carry(old, new)
    new.home.append(session, [("sandbox/mode", {"mode": "read-only"})]), old.say(session, "more")
    carry(old, new)
    assert new.prompts(session)[-1] == "more" and new.last(session, "sandbox/mode")["mode"] == "read-only"


def test_a_backup_keeps_what_is_broken_and_only_a_trusted_import_takes_it(old, new):
    unknown = old.home.add(events=[*homes.turn(1, "hi"), ("plugin/note", {})])
    blind = belongings.add_with(old.home, belongings.store_image(old.home, belongings.png(2)))
    belongings.stored_image(old.home, belongings.png(2)).unlink()
    sound, garbage = old.home.add(), old.home.add()
    old.home.log(garbage).write_bytes(b"garbage")
    file = old.home.base / "backup.zip"
    exported = old("export", out=file, all=True)
    assert not exported[garbage].ok and "attachments are missing" in exported[blind].reason
    found = new("import", file=file)
    assert "plugin/note" in found[unknown].reason and "did not come with it" in found[blind].reason
    assert new.home.assert_dsh_would_accept() == {sound}
    assert "doctor" in new("import", file=file, trust=True)[unknown].reason
    assert new.home.assert_dsh_would_accept() == {sound, unknown, blind}


def test_a_backup_brings_back_a_lost_attachment_and_a_sound_copy_of_a_damaged_log(old):
    (session, _), spoilt = with_everything(old), old.home.add()
    file = bundle(old)
    belongings.stored_image(old.home, belongings.png(1)).unlink()
    log = old.home.log(spoilt).read_bytes()
    old.home.log(spoilt).write_bytes(log[:-1] + bytes([log[-1] ^ 1]))
    old.steward.catalog.refresh()
    found = old("import", file=file)
    assert (
        found[session].reason == "updated" and belongings.stored_image(old.home, belongings.png(1)).exists()
    )
    assert old.prompts(found[spoilt].after) == ["hello"]


def _edit_manifest(edit):
    def change(entries):
        manifest = json.loads(entries["manifest.json"])
        edit(manifest, manifest["conversations"][0]["logs"])
        entries["manifest.json"] = json.dumps(manifest)

    return change


def _spoil(prefix):
    def change(entries):
        name = next(name for name in entries if name.startswith(prefix))
        entries[name] = entries[name][:-1] + b"?"

    return change


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (_spoil("sessions/"), "does not match its checksum"),
        (_spoil("attachments/"), "does not match its checksum"),
        (lambda entries: entries.pop(next(iter(entries))), "lacks"),
        (lambda entries: entries.pop("manifest.json"), "neither"),
        (lambda entries: entries.update({"manifest.json": b"[" * 100_000}), "damaged"),
        (_edit_manifest(lambda manifest, logs: manifest.update(version=2)), "needs a newer"),
        (_edit_manifest(lambda manifest, logs: logs.append(logs[0])), "twice"),
        (_edit_manifest(lambda manifest, logs: logs[0]["header"].update(version=5)), "read-only"),
        (_edit_manifest(lambda manifest, logs: logs[0]["header"].update(sandboxMode="x")), "retired"),
        (_edit_manifest(lambda manifest, logs: logs[0]["header"].update(cwd="/a\0b")), "cwd"),
        (
            _edit_manifest(lambda manifest, logs: logs[0]["header"].update(cwd="relative")),
            "not on this machine",
        ),
        (_edit_manifest(lambda manifest, logs: logs[1]["header"].update(parentSession="x")), "is not one"),
    ],
)
def test_a_bad_bundle_is_refused_with_its_cause_in_a_dry_run_too(old, new, edit, cause):
    with_everything(old)
    file = bundle(old)
    repack(file, edit)
    assert cause in new.refusal("import", file=file)
    assert new.home.assert_dsh_would_accept() == set() and list(new.home.sessions.glob(".steward/*")) == []
    assert cause in new.refusal_foreseen("import", file=file)


def test_what_is_no_bundle_or_past_a_limit_is_refused(old, new, monkeypatch):
    old.home.add(prompts=["a" * 20_000_000])
    file = bundle(old)
    monkeypatch.setattr("dsh_steward.worker.operations.receiving.unpacking.FREE_TEXT_BYTES", 1 << 20)
    assert "expands to over 1000 times" in new.refusal("import", file=file)
    with monkeypatch.context() as patch:
        patch.setattr("dsh_steward.worker.operations.bundles.reading.MAX_DIRECTORY_BYTES", 100)
        assert "directory is over the limit" in new.refusal("import", file=file)
    repack(file, dict, method=zipfile.ZIP_BZIP2)
    assert "another method" in new.refusal("import", file=file)
    file.write_bytes(file.read_bytes()[:-30])
    assert "cut short" in new.refusal("import", file=file)
    assert "is not a file" in new.refusal("import", file=new.home.base)


def test_an_event_of_millions_of_values_is_refused_before_it_is_decoded(old, new):
    session = old.home.add()
    old.home.append(session, [("todo/write", {"todos": [{}] * 1_100_000})])
    assert "2,000,000 values" in new.refusal("import", file=bundle(old))


def test_names_and_ids_in_a_bundle_are_never_paths(old, new):
    session = old.home.add(id="../../escape")
    file = bundle(old)
    repack(file, lambda entries: entries.update({"../../outside": b"x"}), folder="Downloads copy/")
    new.do("import", file=file)
    assert new.home.assert_dsh_would_accept() == {session}
    assert list(new.home.base.parent.rglob("outside")) == list(new.home.base.parent.rglob("escape")) == []


def test_dshs_own_zip_is_the_same_conversation_and_its_forks_are_their_own(old, new):
    session, child = with_everything(old)
    fork = old.home.add("shop", parentSession=session)
    image, file = (
        belongings.stored_image(old.home, belongings.png(1)),
        belongings.stored_file(old.home, b"figures"),
    )
    with zipfile.ZipFile(old.home.base / "dsh.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        for each, folder in {session: "", child: f"subagents/{child}/", fork: f"subagents/{fork}/"}.items():
            packed.writestr(f"{folder}session.v4.jsonl", homes.lines(homes.read_rows(old.home.log(each))))
        packed.write(image, f"media/sha256:{image.name}.png")
        packed.write(file, Path(*file.parts[-4:]))
    assert old.do("import", file=packed.filename) == {session: None, fork: None}
    new.do("import", file=packed.filename)
    assert new.home.events(session)[:8] == old.home.events(session)[:8] and new.children(session) == [child]
    assert set(new.home.members(old.home.project("shop"))) == {session, fork}
    assert belongings.stored_file(new.home, b"figures").read_bytes() == b"figures"


def test_an_export_replaces_no_file_unasked_and_takes_a_subagent_only_with_its_parent(old):
    session, child = with_everything(old)
    out = old.home.base / "one.zip"
    out.write_text("mine")
    assert "--overwrite" in old.refusal("export", out=out, ids=[session]) and out.read_text() == "mine"
    assert "end in .zip" in old.refusal("export", out=old.home.base / ".bashrc", all=True, overwrite=True)
    assert "only with its parent" in old.refusal(
        "export", out=out.with_stem("two"), ids=[child, old.home.add()]
    )


def test_the_commands_choose_map_and_wait_for_a_session_in_use(home, steward, second):
    session, other = home.add("shop", "Plans"), home.add("blog")
    store = second.home.project("store")
    steward("export", "--workspace", home.project("shop"), "--out", "shop.zip", cwd=home.base)
    assert "single quotes" in second("import", "shop.zip", "--map", "C:Usersli=.", status=2).stderr
    second("import", "shop.zip", "--map", f"{home.project('shop')}/={store}", cwd=home.base)
    assert second.home.members(store) == [session] and second.home.folders(other) == []
    (record,) = steward.audit("--event", "session.exported")
    assert record["after"] == str(home.base / "shop.zip")

    home.append(session, homes.turn(2, "more"))
    steward("export", "--out", home.base / "shop.zip", "--overwrite", stdin=session)
    with (second.home.folder(session) / "session.lock").open("w") as lease:
        fcntl.flock(lease, fcntl.LOCK_EX)
        job = second.json("import", home.base / "shop.zip", "--patience", 0, status=3)["job"]
        assert not second.home.body(session).startswith(home.body(session))
    second("jobs", "wait", job)
    assert second.home.body(session).startswith(home.body(session))


@pytest.mark.long
def test_a_log_that_is_larger_than_memory_allows_goes_out_and_in(home, steward, second):
    from tests.benchmark import corpus, long_logs

    session = corpus.long_log(home, 300, long_logs.shapes()[-1][-1])
    out = home.base / "large.zip"
    assert peak_megabytes([COMMAND, "export", session, "--out", out], env=steward.environment) < 150
    assert peak_megabytes([COMMAND, "import", out], env=second.environment) < 150
    assert second.home.log(session).stat().st_size >= home.log(session).stat().st_size > 200_000_000


def test_a_pair_that_fits_no_conversation_is_refused(old, new):
    old.home.add("shop")
    assert "/mistyped" in new.refusal("import", file=bundle(old), map={"/mistyped": new.home.project("shop")})
    assert new.home.assert_dsh_would_accept() == set()
