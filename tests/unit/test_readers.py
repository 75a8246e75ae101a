"""The frame walker and the header and event readers, on sound, cut and spoilt input.

`pytest tests/unit --hypothesis-profile long` fuzzes the same properties at length.
"""

import json
import tempfile
from contextlib import contextmanager, suppress
from itertools import accumulate, pairwise
from pathlib import Path

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from dsh_steward.worker.catalog import reading
from dsh_steward.worker.dsh import events, messages
from dsh_steward.worker.dsh.damage import Damage, Fault
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.repair.mend import mend
from dsh_steward.worker.dsh.repair.needs import Needs
from dsh_steward.worker.operations.doctor import logs
from tests.support import homes

HEADER = {
    "type": "session",
    "version": 4,
    "id": "s",
    "createdAt": 1,
    "cwd": "/p",
    "isSeeded": False,
    "delegationDepth": 0,
}
FOLDER = "--p--/s"
TURNS = [homes.rows(homes.turn(1, "one"), 0, 5), homes.rows(homes.turn(2, "two"), 7, 9)]
FRAMES = [homes.frame(homes.lines(batch)) for batch in ([HEADER], *TURNS)]

json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False)
    | st.text(st.characters(), max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["kind", "source", "turn", "title", "content", "message", "text", "type"]), inner
        )
    ),
    max_leaves=8,
)


@contextmanager
def stored(data, name="session.v4.jsonl.zstd"):
    with tempfile.TemporaryDirectory() as sessions:
        path = Path(sessions, FOLDER, name)
        path.parent.mkdir(parents=True)
        path.write_bytes(data)
        yield path


def examine(data, name="session.v4.jsonl.zstd"):
    """Runs every reader over the bytes. None may raise anything but Damage."""
    with stored(data, name) as path:
        logs.examine(str(path))
        with suppress(Damage), Log(path) as log:
            mend(log, HEADER, log.compressed, Needs())
        with suppress(Damage), Log(path) as log:
            messages.latest(log, 3)
        session = reading.examine(path.parents[2], FOLDER, None, copied=False)[0]
    json.dumps([session.title, session.problem, session.id, session.cwd], ensure_ascii=False).encode()
    return session


@given(
    st.lists(
        st.tuples(st.binary(max_size=300), st.integers(1, 900), st.booleans(), st.booleans()), max_size=6
    )
)
def test_frames_are_found_by_their_structure_even_when_they_hold_the_magic_number(contents):
    frames = [
        zstandard.ZstdCompressor(write_checksum=checked, write_content_size=sized).compress(
            (b"\x28\xb5\x2f\xfd" + text) * times
        )
        for text, times, checked, sized in contents
    ]
    with stored(b"".join(frames)) as path, Log(path) as log:
        assert list(log.boundaries(0)) == list(accumulate(map(len, frames)))


def test_a_log_cut_at_any_byte_is_listed_with_what_is_whole():
    whole = b"".join(FRAMES)
    for cut in range(len(whole) - len(FRAMES[2]) + 1, len(whole)):
        session = examine(whole[:cut])
        assert (session.fault, session.torn) == (None, True)
        assert session.messages == (4 if cut >= len(whole) - 4 else 2)  # only the checksum is missing


@given(st.data())
def test_a_spoilt_byte_never_gives_a_wrong_answer(data):
    spoilt = bytearray(b"".join(FRAMES))
    spoilt[data.draw(st.integers(0, len(spoilt) - 1))] ^= data.draw(st.integers(1, 255))
    session = examine(bytes(spoilt))
    assert session.fault or session.torn or (session.messages, session.last_active) == (4, 9)


@given(
    st.binary(max_size=200),
    st.sampled_from([b"", b"\x28\xb5\x2f\xfd", FRAMES[0], FRAMES[0] + b"\x28\xb5\x2f\xfd"]),
)
def test_arbitrary_bytes_are_damage_or_a_torn_tail(junk, start):
    session = examine(start + junk)
    assert session.fault or session.messages == 0


