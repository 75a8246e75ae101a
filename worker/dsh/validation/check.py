"""The verdict on a stored log, or on one that is about to be stored."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from dsh_steward.worker.dsh import header
from dsh_steward.worker.dsh.damage import Damage, Fault
from dsh_steward.worker.dsh.header import Fields, Header
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.paths import NEWEST_VERSION, LogName, parse_log_name
from dsh_steward.worker.dsh.summary import Summary
from dsh_steward.worker.dsh.validation import rows, sending
from dsh_steward.worker.dsh.validation.flaw import Flaw, Irregular, OutOfSequence, Row, Unreadable, shortened
from dsh_steward.worker.dsh.validation.reader import Reader
from dsh_steward.worker.dsh.validation.references import Child
from dsh_steward.worker.dsh.validation.shapes import member
from dsh_steward.worker.dsh.validation.verdict import Problem, Verdict


def check_log(path: os.PathLike[str] | str, name: LogName | None = None, addition: bytes = b"") -> Verdict:
    """Reads all of it. `addition` is lines that are about to be appended. Only an `OSError` is raised."""
    try:
        with Log(path) as log:
            name = name or parse_log_name(os.path.basename(path))
            assert name, "the file's name does not give its version"
            return check_body(log, *header.read(log, name), addition)
    except Damage as damage:
        return Verdict(Problem(damage.fault, str(damage)))


def check_bytes(pieces: Iterable[bytes], name: LogName) -> Verdict:
    """`pieces` are the whole file as it will be stored, header and all."""
    with tempfile.NamedTemporaryFile(suffix=str(name)) as file:
        file.writelines(pieces)
        file.flush()
        return check_log(file.name, name)


def check_addition(identity: Header, summary: Summary, addition: bytes) -> Verdict:
    """Like `check_log` with an addition, without reading a log that is known to be usable and at rest."""
    reading = _Reading(replace(identity, is_seeded=False), {})
    reading.reader.resume(summary.next_seq, summary.turn, summary.has_surface)
    with reading.judging() as verdict:
        reading.add([addition], is_tail_forgiven=False)
    return verdict


def reader_for(identity: Header, fields: Fields) -> Reader:
    if identity.version == NEWEST_VERSION:
        return Reader(identity)
    from dsh_steward.worker.dsh.validation.older import READERS  # slow to load, and most homes have none

    return READERS[identity.version](identity, fields.get("seedLength", 0))


def check_lines(identity: Header, fields: Fields, blocks: Iterable[bytes]) -> Verdict:
    """`blocks` are whole lines, as `Log.all_lines` gives them. It stops taking them at a refusal."""
    reading = _Reading(identity, fields)
    with reading.judging() as verdict:
        reading.add(blocks, is_tail_forgiven=identity.version < NEWEST_VERSION)
    return verdict


def check_body(log: Log, identity: Header, fields: Fields, addition: bytes = b"") -> Verdict:
    reading = _Reading(identity, fields)
    with reading.judging() as verdict:
        end, damage = log.sound_end(log.body_start)
        verdict.is_torn = end < log.size and not damage
        # Whole frames of the newest version must be right to the last row.
        is_lenient = identity.version < NEWEST_VERSION or not log.compressed
        reading.add(log.lines(log.body_start, end), is_tail_forgiven=is_lenient and not addition)
        if damage:
            raise damage
        reading.add(log.torn_lines(end), is_tail_forgiven=not addition)
        reading.add([addition], is_tail_forgiven=False)
    return verdict


class _Reading:
    def __init__(self, identity: Header, fields: Fields) -> None:
        self.reader = reader_for(identity, fields)
        self.stop: Damage | None = None  # why dsh reads no further
        self._identity = identity

    @contextmanager
    def judging(self) -> Iterator[Verdict]:
        """The verdict is complete once the block, which adds the rows, has ended."""
        verdict = Verdict()
        try:
            yield verdict
            self.reader.finish()
            verdict.problem = _hindrance(self.reader, self._identity)
        except (Damage, Flaw) as refusal:
            verdict.problem = Problem(refusal.fault, str(refusal))
        except RecursionError:
            verdict.problem = Problem(Fault.OVER_LIMIT, "an event is nested too deeply")
        verdict.ignored = str(self.stop) if self.stop else None
        _note_facts(verdict, self.reader, self._identity)

    def add(self, blocks: Iterable[bytes], is_tail_forgiven: bool) -> None:
        add = self.reader.add
        for line in _lines(blocks):
            row = None
            try:
                row = rows.parse_shared(line)
                if not self.stop:
                    add(row)
                elif member(row, "type") == "turn/end":
                    raise self.stop
            except Flaw as flaw:
                damage = self.stop or Damage(flaw.fault, _described(row, flaw, self.reader.next_seq))
                if not (is_tail_forgiven and self._may_end_the_log(row, flaw)):
                    raise damage from None
                self.stop = damage

    def _may_end_the_log(self, row: Any, flaw: Flaw) -> bool:
        if not isinstance(flaw, Unreadable):
            return False
        # An upgrade does not look at the type of a row whose envelope it cannot read.
        is_seen = self._identity.version == NEWEST_VERSION or isinstance(flaw, OutOfSequence | Irregular)
        return not (is_seen and member(row, "type") == "turn/end")


def _lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    for block in blocks:
        yield from block.split(b"\n")[:-1]


def _described(row: Any, flaw: Flaw, seq: int) -> str:
    kind = member(row, "type")
    return f"event {seq}{f' ({shortened(kind)})' if isinstance(kind, str) else ''}: {flaw}"


def _at_own_seq(found: tuple[Row, Flaw]) -> str:
    return _described(*found, found[0]["seq"])


def _hindrance(reader: Reader, identity: Header) -> Problem | None:
    """What keeps dsh from going on with a log whose events it accepts."""
    views, shown = reader.history.views, reader.history.surface
    # dsh opens a subagent through its views.
    fault = Fault.BAD_EVENT if identity.origin else Fault.CANNOT_CONTINUE
    if identity.origin and not views.descriptors:
        return Problem(fault, "the subagent has no descriptor, which says how it was started")
    if views.flaws:
        first = min(views.flaws.values(), key=lambda found: found[0]["seq"])
        is_for_prompts = views.flaws.keys() == {"sandbox/mode"}
        return Problem(Fault.CANNOT_CONTINUE if is_for_prompts else fault, _at_own_seq(first))
    if shown.unsendable and sending.applies_to(reader.history.turns.config):
        return Problem(Fault.CANNOT_CONTINUE, _at_own_seq(shown.unsendable[min(shown.unsendable)]))
    if reader.blocks_storing:
        cause = f"{_at_own_seq(reader.blocks_storing)}, so dsh cannot store the log in its own version"
        return Problem(Fault.CANNOT_CONTINUE, cause)
    if shown.nodes and shown.head is None:
        cause = "it comes before any system message, so that one more prompt would corrupt the log"
        return Problem(Fault.CANNOT_CONTINUE, f"event {shown.nodes[0]}: {cause}")
    return None


def _note_facts(verdict: Verdict, reader: Reader, identity: Header) -> None:
    history = reader.history
    verdict.events = reader.next_seq
    verdict.upgrade = reader.blocks_upgrade and _at_own_seq(reader.blocks_upgrade)
    choice = history.views.preset_choice
    verdict.preset = choice["agentPreset"] if choice else identity.agent_preset
    if identity.version < 3 and verdict.preset == "code":
        verdict.preset = "ptc"  # as the upgrade renames it
    verdict.has_title = history.references.has_title
    verdict.is_at_rest = not (history.turns.in_turn or history.surface.compaction or verdict.ignored)
    verdict.images = sorted(history.surface.images)
    verdict.children = history.references.children
    if identity.origin:
        is_known = not verdict.problem and not verdict.upgrade and len(history.views.descriptors) == 1
        own = history.views.descriptors[0] if is_known else {}
        verdict.as_child = Child(identity.created_at, own.get("mode"), own.get("label"))
