"""The first line of a log."""

import json
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from dsh_steward.worker.core.clock import LATEST_MS
from dsh_steward.worker.dsh.damage import Damage, Fault
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.paths import NEWEST_VERSION, LogName

FIRST_VERSION_WITH_IS_SEEDED = 2

_COMMON_KEYS = frozenset(
    {"type", "version", "id", "createdAt", "delegationDepth", "cwd", "parentSession", "origin", "agentPreset"}
)
_RETIRED_KEYS = frozenset({"sandboxMode", "approvalPolicy"})

Fields = dict[str, Any]
_Text = Annotated[str, Meta(min_length=1)]


class Header(Struct, frozen=True, rename="camel", omit_defaults=True):
    version: int
    id: _Text
    created_at: Annotated[int, Meta(ge=0, le=LATEST_MS)]
    delegation_depth: Annotated[int, Meta(ge=0, lt=2**53)]
    is_seeded: bool
    cwd: _Text | None = None
    parent_session: str | None = None
    origin: Literal["subagent"] | None = None
    agent_preset: str | None = None


def allowed_keys(version: int) -> frozenset[str]:
    return _COMMON_KEYS | {"isSeeded" if version >= FIRST_VERSION_WITH_IS_SEEDED else "seedLength"}


def read_fields(log: Log) -> Fields:
    """The header as written, in its own key order."""
    try:
        fields = json.loads(log.header_line.decode("utf-8"))
    except (ValueError, RecursionError):
        raise Damage(Fault.NO_HEADER, "the first line is not JSON") from None
    if not isinstance(fields, dict) or fields.get("type") != "session":
        raise Damage(Fault.NO_HEADER, "the first line is not a session header")
    return fields


def parse(fields: Fields) -> Header:
    """Checks the values alone. `read` also holds them against the file."""
    version = fields.get("version")
    if type(version) is not int or version < 0:
        raise Damage(Fault.NO_HEADER, "the header has no valid version")
    if version > NEWEST_VERSION:
        raise newer_version(version)
    if version < FIRST_VERSION_WITH_IS_SEEDED:
        if type(inherited := fields.get("seedLength", 0)) is not int or inherited < 0:
            raise Damage(Fault.NO_HEADER, "the header has no valid value for seedLength")
        fields = fields | {"isSeeded": "seedLength" in fields}
    try:
        header = msgspec.convert(fields, Header)
        f"{header.id}{header.cwd}{header.parent_session}{header.agent_preset}".encode()
    except msgspec.ValidationError as error:
        field = str(error).rpartition("`$.")[2].rstrip("`") if "`$." in str(error) else "a required field"
        raise Damage(Fault.NO_HEADER, f"the header has no valid value for {field}") from None
    except UnicodeError:
        raise Damage(Fault.UNREADABLE, "the header holds half of a surrogate pair") from None
    return header


def _check(log: Log, name: LogName, fields: Fields) -> None:
    """Raise unless dsh accepts this header in a file of this name."""
    if fields.keys() & _RETIRED_KEYS:
        raise Damage(Fault.RETIRED_KEY, "the header has a policy key that dsh has retired")
    if not log.header_stands_alone:
        raise Damage(Fault.SHARED_FRAME, "the header shares its frame with events")
    if unknown := fields.keys() - allowed_keys(name.version):
        raise Damage(Fault.UNKNOWN_KEY, f"the header has the unknown key {min(unknown)[:40]!r}")
    if None in fields.values():
        raise Damage(Fault.UNKNOWN_KEY, "the header has a key whose value is null")


def read(log: Log, name: LogName) -> tuple[Header, Fields]:
    if name.version > NEWEST_VERSION:
        raise newer_version(name.version)
    fields = read_fields(log)
    if type(fields.get("version")) is int and fields["version"] != name.version:
        raise Damage(Fault.WRONG_VERSION, f"{name} has a version {fields['version']} header")
    header = parse(fields)
    _check(log, name, fields)
    return header, fields


def newer_version(version: int) -> Damage:
    return Damage(
        Fault.NEWER_VERSION, f"format version {version} is newer than this tool knows, so it is read-only"
    )


def new_fields(version: int, session_id: str, created_at: int, cwd: str, preset: str | None = None) -> Fields:
    fields: Fields = {"type": "session", "version": version, "id": session_id, "createdAt": created_at}
    fields |= {"cwd": cwd, "isSeeded": False, "delegationDepth": 0, "agentPreset": preset}
    return only_allowed(fields)


def only_allowed(fields: Fields) -> Fields:
    allowed = allowed_keys(fields["version"])
    return {key: value for key, value in fields.items() if key in allowed and value is not None}
