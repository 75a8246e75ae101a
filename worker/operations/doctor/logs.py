"""Reads one log in full, looking past the faults of its header that can be mended."""

import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dsh_steward.worker.catalog.catalog import Progress
from dsh_steward.worker.catalog.verdicts import Verdicts
from dsh_steward.worker.core.errors import describe
from dsh_steward.worker.dsh import header
from dsh_steward.worker.dsh.damage import Damage, Fault
from dsh_steward.worker.dsh.header import Header
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.paths import LogName, parse_log_name
from dsh_steward.worker.dsh.validation.check import check_body, check_lines
from dsh_steward.worker.dsh.validation.references import Child
from dsh_steward.worker.dsh.validation.verdict import Verdict
from dsh_steward.worker.operations.doctor.reading import Reading


class Examined(Struct, array_like=True):
    faults: dict[str, str] = {}  # of the file and its header: the cause, by kind
    header: Header | None = None
    verdict: Verdict | None = None  # on its events, had it a sound header
    is_empty: bool = False
    ends_in_zeros: bool = False

    @property
    def is_lasting(self) -> bool:
        """An error while reading may pass with no change to the file."""
        return Fault.UNREADABLE not in self.faults


def examine_all(
    verdicts: Verdicts, files: Mapping[str, os.stat_result], progress: Progress | None = None
) -> dict[str, Examined]:
    return Reading(verdicts, _examine_to_remember, Examined, lambda found: found.is_lasting).of(
        files, progress
    )


def recalled(verdicts: Verdicts, path: str, stamp: int) -> Examined | None:
    blob = verdicts.recall({path: stamp}).get(path)
    return msgspec.msgpack.decode(blob, type=Examined) if blob else None


def _examine_to_remember(path: str) -> Examined:
    """A subagent's label comes from the conversation, and must not outlive it."""
    found = examine(path)
    if verdict := found.verdict:
        verdict.children = {_printable(key): _unlabelled(child) for key, child in verdict.children.items()}
        verdict.as_child = verdict.as_child and _unlabelled(verdict.as_child)
        verdict.preset = verdict.preset and _printable(verdict.preset)
        verdict.images = list(map(_printable, verdict.images))
    found.faults = {kind: _printable(cause) for kind, cause in found.faults.items()}
    return found


def _unlabelled(child: Child) -> Child:
    return replace(child, label=f"{zlib.crc32(ascii(child.label).encode()):x}")


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()


def examine(path: str) -> Examined:
    found = Examined()
    try:
        with Log(path) as log:
            found.is_empty = not log.size
            _examine(log, parse_log_name(os.path.basename(path)), found)
    except Damage as damage:
        found.faults[damage.fault.value] = str(damage)
    except OSError as error:
        found.faults[Fault.UNREADABLE.value] = describe(error)
    return found


def _examine(log: Log, name: LogName | None, found: Examined) -> None:
    """`name` is None for a loose log, whose name says nothing."""
    try:
        name = name or LogName(header.parse(header.read_fields(log)).version, log.compressed)
        found.header, fields = header.read(log, name)
    except Damage as damage:
        found.faults[damage.fault.value] = str(damage)
        if damage.fault is not Fault.NEWER_VERSION:
            with suppress(Damage):
                _examine_despite_header(log, name, found)
        return
    found.verdict = check_body(log, found.header, fields)
    if found.verdict.problem and found.verdict.problem.fault is Fault.BAD_FRAME:
        end, _ = log.sound_end(0)
        found.ends_in_zeros = end < log.size and not any(
            each.strip(b"\0") for each in log.stored(end, log.size)
        )


def _examine_despite_header(log: Log, name: LogName | None, found: Examined) -> None:
    """Where the name and the header differ on the version, the events decide."""
    fields = header.read_fields(log)
    for version in [fields.get("version"), *([name.version] if name else [])]:
        with suppress(Damage):
            identity = header.parse(fields | {"version": version})
            verdict = check_lines(identity, fields, event_lines(log))
            if not verdict.problem or (not found.header and version == fields.get("version")):
                found.header, found.verdict = identity, verdict
            if not verdict.problem:
                return


def event_lines(log: Log) -> Iterator[bytes]:
    """Also of a log whose header shares its frame."""
    blocks = log.all_lines(0)
    return filter(None, chain([next(blocks, b"").partition(b"\n")[2]], blocks))
