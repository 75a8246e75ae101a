import json
import shutil

import pytest

from dsh_steward.worker.catalog.verdicts import Verdicts
from dsh_steward.worker.core import parallel
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.operations.doctor import checkup as checkup_module
from dsh_steward.worker.operations.doctor.checkup import Checkup
from dsh_steward.worker.operations.doctor.survey import Survey
from tests.support import belongings, damage, homes, older
from tests.support.processes import until

DESCRIPTOR_OF_0_1_1 = ("subagent/descriptor", {"version": 2, "mode": "one-shot", "provider": "spawn"})


def kinds(findings):
    return {finding["kind"] for finding in findings}


def damaged(findings):
    return {each["session_id"]: each["kind"] for each in findings if each["severity"] != "notice"}


def said(home, session):
    messages = (row["data"].get("message", row["data"]) for row in home.events(session) if "surfaceOp" in row)
    return [block["text"] for each in messages if each["role"] != "system" for block in each["content"]]


def quarantined(home):
    return {
        path.parent.name: path.read_bytes() for path in (home.root / "steward/quarantine").rglob("*.zstd")
    }


def lose_reply_id(events):
    del next(row for row in events if row["type"] == "assistant/message")["data"]["message"]["id"]


def test_what_dsh_tolerates_is_not_damage(home, steward):
    session = home.add(version=0)
    home.add(id=session, attach=False), home.add_child(session), home.add(prompts=[])
    (home.sessions / "notes.jsonl").write_text("x")
    (home.folder(session) / "session.v4.jsonl.zstd.1.tmp").write_text("x")
    shutil.copytree(home.folder(session), home.sessions / "deep" / "er" / session)
    (home.folder(session).with_name("only-a-lock")).mkdir()
    assert steward.json("doctor") == []


def test_a_repair_of_the_file_keeps_every_event_and_the_original(home, steward):
    spoilt = {home.add(f"project {number}"): name for number, name in enumerate(damage.MENDABLE)}
    events = {session: home.events(session) for session in spoilt}
    for session, name in spoilt.items():
        damage.MENDABLE[name](home, session)
    before, findings = home.snapshot(), steward.json("doctor", status=1)
    assert {each["session_id"]: each["kind"] for each in findings} == {
        session: name.split()[0] for session, name in spoilt.items()
    }
    assert all(each[key] for each in findings for key in ("file", "cause", "cost", "remedy", "fixable"))
    steward("doctor", "--fix", "--dry-run")
    assert home.snapshot() == before

    steward("doctor", "--fix")
    assert steward.json("doctor") == [] and home.assert_dsh_would_accept() == set(spoilt)
    assert {session: home.events(session) for session in spoilt} == events
    assert {record["session_id"] for record in steward.audit("--event", "session.repaired")} == set(spoilt)


@pytest.mark.parametrize("spoil", damage.FATAL.values(), ids=damage.FATAL)
def test_each_condition_that_stops_dsh_is_fatal(home, steward, spoil):
    """tests/acceptance mends each of them, and asks dsh."""
    home.add()
    spoil(home, home.add("beta"))
    assert Survey(steward.inside).findings[0].severity == "fatal"


def test_all_conditions_that_stop_dsh_are_mended_at_once(home, steward):
    spoilt = {home.add(f"project {number}"): spoil for number, spoil in enumerate(damage.FATAL.values())}
    for session, spoil in list(spoilt.items())[:-1]:  # the last would leave nothing of the registry
        spoil(home, session)
    steward("doctor", "--fix")
    assert steward.json("doctor") == [] and home.assert_dsh_would_accept() == set(spoilt)


def test_a_spoilt_log_comes_back_with_its_words_title_and_marks_and_can_be_undone(home, steward):
    spoilt = {home.add(title="kept", prompts=["第一", "two \ud83d"]): name for name in damage.IN_THE_LOG}
    home.mark(pinned=spoilt)
    for session, name in spoilt.items():
        damage.IN_THE_LOG[name](home, session)
    originals, registry = {session: home.log(session).read_bytes() for session in spoilt}, home.registry()
    expected = {session: name.split()[0] for session, name in spoilt.items()}
    assert damaged(steward.json("doctor", status=1)) == expected

    rehearsed = steward.json("doctor", "--fix", "--dry-run")["results"]
    fixed = steward.json("doctor", "--fix")
    assert sorted(rehearsed, key=str) == sorted(fixed["results"], key=str)
    assert steward.json("doctor") == [] and quarantined(home) == originals and home.registry() == registry
    for session in spoilt:
        assert said(home, session) == ["第一", "A reply.", "two \ud83d", "A reply."]
        assert json.loads(home.cache_file(session).read_text())["record"]["rows"]["title"]["val"] == "kept"

    steward("undo", fixed["job"])
    assert {session: home.log(session).read_bytes() for session in spoilt} == originals