@given(st.sampled_from([*HEADER, "origin", "parentSession", "other"]), json_values)
def test_any_value_in_a_header_is_read_or_called_damage(key, value):
    session = examine(homes.frame(homes.lines([HEADER | {key: value}])))
    assert session.fault or (session.id, session.kind) == ("s", "blank")


@given(
    st.sampled_from(TURNS[0]),
    st.sampled_from(["type", "seq", "seq0", "time", "data"]),
    json_values,
    st.booleans(),
)
def test_any_value_in_an_event_is_read_or_called_damage(event, key, value, compressed):
    text = [
        homes.lines([HEADER]),
        homes.lines([row | {key: value} if row is event else row for row in TURNS[0]]),
    ]
    session = (
        examine(b"".join(map(homes.frame, text)))
        if compressed
        else examine(b"".join(text), "session.v4.jsonl")
    )
    assert session.fault or session.messages <= 2


@given(
    st.text(st.characters() | st.sampled_from(["\ud83d", "\ude00", "\\", "u", "d83d"]).map(lambda s: s[0]))
)
def test_a_lone_surrogate_reads_as_a_replacement_character_and_nothing_else_changes(text):
    expected = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    assert events.reader(str)(json.dumps(text).encode()) == expected


def test_markers_inside_text_and_inbox_copies_are_not_events():
    decoy = json.dumps(homes.rows(homes.titled("decoy"), 0, 99)[0])
    copy = ("agent/inbox/spliced", {"inserted": [homes.message("user", "again", {"kind": "user"})]})
    injected = ("user/message", homes.message("user", decoy, {"kind": "time-context"}))
    session = examine(FRAMES[0] + FRAMES[1] + homes.frame(homes.lines(homes.rows([copy, injected], 7, 99))))
    assert (session.title, session.last_active, session.messages) == (None, 5, 2)


def test_packed_chunks_of_version_0_count_towards_seq():
    header = {key: value for key, value in HEADER.items() if key != "isSeeded"} | {"version": 0}
    packed = {"type": "text-chunks", "seq0": 0, "time0": 1, "data": {"dt": [0, 0], "texts": ["a", "b", "c"]}}
    body = homes.lines([packed, *homes.rows(homes.titled("after"), 3, 2)])
    session = examine(homes.lines([header]) + body, "session.jsonl")
    assert (session.fault, session.title) == (None, "after")


@pytest.mark.parametrize(
    "body",
    [
        homes.frame(b'{"type":"x","seq":0,"data":' + b"[" * 2_000_000 + b"]" * 2_000_000 + b"}\n"),
        b"\x28\xb5\x2f\xfd\xe0" + (5 << 30).to_bytes(8, "little") + b"\x01\x00\x00",
    ],
    ids=["nesting", "frame size"],
)
def test_input_past_a_limit_is_refused(body):
    assert examine(FRAMES[0] + body).fault == Fault.OVER_LIMIT


@given(st.lists(st.integers(1, 400), min_size=1, max_size=40), st.integers(0, 130), st.integers(1, 30))
def test_any_page_of_messages_is_found_however_the_frames_are_cut(cuts, seq, count):
    text = homes.lines(homes.rows([event for n in range(1, 21) for event in homes.turn(n, f"p{n}")], 0, 1))
    ends = [0, *(end for end in accumulate(cut * 3 for cut in cuts) if end < len(text)), len(text)]
    body = b"".join(homes.frame(text[start:end]) for start, end in pairwise(ends))
    with stored(FRAMES[0] + body) as path, Log(path) as log:
        every = list(messages.between(log))
        assert len(every) == 40
        assert list(messages.between(log, seq)) == [each for each in every if each.seq >= seq]
        assert messages.latest(log, count, seq) == [each for each in every if each.seq <= seq][-count:]
        assert messages.picked(log, {seq, 3}) == {each.seq: each for each in every if each.seq in (seq, 3)}
