"""Spoils a log in one seeded way: a field, a row, their order, or the bytes that hold them."""

import copy
import json
from typing import NamedTuple

from tests.support import homes

VALUES = (None, True, 0, 7, -1, 1.5, "", "junk", [], ["junk"], {}, {"junk": 1})
# A header that names another place or version stops dsh altogether, which other tests cover.
HEADER_FIELDS = ("type", "createdAt", "delegationDepth", "isSeeded", "seedLength")


class Mutant(NamedTuple):
    name: str
    content: bytes  # of the file
    rows: list  # the events that a tolerant reader can still get from it


def mutant(rows, chance):
    """`rows` begin with the header."""
    header, *events = copy.deepcopy(rows)
    spoil = chance.choices(list(WEIGHTS), list(WEIGHTS.values()))[0]
    at = chance.randrange(len(events))
    name = f"{spoil.__name__} at {at} ({events[at]['type']})"
    detail = spoil(header, events, at, chance)
    lines = [row if isinstance(row, bytes) else homes.lines([row]) for row in events]
    frames = [homes.frame(homes.lines([header])), *map(homes.frame, lines)]
    if spoil is bad_frame:
        spoilt = bytearray(frames[at + 1])
        spoilt[chance.randrange(len(spoilt))] ^= 1 << chance.randrange(8)
        frames[at + 1] = bytes(spoilt)
        del events[at]
    return Mutant(
        f"{name} {detail or ''}", b"".join(frames), [row for row in events if isinstance(row, dict)]
    )


def _some_field(row, chance):
    """Its holder, its key and its path. Shallow ones are likelier, as they carry more rules."""
    holder, path = row, []
    while True:
        key = "data" if holder is row and chance.random() < 0.75 else None
        key = key or chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        path.append(key)
        if not (holder[key] and isinstance(holder[key], dict | list)) or chance.random() < 0.15:
            return holder, key, ".".join(map(str, path))
        holder = holder[key]


def lost_field(header, events, at, chance):
    holder, key, path = _some_field(events[at], chance)
    del holder[key]
    return path


def other_type(header, events, at, chance):
    holder, key, path = _some_field(events[at], chance)
    holder[key] = copy.deepcopy(chance.choice(VALUES))
    return f"{path} = {json.dumps(holder[key])}"


def other_value(header, events, at, chance):
    holder, key, path = _some_field(events[at], chance)
    old = holder[key]
    if type(old) is int:
        holder[key] = chance.choice((old + 1, old - 1, float(old)))
    else:
        holder[key] = old + "x" if isinstance(old, str) else old * 2 if isinstance(old, list) else not old
    return path


def extra_field(header, events, at, chance):
    holder, _, path = _some_field(events[at], chance)
    (holder if isinstance(holder, dict) else events[at])["extra"] = 1
    return f"beside {path}"


def header_field(header, events, at, chance):
    key = chance.choice([key for key in HEADER_FIELDS if key in header] + ["extra"])
    header[key] = chance.choice((*VALUES, False))
    return f"{key} = {json.dumps(header[key])}"


def _count_on(events, chance):
    """Half of the time, as an editor would that mends `seq` and nothing else."""
    if chance.random() < 0.5:
        return None
    seq = 0
    for row in events:
        row["seq0" if "seq0" in row else "seq"] = seq
        seq += len(row["data"]["dt"]) + 1 if "seq0" in row else 1
    return "renumbered"


def lost_row(header, events, at, chance):
    del events[at]
    return _count_on(events, chance)


def repeated_rows(header, events, at, chance):
    end = at + chance.randint(1, 3)
    events[end:end] = copy.deepcopy(events[at:end])
    return _count_on(events, chance)


def moved_row(header, events, at, chance):
    to = max(0, at + chance.choice((-9, -3, -1, 1, 2, 7)))
    events.insert(to, events.pop(at))
    return f"to {to} {_count_on(events, chance) or ''}"


def plugin_event(header, events, at, chance):
    marked = chance.choice(({}, {"ignorable": True}))
    events.insert(at, {"type": "some-plugin/tick", "seq": at, "time": 1, "data": {"n": 1}} | marked)
    return f"{marked} {_count_on(events, chance) or ''}"


def second_writer(header, events, at, chance):
    place = {"turn": events[at]["data"].get("turn", 1), "step": events[at]["data"].get("step", 1)}
    closers = [("step/end", place), ("turn/end", {"turn": place["turn"], "reason": {"kind": "interrupted"}})]
    events[at:at] = homes.rows(closers, events[at].get("seq", events[at].get("seq0")), 1)


def cut_line(header, events, at, chance):
    line = homes.lines([events[at]])
    events[at] = line[: chance.randrange(1, len(line) - 1)] + chance.choice((b"\n", b""))


def cut_short(header, events, at, chance):
    """The log stops within a turn, and its last rows are spoilt."""
    del events[at + 1 :]
    spoil = chance.choice((lost_field, other_type, cut_line))
    return spoil(header, events, max(0, at - chance.randrange(3)), chance)


def bad_frame(header, events, at, chance):
    """One bit of the frame that holds the row, which `mutant` flips."""


WEIGHTS = {
    lost_field: 22,
    other_type: 20,
    other_value: 10,
    extra_field: 7,
    header_field: 2,
    lost_row: 10,
    repeated_rows: 5,
    moved_row: 8,
    plugin_event: 3,
    second_writer: 3,
    cut_line: 3,
    cut_short: 4,
    bad_frame: 3,
}