def test_only_what_holds_nothing_readable_goes_to_the_quarantine(home, steward):
    newer, upgraded = home.add(version=5), home.add(version=3)
    (home.folder(upgraded) / homes.log_name(4)).write_bytes(b"the newer generation is ruined")
    spoilt = {home.add(): spoil for spoil in damage.NOTHING_READABLE.values()}
    for session, spoil in spoilt.items():
        spoil(home, session)
    home.mark(archived=spoilt)
    before = home.snapshot()
    job = steward.json("doctor", "--fix")["job"]
    assert home.assert_dsh_would_accept() == {newer, upgraded} and said(home, upgraded) == [
        "hello",
        "A reply.",
    ]
    assert kinds(steward.json("doctor", status=1)) == {"newer-version"}
    steward("undo", job)
    assert home.snapshot().items() >= before.items()


def test_what_a_bad_frame_took_from_an_upgraded_log_comes_back_from_the_older_one(home, steward):
    session = home.add(prompts=["one", "two", "since the upgrade"])
    rows = homes.read_rows(home.log(session))
    rows[14:14] = homes.rows(homes.titled("kept"), 13, 1)
    rows[1:] = [row | {"seq": seq} for seq, row in enumerate(rows[1:])]
    before = older.downgraded(rows[:15], 0)
    frames = [
        homes.frame(homes.lines(each)) for each in (before[:1], before[1:], rows[:1], rows[1:15], rows[15:])
    ]
    home.log(session).write_bytes(frames[2] + frames[3][:12] + bytes(30) + frames[3][42:] + frames[4])
    (home.folder(session) / homes.log_name(0)).write_bytes(b"".join(frames[:2]))
    (result,) = steward.json("doctor", "--fix")["results"]
    assert said(home, session) == ["one", "A reply.", "two", "A reply.", "since the upgrade", "A reply."]
    assert "took from the older log" in result["reason"] and steward.rows()[session]["title"] == "kept"


def test_a_log_with_no_header_gets_one_only_if_its_place_says_enough(home, steward):
    found, lost = home.add("a-b/项目", attach=False), home.add("gone", attach=False)
    for session in (found, lost):
        damage.IN_THE_LOG["no-header events alone"](home, session)
    shutil.rmtree(home.project("gone"))
    content = home.log(lost).read_bytes()
    assert "project cannot be told" in steward.error("doctor", "--fix")
    assert home.header(found)["cwd"] == home.project("a-b/项目") and home.log(lost).read_bytes() == content


def test_a_repair_can_be_limited_to_some_sessions_and_list_shows_the_verdict(home, steward):
    chosen, other = home.add(), home.add()
    for session in (chosen, other):
        damage.edit_rows(home, session, lose_reply_id)
    (finding,) = steward.json("doctor", chosen[:14], status=1)
    assert finding["cause"] == "event 4 (assistant/message): data.message.id is missing"
    assert steward.rows()[chosen]["problem"] == finding["cause"]
    assert "no sessions" in steward.error("doctor", "--fix", chosen, "nobody")
    assert damaged(steward.json("doctor", status=1)) == {other: "bad-event"}
    assert [session for session, row in steward.rows().items() if row.get("problem")] == [other]


def test_a_second_run_reads_only_what_has_changed(home, steward):
    unchanged, changed = home.add(), home.add()
    steward("doctor")
    verdicts = Verdicts(Home(home.root))
    stamps, forged = verdicts.stamps(), str(home.log(unchanged))
    damage.edit_rows(home, changed, lose_reply_id)
    assert damaged(steward.json("doctor", status=1)) == {changed: "bad-event"}
    (refusal,) = verdicts.recall(
        {file: stamp for file, stamp in verdicts.stamps().items() if file != forged}
    ).values()
    verdicts.save([(forged, stamps[forged], refusal)])
    assert len([each for each in steward.json("doctor", status=1) if each["kind"] == "bad-event"]) == 2
    assert damaged(steward.json("doctor", "--reread", status=1)) == {changed: "bad-event"}


