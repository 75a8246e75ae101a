"""Works out what a damaged copy of a session is to become. It writes nothing."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import header, paths, writing
from dsh_steward.worker.dsh.damage import Fault
from dsh_steward.worker.dsh.header import Fields
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.paths import LogName
from dsh_steward.worker.dsh.presets import DEFAULT_PRESET
from dsh_steward.worker.dsh.repair import heading
from dsh_steward.worker.dsh.repair.mend import mend
from dsh_steward.worker.dsh.repair.needs import Needs
from dsh_steward.worker.dsh.validation.check import check_bytes
from dsh_steward.worker.operations.doctor import logs
from dsh_steward.worker.operations.doctor.copies import Copy, StoredLog
from dsh_steward.worker.operations.doctor.findings import Kind
from dsh_steward.worker.operations.doctor.survey import Survey

_IN_THE_EVENTS = {
    *(Fault.NO_HEADER, Fault.BAD_FRAME, Fault.BAD_EVENT, Fault.BAD_SEQ, Fault.CANNOT_CONTINUE),
    *(Kind.ZERO_TAIL, Kind.TORN, Kind.IGNORED_ROWS, Kind.MISSING_PRESET, Kind.MISSING_ATTACHMENT),
}


class Rewritten(Struct):
    folder: str
    logs: list[tuple[LogName, Iterable[bytes]]]
    changes: str = ""  # to its events


def changes_events(copy: Copy) -> bool:
    return not copy.kinds.isdisjoint(_IN_THE_EVENTS)


def readable_log(copy: Copy) -> StoredLog | None:
    """The newest generation that holds anything."""
    for log in reversed(copy.logs):
        if log.examined.header:
            return log
        with Log(log.path) as opened:
            remains = heading.remains_of(opened)
        if remains.is_newer:
            return None
        if remains.has_rows or "id" in remains.fields:
            return log
    return None


def rewritten(survey: Survey, copy: Copy, newest: StoredLog) -> Rewritten:
    """Raises a `Refusal` unless dsh will open the result."""
    fields = _header_for(survey, copy, newest)
    name, changes = LogName(fields["version"], survey.compressed), ""
    content: Iterable[bytes] = _copied(newest, fields, name)
    is_beyond_us = Fault.OVER_LIMIT in copy.kinds
    if not is_beyond_us and (
        changes_events(copy) or check_bytes(_copied(newest, fields, name), name).problem
    ):
        content, changes = _mended(survey, copy, newest, fields)
    older = {
        LogName(own.version, name.compressed): log
        for log in copy.logs
        if (own := log.examined.header) and own.version < name.version and own.id == fields["id"]
        if log is not newest and _can_be_copied(log, name)  # any other stays with the originals
    }
    kept = [(own_name, _older_copy(log, own_name, fields.get("cwd"))) for own_name, log in older.items()]
    return Rewritten(paths.folder_for(fields.get("cwd"), fields["id"]), [*kept, (name, content)], changes)


def _can_be_copied(log: StoredLog, name: LogName) -> bool:
    verdict, is_same_encoding = log.examined.verdict, log.name and log.name.compressed == name.compressed
    return bool(verdict and not verdict.problem) or bool(is_same_encoding and not log.examined.faults)


def _older_copy(stored: StoredLog, name: LogName, cwd: str | None) -> Iterator[bytes]:
    with Log(stored.path) as log:
        fields = header.only_allowed(header.read_fields(log) | {"version": name.version, "cwd": cwd})
    return _copied(stored, fields, name)


def _copied(stored: StoredLog, fields: Fields, name: LogName) -> Iterator[bytes]:
    """The same events under this header, as the same bytes wherever that is possible."""
    with Log(stored.path) as log:
        if log.compressed == name.compressed and log.header_stands_alone:
            yield from writing.copy_with(log, fields)
        else:
            yield writing.header_bytes(fields, name.compressed)
            yield from (writing.framed(block, name.compressed) for block in logs.event_lines(log))


def _mended(survey: Survey, copy: Copy, stored: StoredLog, fields: Fields) -> tuple[list[bytes], str]:
    """What a log lacks in the home shows only once all of it can be read, so that may take a second pass."""
    diagnosis, kin = survey.diagnosis, survey.kin
    needs = Needs(
        diagnosis.is_upgraded, children=kin.as_children_say(copy), as_child=kin.as_parent_says(copy.id)
    )
    if copy.kinds & {Fault.BAD_FRAME, Fault.NO_HEADER} and (position := copy.logs.index(stored)):
        needs = replace(needs, older_log=copy.logs[position - 1].path)
    with Log(stored.path) as log:
        mended = mend(log, fields, survey.compressed, needs)
        preset = DEFAULT_PRESET if diagnosis.lacks_preset(mended.verdict.preset) else None
        lost = diagnosis.lost_images(mended.verdict.images)
        if preset or lost:
            mended = mend(log, fields, survey.compressed, replace(needs, preset=preset, lost_images=lost))
    return mended.pieces, mended.changes


def _header_for(survey: Survey, copy: Copy, stored: StoredLog) -> Fields:
    with Log(stored.path) as log:
        if own := stored.examined.header:
            fields = header.read_fields(log) | {"version": own.version}
        else:
            fields = _header_by_place(survey, copy, stored, log)
    if "cwd" not in fields or fields["cwd"] is None:
        fields["cwd"] = _project_of(survey, copy)
        if fields["cwd"] is None and not own and not copy.folder.startswith(f"{paths.NO_CWD_KEY}/"):
            raise Refusal("its project cannot be told; make the project's folder again, and repeat this")
    return header.only_allowed(fields)


def _header_by_place(survey: Survey, copy: Copy, stored: StoredLog, log: Log) -> Fields:
    known: Fields = {"id": copy.named_id, "createdAt": log.stat.st_mtime_ns // 10**6}
    fields = known | heading.remains_of(log).fields
    if (parent := survey.kin.parent_of(copy.id)) and parent.verdict:
        fields |= {"origin": "subagent", "parentSession": parent.id}
        fields["createdAt"] = parent.verdict.children[copy.id].created_at
    for other in copy.logs:
        if other.examined.header:
            fields |= msgspec.to_builtins(other.examined.header)
    if not (stored.name or "version" in fields):
        raise Refusal("its format version cannot be told; put it in a session's folder, under its own name")
    return heading.complete(fields | ({"version": stored.name.version} if stored.name else {}))


def _project_of(survey: Survey, copy: Copy) -> str | None:
    """A project folder's name does not give its path back, but it tells whether a path is the one."""
    key = copy.folder.partition("/")[0]
    beside = (each.header.cwd for each in survey.neighbours_of(copy) if each.header and each.header.cwd)
    for candidates in (beside, survey.storages.registry.workspace_at, _folders_with_key(key)):
        if len(fitting := {path for path in candidates if paths.project_key(path) == key}) == 1:
            return fitting.pop()
    return None


def _folders_with_key(key: str, parent: Path = Path("/")) -> Iterator[str]:
    """The existing folders whose key is the start of this one."""
    with suppress(OSError):
        for entry in os.scandir(parent):
            start = paths.project_key(entry.path).removesuffix("-")
            if key.startswith(start) and entry.is_dir() and entry.name.strip("-\\:"):
                yield entry.path
                yield from _folders_with_key(key, Path(entry.path))
