"""What a repair makes of each kind of damage. tests/acceptance asks the real dsh about the results."""

import json

import pytest

from dsh_steward.worker.dsh import compose, header, writing
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.paths import LogName
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.dsh.repair.mend import mend
from dsh_steward.worker.dsh.repair.needs import Needs
from dsh_steward.worker.dsh.summary import Summary
from dsh_steward.worker.dsh.validation.check import check_bytes, check_log
from tests.support import homes, older, rarities

WORDS = ["one", "A reply.", "two", "A reply."]


def conversation(version=4):
    events = [*homes.turn(1, "one", version=version), *homes.turn(2, "two", version=version)]
    return [header.new_fields(version, "s", 1, "/p"), *homes.rows(events, 0, 5)]


def framed(rows):
    return [homes.frame(homes.lines([row])) for row in rows]


@pytest.fixture
def mended(tmp_path):
    """Takes a log's rows, and its frames if they differ. Gives the new events, and what was changed."""

    def run(rows, frames=None, is_damaged=True):
        path = tmp_path / homes.log_name(rows[0]["version"])
        path.write_bytes(b"".join(frames or framed(rows)))
        verdict = check_log(path)
        assert bool(verdict.problem or verdict.ignored or verdict.is_torn) == is_damaged
        with Log(path) as log:
            result = mend(log, rows[0], True, Needs())
        path.write_bytes(b"".join(result.pieces))
        return homes.read_rows(path)[1:], result.changes

    return run


def said(events):
    spoken = (row["data"].get("message", row["data"]) for row in events if row["type"].endswith("/message"))
    return [each["content"][0]["text"] for each in spoken if each["role"] in ("user", "assistant")]


@pytest.mark.parametrize("version", range(5))
def test_a_sound_log_of_every_kind_of_event_is_left_as_it_is(mended, version):
    rows = older.downgraded(rarities.log(), version)
    assert mended(rows, is_damaged=False) == (rows[1:], "")


def test_the_forms_from_before_the_first_release_are_accepted_and_kept(mended):
    prompt, step = (
        {"content": [{"type": "text", "text": "yes"}], "source": {"kind": "user"}},
        {"turn": 1, "step": 1},
    )
    events = [
        ("turn/start", {"turn": 1, "trigger": {"kind": "message"}}),
        ("step/start", step),
        *[("user/message", prompt)] * 2,
        (
            "assistant/message",
            step | {"content": prompt["content"], "provenance": {"provider": "p", "model": "m"}},
        ),
        ("step/end", step),
        ("turn/end", {"turn": 1, "reason": {"kind": "error", "step": 1, "message": "down"}}),
    ]
    kept, _ = mended([conversation(0)[0], *homes.rows(events, 0, 5)], is_damaged=False)
    assert json.dumps(kept).count('"yes"') == 3


def test_a_plugins_event_is_kept_and_nothing_else_changes(mended):
    rows = conversation()
    rows.append({"type": "plugin/tick", "seq": len(rows) - 1, "time": 5, "data": {"n": 1}})
    assert mended(rows) == ([*rows[1:-1], rows[-1] | {"ignorable": True}], "made ignorable plugin/tick")


@pytest.mark.parametrize("disorder", [(4, 11), (3, 4), (0, 12)], ids=str)
def test_rows_that_changed_places_go_back(mended, disorder):
    first, *events = conversation()
    swapped, (one, other) = list(events), disorder
    swapped[one], swapped[other] = events[other], events[one]
    assert mended([first, *swapped])[0] == events


@pytest.mark.parametrize("delay", [0, 1, 3])
def test_the_closers_of_a_second_writer_are_left_out(mended, delay):
    first, *events = conversation()
    closers = [
        ("step/end", {"turn": 1, "step": 1}),
        ("turn/end", {"turn": 1, "reason": {"kind": "interrupted"}}),
    ]
    at = 4 + delay
    assert mended([first, *events[:at], *homes.rows(closers, 4, 9), *events[at:]])[0] == events


def test_two_writers_that_each_added_a_turn_both_keep_it(mended):
    rows = [*conversation(), *homes.rows(homes.turn(2, "elsewhere"), 7, 9)]
    assert said(mended(rows)[0]) == [*WORDS, "elsewhere", "A reply."]


@pytest.mark.parametrize("at", [0, 6, 7, -1], ids=["magic", "block header", "block size", "checksum"])
def test_all_that_follows_a_bad_frame_is_kept(mended, at):
    rows = conversation()
    frames = list(map(bytearray, framed(rows)))
    frames[6][at] ^= 0x46
    assert said(mended(rows, frames)[0]) == WORDS


def queued(rows, lost):
    """The first prompt comes through the queue, as dsh's do, and the row of this type and place is lost."""
    splice = {"target": "next-turn", "start": 0, "inserted": []}
    events = [(row["type"], row["data"]) for row in rows[1:]]
    events[:1] = [
        ("agent/inbox/spliced", splice | {"inserted": [rows[4]["data"]]}),
        events[0],
        ("agent/inbox/spliced", splice | {"removedCount": 1}),
    ]
    return [rows[0], *(row for row in homes.rows(events, 0, 5) if row["seq"] != lost)]


def test_a_lost_prompt_comes_back_from_the_queue(mended):
    assert said(mended(queued(conversation(), lost=5))[0]) == WORDS


