"""The one set of filters: in `list`, and choosing the sessions of a change."""

import json
import os

import msgspec
import pytest

from dsh_steward.worker.core.errors import UsageError
from dsh_steward.worker.queries.filters import Filters, size_bytes
from tests.support import homes
from tests.support.processes import COMMAND

WITH_NO_INPUT = ("sh", "-c", 'exec "$0" "$@" </dev/null', COMMAND)  # as under cron


def test_list_filters_sorts_and_limits(home, steward):
    plan = home.add(title="Spring PLAN", days=90)
    large = home.add(title="a large one", days=70, prompts=[os.urandom(20_000).hex()])
    hidden, loose = home.add("beta", days=80), home.add("gamma", title="Zoo", attach=False)
    child, damaged = home.add_child(plan, days=3), home.add(days=2)
    with home.log(damaged).open("ab") as log:
        log.write(homes.frame(b"not an event\n"))
    home.mark(archived=[hidden], pinned=[plan])

    def listed(*words, **options):
        return steward("list", "--ids", *words, **options).stdout.split()

    assert listed("--state", "active") == [loose, damaged, child, large, plan]
    assert listed("--state", "archived") == listed("--all", "--workspace", "beta") == [hidden]
    assert listed("--query", "plan") == listed("--pinned", "-w", ".", cwd=home.project("alpha")) == [plan]
    assert listed("--workspace", "ungrouped", "--kind", "conversation") == [loose]
    assert listed("--idle", "60d", "--no-pinned") == listed("--larger", "10KB") == [large]
    assert listed("--damaged") == [damaged] and "doctor" in steward("search", "hello").stderr
    assert listed("--sort", "bytes", "--limit", 1) == [large]
    assert listed("--sort", "title", "--reverse", "-n", 3) == [loose, plan, large]
    assert "no workspace" in steward("list", "--workspace", "nowhere", status=1).stderr


def test_damaged_follows_the_doctors_verdict(home, steward):
    sound, refused = home.add(), home.add()
    home.append(refused, [("some-plugin/event", {})])
    steward("doctor", status=1)
    assert steward("list", "--damaged", "--ids").stdout.split() == [refused]
    assert steward("list", "--no-damaged", "--ids").stdout.split() == [sound]


def test_a_change_by_filters_shows_what_it_takes_and_asks(home, steward):
    old, older, new = home.add(title="old", days=70), home.add(title="older", days=90), home.add(title="new")
    home.add_child(old, title="a child", days=70)
    home.mark(pinned=[older])

    asked = steward("archive", "--idle", "60d", stdin="n\n", status=1).stderr
    assert "Archive 2 sessions?" in asked and "older" in asked and "pinned" in asked
    assert "a child" not in asked and home.archived() == set()

    steward("archive", "--idle", "60d", "--no-pinned", stdin="y\n")
    assert home.archived() == {old}

    def would_take(*words, **options):
        results = steward.json(*words, "--dry-run", **options)["results"]
        return {result["id"] for result in results} & {old, older, new}

    assert would_take("restore", "--workspace", "alpha") == {old}
    assert would_take("move", "--query", "old", "--to", home.project("beta")) == {older}
    assert would_take("archive", "-", "--idle", "1h", stdin=f"{new} {old}") == {new}

    done = steward("delete", "--idle", "60d", "--yes", prefix=WITH_NO_INPUT)
    assert "Left out, 1: it is not archived" in done.stderr and set(steward.rows()) == {older, new}


def test_an_empty_selection_or_an_empty_pipe_is_success_with_nothing_done(home, steward):
    home.add()
    before = home.snapshot()
    for words in (
        ["archive"],
        ["delete", "-"],
        ["restore", "--idle", "9d"],
        ["archive", "-", "--idle", "1s"],
    ):
        assert json.loads(steward(*words, "--json").stdout) == {"job": None, "results": []}
    assert home.snapshot() == before


def test_piped_ids_or_an_empty_filter_never_widen_a_change_to_the_whole_home(home, steward):
    session, _ = home.add(), home.add()
    for option, piped in (("--yes", session), ("--yes", ""), ("--dry-run", session)):
        assert 'add "-"' in steward("archive", "--idle", "1s", option, stdin=piped, status=2).stderr
    assert "empty text" in steward("archive", "--query", "", "--yes", status=2).stderr
    assert home.archived() == set()


def test_naming_nothing_is_an_error_and_a_slip_in_a_name_is_explained(home, steward):
    ids = {home.add(), home.add()}
    assert "--all" in steward("export", "--out", home.base / "x.zip", prefix=WITH_NO_INPUT, status=2).stderr
    assert "neither a directory" in steward("move", *ids, "--to", "alphaa", status=1).stderr
    assert {each["id"] for each in steward.json("archive", ",".join(ids), "--dry-run")["results"]} == ids


@pytest.mark.parametrize(
    ("text", "size"), [("10MB", 10**7), ("10 mb", 10**7), ("1.5G", 15 * 10**8), ("2KiB", 2048), ("0", 0)]
)
def test_sizes_as_people_write_them(text, size):
    assert size_bytes(text) == size


@pytest.mark.parametrize("given", [{"idle": "60"}, {"idle": ""}, {"larger": "1,5MB"}, {"workspace": " "}])
def test_a_filter_that_cannot_be_read_is_refused(given):
    with pytest.raises(UsageError):
        msgspec.convert(given, Filters)
