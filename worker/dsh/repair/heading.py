"""Gives a log a sound header, from what is legible of its own and from what its place says."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from msgspec import Struct

from dsh_steward.worker.dsh import header
from dsh_steward.worker.dsh.damage import Damage
from dsh_steward.worker.dsh.header import Fields
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.paths import NEWEST_VERSION
from dsh_steward.worker.dsh.repair import messages
from dsh_steward.worker.dsh.repair.changes import Changes
from dsh_steward.worker.dsh.repair.mend import is_header
from dsh_steward.worker.dsh.repair.salvage import salvaged_rows
from dsh_steward.worker.dsh.validation.shapes import is_count

_LEAST = {"version": 4, "id": "any", "createdAt": 0, "delegationDepth": 0, "isSeeded": False}


class Remains(Struct):
    """What a log with no sound header still holds."""

    fields: Fields  # the legible ones of its header
    has_rows: bool
    is_newer: bool  # than any version that we know


def remains_of(log: Log) -> Remains:
    first = list(islice(salvaged_rows(log, Changes()), 3))
    events = [row for row in first if "data" in row and messages.is_text(row.get("type"))]
    times = [{"createdAt": row["time"]} for row in events if is_count(row.get("time"))]
    own = next(filter(is_header, first[:1]), {})
    is_newer = is_count(own.get("version")) and own["version"] > NEWEST_VERSION
    return Remains(legible([*times[:1], own]), bool(events), is_newer)


def legible(headers: Iterable[Fields]) -> Fields:
    """Each field that a header could hold, from the last of `headers` that has it."""
    fields: Fields = {}
    for key, value in (item for each in headers for item in each.items()):
        with suppress(Damage):
            header.parse(_LEAST | {key: value})
            if value is not None and (key != "seedLength" or is_count(value)):
                fields[key] = value
    return fields


def complete(fields: Fields) -> Fields:
    """`fields` must have a version, an id and a time."""
    is_child = "origin" in fields and "parentSession" in fields
    whole = (
        {"type": "session", "isSeeded": False, "delegationDepth": int(is_child)}
        | fields
        | {"type": "session"}
    )
    return header.only_allowed(whole | ({} if is_child else {"origin": None}))
