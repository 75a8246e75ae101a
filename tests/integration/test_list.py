import json
import os
import shutil
import time

import pytest
from rich.cells import cell_len

from dsh_steward.worker.catalog import scan
from tests.support import damage, homes
from tests.support.processes import COMMAND, bytes_read, peak_megabytes


@pytest.mark.parametrize("compressed", [True, False])
def test_every_version_lists_with_its_title_kind_and_time(home, steward, compressed):
    home.compressed = compressed
    ids = {version: home.add(title=f"v{version}", days=version + 1, version=version) for version in range(5)}
    blank, child = home.add(prompts=[]), home.add_child(ids[4])
    fork = home.add(parentSession=ids[4])
    rows = steward.rows()
    assert [rows[each]["title"] for each in ids.values()] == ["v0", "v1", "v2", "v3", "v4"]
    assert [rows[each]["kind"] for each in (blank, child, fork)] == ["blank", "subagent", "conversation"]
    created = home.header(ids[3])["createdAt"]
    assert rows[ids[3]] == {
        "id": ids[3],
        "title": "v3",
        "cwd": home.project("alpha"),
        "workspace_id": home.registry()["global"]["workspaceIds"][0],
        "kind": "conversation",
        "state": "closed",
        "created_at": created,
        "last_active": created,
        "messages": 2,
        "bytes": home.log(ids[3]).stat().st_size,
    }


def test_damaged_and_newer_logs_are_listed_with_their_problem_and_stop_nothing(home, steward):
    healthy, newer = home.add(title="fine"), home.add(version=5)
    spoilt = {home.add(): spoil for spoil in [*damage.UNOPENABLE.values(), damage.one_frame]}
    for session, spoil in spoilt.items():
        spoil(home, session)
    os.mkfifo(home.folder(piped := home.add()) / "session.v9.jsonl.zstd")
    rows = steward.rows()
    assert {key for key, row in rows.items() if "problem" in row} == {*spoilt, newer, piped}
    assert rows[healthy]["title"] == "fine"
    assert "read-only" in rows[newer]["problem"] and "read-only" in steward.error("archive", newer)


def test_tables_line_up_and_no_title_reaches_the_terminal_as_a_control_sequence(home, steward):
    for title in ("中文标题很长", "plain", "half \ud83d pair", "\x1b[2Jwipe\nline\x9b"):
        home.add(title=title)
    shown = steward("list").stdout
    assert len({cell_len(line.partition("alpha")[0]) for line in shown.splitlines()[1:]}) == 1
    assert len(shown.splitlines()) == 5 and not {"\x1b", "\x9b"} & set(shown)


def test_an_unchanged_log_is_not_read_and_an_append_costs_its_new_bytes(home, steward):
    ids = [home.add(prompts=[os.urandom(500).hex() for _ in range(300)]) for _ in range(5)]
    assert bytes_read(steward, "list") > 5 * home.log(ids[0]).stat().st_size > 1_000_000
    assert bytes_read(steward, "list") == 0
    home.append(ids[0], homes.titled("later"))
    assert bytes_read(steward, "list") < 10_000
    assert steward.rows()[ids[0]]["title"] == "later"


def test_the_catalog_follows_a_rewrite_a_new_generation_a_removal_and_its_own_ruin(home, steward):
    home.compressed = False
    edited, upgraded, removed = (
        home.add(title="aaaa", prompts=["x" * 500] * 2),
        home.add(version=3),
        home.add(),
    )
    steward.rows()
    home.log(edited).write_bytes(home.log(edited).read_bytes().replace(b"aaaa", b"bbbb"))
    home.add(id=upgraded, title="upgraded", attach=False)
    shutil.rmtree(home.folder(removed))
    for _ in ("incremental", "rebuilt"):
        assert {key: row["title"] for key, row in steward.rows().items()} == {
            edited: "bbbb",
            upgraded: "upgraded",
        }
        for file in (home.root / "steward/cache").glob("catalog.db*"):
            file.write_bytes(b"ruined" * 1000)


def test_a_project_that_was_found_level_is_listed_again_only_when_it_or_the_catalog_has_changed(
    home, steward, monkeypatch
):
    monkeypatch.setattr(scan, "SETTLED_SECONDS", 0.05)  # more than a tick of this file system's clock
    catalog, first = steward.inside.catalog, home.add()
    catalog.refresh()
    listed, listdir = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda folder: (listed.append(folder), listdir(folder))[1])

    def arrivals():
        time.sleep(0.1)
        listed.clear()
        catalog.refresh(scan.Depth.ARRIVALS)
        return set(catalog.ids()), bool(listed)

    assert [arrivals(), arrivals()] == [({first}, True), ({first}, False)]
    second = home.add()
    assert [arrivals() for _ in range(3)][1:] == [({first, second}, True), ({first, second}, False)]
    catalog.database.run("DELETE FROM sessions WHERE id = ?", first)
    assert arrivals() == ({first, second}, True)


def test_an_endless_line_is_refused_in_bounded_memory(home, steward):
    session = home.add()
    with home.log(session).open("ab") as log:
        log.write(homes.frame(b"x" * (1 << 20)) * 2000)
    assert peak_megabytes([COMMAND, "list"], env=steward.environment) < 150
    assert "limit of 64 MiB" in steward.rows()[session]["problem"]


def test_an_unreadable_registry_is_reported_and_never_overwritten(home, steward):
    session = home.add()
    home.registry_file.write_text('{"unit": ')
    done = steward("list", "--json")
    assert [row["id"] for row in json.loads(done.stdout)] == [session] and "not valid JSON" in done.stderr
    for words in (["archive", session], ["sweep"], ["move", session, "--to", home.project("beta")]):
        assert "not valid JSON" in steward.error(*words)
    assert home.registry_file.read_text() == '{"unit": '