def test_many_logs_are_read_by_several_processes_with_the_same_result(home, steward, monkeypatch):
    sessions = [home.add() for _ in range(5)]
    damage.edit_rows(home, sessions[3], lose_reply_id)
    monkeypatch.setattr(parallel, "MANY_FILES", 2)
    assert [(each.session_id, each.kind) for each in Survey(steward.inside).findings] == [
        (sessions[3], "bad-event")
    ]


def test_the_worker_reaches_verdicts_on_logs_that_have_come_to_rest(home, steward, monkeypatch):
    _, spoilt = home.add(), home.add()
    damage.edit_rows(home, spoilt, lose_reply_id)
    steward("list")
    checkup, verdicts = Checkup(steward.inside), Verdicts(Home(home.root))
    assert not checkup.advance() and verdicts.stamps() == {}
    monkeypatch.setattr(checkup_module, "PAGE_ROWS", 1)
    while checkup.advance(quiet_ms=0):
        pass
    assert len(verdicts.stamps()) == 2 and "id is missing" in steward.rows()[spoilt]["problem"]


def test_a_parent_and_its_subagent_are_mended_from_each_other(home, steward):
    label = "a secret label \ud83d"
    descriptor = (
        "subagent/descriptor",
        {"version": 3, "mode": "continuable", "provider": "spawn", "label": label},
    )
    for name, listed_label in (("disputed", "another"), ("headless", label)):
        place = {"parentSession": f"{name}-parent", "origin": "subagent", "delegationDepth": 1}
        home.add(id=name, version=3, createdAt=7, **place)
        damage.edit_rows(home, name, lambda events: events[-1].update(data=descriptor[1]))
        listed = {
            "version": 0,
            "childId": name,
            "childCreatedAt": 7,
            "mode": "continuable",
            "label": listed_label,
        }
        home.add(id=f"{name}-parent", version=3, events=[("subagent/catalog", listed)])
    header = home.header("headless")
    home.log("headless").write_bytes(homes.frame(homes.lines(home.events("headless")[:-1])))
    assert damaged(steward.json("doctor", status=1)) == {
        "disputed-parent": "bad-event",
        "headless": "no-header",
    }
    assert not any(
        b"secret" in file.read_bytes() for file in (home.root / "steward/cache").glob("verdicts.db*")
    )
    steward("doctor", "--fix")
    assert steward.json("doctor") == [] and home.header("headless") == header
    assert {home.events(each)[-1]["data"]["label"] for each in ("disputed-parent", "headless")} == {label}


def test_undo_loses_nothing_that_was_said_since_and_never_stops_dsh(home, steward):
    continued, misplaced = home.add(), home.add()
    damage.edit_rows(home, continued, lose_reply_id)
    damage.FATAL["cwd does not match the path"](home, misplaced)
    job = steward.json("doctor", "--fix")["job"]
    home.append(continued, homes.turn(2, "said since"))
    before = home.snapshot()
    errors = {each["id"]: each["error"] for each in steward.json("undo", job, status=1)["results"]}
    assert "continued since" in errors[continued] and "listing" in errors[misplaced]
    assert home.snapshot() == before


def test_a_home_of_dsh_0_1_1_keeps_logs_that_it_can_read_until_it_is_upgraded(home, steward):
    parent = home.add(version=0)
    place = {"parentSession": parent, "origin": "subagent", "delegationDepth": 1}
    child = home.add(version=0, events=[DESCRIPTOR_OF_0_1_1, *homes.turn(1, "task", version=0)], **place)
    assert "0.2.1 will refuse: 1." in steward("doctor").stdout
    damage.edit_rows(home, child, lose_reply_id)
    steward("doctor", "--fix")
    assert kinds(steward.json("doctor")) == {"upgrade"} and home.events(child)[0]["data"]["version"] == 2
    assert damaged(steward.json("doctor", "--upgrade", status=1)) == {child: "bad-event"}

    (home.root / "profiles/web").mkdir(parents=True)  # as dsh 0.2.1 does at its first start
    steward("doctor", "--fix")
    assert steward.json("doctor") == [] and home.events(child)[0]["data"]["version"] == 3
    assert home.log(child).name == homes.log_name(0)


def test_only_a_preset_that_no_file_declares_is_missing(home, steward):
    home.add(agentPreset="reviewer")
    gone = home.add(agentPreset="removed")
    plugin = home.root / "profiles/web/node_modules/@someone/presets"
    plugin.mkdir(parents=True)
    entry = {"name": "@deepseek-ai/dsh-agent-preset", "config": {"id": "reviewer"}}
    (plugin / "cordis.patch.yml").write_text(json.dumps([{"insert": [entry]}]))
    assert damaged(steward.json("doctor", status=1)) == {gone: "missing-preset"}