def test_a_prompt_that_was_answered_does_not_stay_in_the_queue(mended):
    events, _ = mended(queued(conversation(), lost=2))
    assert sum(row["data"].get("removedCount", 0) for row in events) == 1


def test_a_lost_reply_of_version_0_comes_back_from_its_chunks(mended):
    rows = conversation()
    chunks = (
        {"type": "text-delta", "index": 0, "text": "A reply."},
        {"type": "finish", "reason": {"kind": "stop"}},
    )
    rows[5]["data"]["stream"] = [{"type": "chunk", "time": 5, "chunk": chunk} for chunk in chunks]
    rows = older.downgraded(rows, 0)
    rows.remove(next(row for row in rows if row["type"] == "assistant/message"))
    assert said(mended(rows)[0]) == WORDS


@pytest.mark.parametrize("version", [0, 3, 4])
def test_a_message_before_the_first_step_gets_one(mended, version):
    """As the first release of this tool wrote into a version 0 home."""
    note = ("user/message", compose.context_message(version, "carried").data)
    events = [("turn/start", {"turn": 1}), note, ("turn/end", {"turn": 1, "reason": {"kind": "completed"}})]
    rows = [conversation(version)[0], *homes.rows([*events, *homes.turn(2, "two", version=version)], 0, 5)]
    assert said(mended(rows)[0]) == ["carried", "two", "A reply."]


@pytest.mark.parametrize("version", compose.WRITABLE_VERSIONS)
@pytest.mark.parametrize("summary", [Summary(), Summary(next_seq=2, turn=1)], ids=["blank", "an empty turn"])
def test_what_we_write_passes_the_checks(version, summary):
    earlier = compose.delivering(version, Summary(), None) if summary.turn else []
    drafts = [*earlier, *compose.delivering(version, summary, compose.context_message(version, "carried"))]
    content = [writing.header_bytes(conversation(version)[0], True), writing.event_bytes(drafts, 0, True)]
    assert check_bytes(content, LogName(version, True)).problem_for(is_upgraded=True) is None


def test_a_block_that_no_request_can_carry_becomes_text_or_goes(mended):
    rows = conversation()
    rows[4]["data"]["content"] = [{"type": "txet", "text": "one"}, 0, {"type": "plugin:chart"}]
    kept = mended(rows)[0][3]["data"]["content"]
    assert kept == [{"type": "text", "text": "one"}, {"type": "plugin:chart"}]


def test_an_illegible_sandbox_mode_becomes_the_strictest(mended):
    rows = [*conversation(), *homes.rows([("sandbox/mode", {"mode": "read-onl"})], 13, 5)]
    assert mended(rows)[0][-1]["data"] == {"mode": "read-only"}


def test_a_session_whose_sandbox_mode_is_lost_keeps_that_of_its_preset(mended):
    chosen = [
        ("permission/preset", {"preset": "read-only"}),
        ("sandbox/mode", {}),
        ("approval/policy", {"policy": "ask"}),
    ]
    events, _ = mended([*conversation(), *homes.rows(chosen, 13, 5)[::2]])
    assert (events[-1]["type"], events[-1]["data"]) == ("sandbox/mode", {"mode": "read-only"})


def test_a_log_that_no_small_change_mends_is_rebuilt_from_what_was_said(mended):
    rows = conversation()
    endless = b'{"type":"plugin/tick","seq":13,"time":5,"data":1e999}\n'  # which JSON cannot write again
    events, changes = mended(rows, [*framed(rows), homes.frame(endless)])
    assert said(events) == WORDS and changes.startswith("rebuilt") and "plugin/tick" in changes


def test_an_event_that_would_fill_the_memory_is_not_read():
    dense = b'{"type":"x","seq":0,"time":1,"data":[' + b"{}," * 2_000_000 + b"{}]}\n"
    content = [*framed(conversation()[:1]), homes.frame(dense)]
    assert check_bytes(content, LogName(4, True)).problem.fault == "over-limit"


SPOILT_REGISTRIES = {
    "byte-order mark": lambda document: json.dumps(document).encode("utf-8-sig"),
    "UTF-16": lambda document: json.dumps(document).encode("utf-16"),
    "a trailing comma": lambda document: json.dumps(document).replace("]", ",]").encode(),
    "cut short": lambda document: json.dumps(document).encode()[:-70],
    "no order": lambda document: json.dumps(document).replace("workspaceIds", "other").encode(),
    "no unit": lambda document: json.dumps(document | {"unit": None}).encode(),
    "a null among ids": lambda document: json.dumps(document).replace('["', '[null, "').encode(),
}


@pytest.mark.parametrize("spoil", SPOILT_REGISTRIES.values(), ids=SPOILT_REGISTRIES)
def test_a_registry_keeps_all_that_is_legible(home, spoil):
    pinned, archived = home.add("项目"), home.add("项目")
    home.mark(pinned=[pinned], archived=[archived])
    home.registry_file.write_bytes(spoil(home.registry()))
    registry = Registry.read_mended(home.registry_file.parent)
    assert (registry.pinned, registry.archived, registry.inconsistencies()) == ({pinned}, {archived}, [])
    assert [(each.title, each.session_ids) for each in registry.workspaces.values()] == [
        ("项目", [archived, pinned])
    ]
