import shutil

import pytest

from tests.support import damage, homes
from tests.support.processes import until


def kinds(findings):
    return {finding["kind"] for finding in findings}


def test_what_dsh_tolerates_is_not_damage(home, steward):
    session = home.add(version=0)
    home.add(id=session, attach=False), home.add_child(session), home.add(prompts=[])
    (home.sessions / "notes.jsonl").write_text("x")
    (home.folder(session) / "session.v4.jsonl.zstd.1.tmp").write_text("x")
    shutil.copytree(home.folder(session), home.sessions / "deep" / "er" / session)
    (home.folder(session).with_name("only-a-lock")).mkdir()
    assert steward.json("doctor") == []


@pytest.mark.parametrize("name", damage.MENDABLE)
def test_a_repair_keeps_every_event_and_the_original(home, steward, name):
    session, bystander = home.add(title="kept"), home.add("beta")
    events = home.events(session)
    damage.MENDABLE[name](home, session)
    before = home.snapshot()
    (finding,) = steward.json("doctor", status=1)
    assert finding["kind"] == name.split()[0] and all(
        finding[key] for key in ("file", "cause", "cost", "remedy")
    )
    steward("doctor", "--fix", "--dry-run")
    assert home.snapshot() == before

    steward("doctor", "--fix")
    assert steward.json("doctor") == [] and home.events(session) == events
    assert home.assert_dsh_would_accept() == {session, bystander}
    assert list((home.root / "steward/quarantine").iterdir())
    assert [record["session_id"] for record in steward.audit("--event", "session.repaired")] == [session]


def test_what_cannot_be_mended_is_named_and_goes_to_the_quarantine_unchanged(home, steward):
    healthy, newer = home.add(), home.add(version=5)
    spoilt = {home.add(): name for name in damage.BEYOND_MENDING}
    for session, name in spoilt.items():
        damage.BEYOND_MENDING[name](home, session)
    contents = {session: home.log(session).read_bytes() for session in spoilt}
    found = {finding["session_id"]: finding["kind"] for finding in steward.json("doctor", status=1)}
    assert found == {session: name.split()[0] for session, name in spoilt.items()} | {newer: "newer-version"}
    steward("doctor", "--fix")
    assert home.assert_dsh_would_accept() == {healthy, newer}
    assert {
        path.parent.name: path.read_bytes() for path in (home.root / "steward/quarantine").rglob("*.zstd")
    } == contents


def test_of_two_copies_the_longer_stays(home, steward):
    session = home.add("a-first")
    home.add("z-last", id=session, prompts=["one", "two"], attach=False)
    assert "stored twice" in steward.error("archive", session)
    steward("doctor", "--fix")
    assert home.header(session)["cwd"] == home.project("z-last")


def test_a_rebuilt_registry_keeps_what_was_archived(home, steward):
    session = home.add()
    steward("archive", session)
    home.registry_file.write_text("{ruined")
    steward("doctor", "--fix")
    assert home.archived() == {session}
    assert next((home.root / "steward/quarantine").rglob("workspace.json")).read_text() == "{ruined"


def test_stale_ids_and_missing_folders_are_notices(home, steward):
    kept, removed = home.add("gone"), home.add()
    steward("rename", removed, "gives it a cache record")
    shutil.rmtree(home.folder(removed))
    shutil.rmtree(home.project("gone"))
    assert kinds(steward.json("doctor")) == {"stale-id", "missing-project"}
    steward("doctor", "--fix")
    assert kinds(steward.json("doctor")) == {"missing-project"}
    assert not home.cache_file(removed).exists() and home.header(kept)["cwd"] == str(home.base / "gone")


def test_the_worker_audits_a_fatal_condition_once_and_carries_on(home, steward):
    victims = [home.add() for _ in range(3)]
    steward.serve("run")
    damage.BEYOND_MENDING["bad-event wrong type"](home, victims[0])
    damage.FATAL["cwd does not match the path"](home, victims[1])
    until(lambda: steward.audit("--event", "store.broken"))
    home.append(victims[2], homes.titled("later"))
    home.registry_file.write_text("")
    until(lambda: len(steward.audit("--event", "store.broken")) == 2)
    assert [record["session_id"] for record in steward.audit("--event", "store.broken")] == [victims[1], None]
    steward("status")