def test_an_older_log_goes_on_with_a_note_in_place_of_its_lost_image(home, steward):
    image = belongings.png(1)
    session = belongings.add_with(home, belongings.store_image(home, image), version=3)
    assert steward.json("doctor") == []
    belongings.stored_image(home, image).unlink()
    assert damaged(steward.json("doctor", status=1)) == {session: "missing-attachment"}
    steward("doctor", "--fix")
    assert said(home, session)[:2] == ["see this", "[An image stood here. Its file is lost.]"]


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


def test_a_registry_that_was_cut_short_gets_its_members_back_from_the_headers(home, steward):
    first, second = home.add(), home.add("beta")
    home.mark(pinned=[first], archived=[second])
    text = home.registry_file.read_text()
    home.registry_file.write_text(text[: text.rindex('"path"')])
    steward("doctor", "--fix")
    assert home.archived() == {second} and home.registry()["global"]["pinnedSessionIds"] == [first]
    assert [home.members(home.project(name)) for name in ("alpha", "beta")] == [[first], [second]]


def test_the_marks_of_a_session_out_of_sight_stay_until_its_id_is_named(home, steward):
    kept, unseen = home.add("gone"), home.add()
    steward("rename", unseen, "gives it a cache record")
    home.mark(pinned=[unseen])
    shutil.rmtree(home.folder(unseen))
    shutil.rmtree(home.project("gone"))
    before = home.snapshot()
    assert kinds(steward.json("doctor")) == {"stale-id", "missing-project"}
    steward("doctor", "--fix")
    assert home.snapshot() == before
    steward("doctor", "--fix", unseen)
    assert kinds(steward.json("doctor")) == {"missing-project"}
    assert not home.cache_file(unseen).exists() and home.header(kept)["cwd"] == str(home.base / "gone")


def test_the_sidebar_gets_its_groups_and_titles_back_and_its_cache_shrinks(home, steward):
    member, stray, bloated = home.add(title="一"), home.add(attach=False), home.add(title="two")
    home.add("no workspace", attach=False)
    steward("rename", bloated, "two")
    record = json.loads(home.cache_file(bloated).read_text())
    record["record"]["rows"]["turnOutline"] = {"ver": 2, "seq": 1, "val": "x" * (33 << 20)}
    home.cache_file(bloated).write_text(json.dumps(record))
    assert kinds(steward.json("doctor")) == {"ungrouped", "lost-title", "oversized-cache"}
    job = steward.json("doctor", "--fix")["job"]
    assert steward.json("doctor") == [] and stray in home.members(home.project("alpha"))
    records = [json.loads(home.cache_file(each).read_text())["record"] for each in (member, bloated)]
    assert [each["rows"]["title"]["val"] for each in records] == ["一", "two"]
    assert home.cache_file(bloated).stat().st_size < 1000
    steward("undo", job)
    assert stray not in home.members(home.project("alpha"))


@pytest.mark.parametrize("is_judged", [False, True])
def test_nothing_is_appended_to_a_log_that_dsh_would_not_go_on_with(home, steward, is_judged):
    source, refused = home.add(), home.add()
    damage.edit_rows(home, refused, lose_reply_id)
    compacting = home.add(
        events=[*homes.turn(1, "hi"), ("compaction/start", {"compactionId": "c", "turn": None})]
    )
    if is_judged:
        steward("doctor", status=1)
    before = home.snapshot()
    assert "id is missing" in steward.error("relocate", source, "--seq", 3, "--into", refused)
    assert "inside a compaction" in steward.error("relocate", source, "--seq", 3, "--into", compacting)
    assert home.snapshot() == before


def test_the_worker_audits_a_fatal_condition_once_and_carries_on(home, steward):
    victims = [home.add() for _ in range(3)]
    steward.serve("run")
    damage.IN_THE_LOG["bad-event wrong type"](home, victims[0])
    damage.FATAL["cwd does not match the path"](home, victims[1])
    until(lambda: steward.audit("--event", "store.broken"))
    home.append(victims[2], homes.titled("later"))
    home.registry_file.write_text("")
    until(lambda: len(steward.audit("--event", "store.broken")) == 2)
    assert [record["session_id"] for record in steward.audit("--event", "store.broken")] == [victims[1], None]
    steward("status")
