"""Copies an offer's logs to files of our own, so that what is checked is what is stored."""

import os
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, count
from typing import NamedTuple

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import header, writing
from dsh_steward.worker.dsh.damage import Damage, Fault
from dsh_steward.worker.dsh.header import Fields, Header
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.paths import LogName
from dsh_steward.worker.dsh.validation.check import check_lines
from dsh_steward.worker.operations.receiving.contents import Contents
from dsh_steward.worker.operations.receiving.folders import with_cwd
from dsh_steward.worker.operations.receiving.offer import OfferedLog

# Together the logs may expand to this much, and to this many times their stored size on top.
FREE_TEXT_BYTES = 256 << 20
MAX_EXPANSION = 1000
MAX_VALUES = 2_000_000  # in one event. An empty one takes 3 bytes in a log, and 100 in memory


class Unpacked(NamedTuple):
    """A log in a folder of its own, under the header that it has if it is new here."""

    folder: str
    name: LogName
    fields: Fields
    header: Header  # as the other home had it

    @property
    def path(self) -> str:
        return f"{self.folder}/{self.name}"

    @property
    def cwd(self) -> str | None:
        return self.fields.get("cwd")


@dataclass
class Examined:
    contents: Contents
    problem: str | None = None  # why dsh would not continue it
    can_be_added_to: bool = True
    is_torn: bool = False
    preset: str | None = None
    needs_repair_to_upgrade: bool = False


class Unpacker:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._numbers = count()
        self._examined: dict[str, Examined] = {}  # by folder
        self._text_allowed = FREE_TEXT_BYTES

    def unpack(self, offered: OfferedLog, found: Header, cwd: str | None) -> Unpacked:
        fields = with_cwd(offered.fields, cwd)
        name = LogName(found.version, offered.compressed)
        unpacked = Unpacked(f"{self._folder}/{next(self._numbers)}", name, fields, found)
        os.mkdir(unpacked.folder, durable.PRIVATE_DIRECTORY)
        writing.write_new(
            unpacked.path, chain([writing.header_bytes(fields, name.compressed)], offered.body())
        )
        return unpacked

    def examine(self, unpacked: Unpacked) -> Examined:
        """Nothing else may decode the log before this has held it against the limits."""
        if unpacked.folder not in self._examined:
            self._examined[unpacked.folder] = self._examine(unpacked)
        return self._examined[unpacked.folder]

    def _examine(self, unpacked: Unpacked) -> Examined:
        """Decodes the log once, for dsh's rules and for its contents."""
        examined = Examined(Contents(unpacked.fields.get("seedLength", 0)))
        with Log(unpacked.path) as log:
            found, fields = header.read(log, unpacked.name)
            self._text_allowed += log.size * MAX_EXPANSION
            blocks = self._read(log, examined)
            verdict = check_lines(found, fields, blocks)
            deque(blocks, maxlen=0)  # the check stops at the first broken rule
        # Rows that dsh would pass over must not count towards what we take its state to be.
        examined.problem = examined.problem or (verdict.problem.cause if verdict.problem else verdict.ignored)
        examined.preset, examined.needs_repair_to_upgrade = verdict.preset, verdict.upgrade is not None
        return examined

    def _read(self, log: Log, examined: Examined) -> Iterator[bytes]:
        try:
            end, damage = log.sound_end(log.body_start)
            if damage:
                raise damage
            examined.is_torn = end < log.size
            for block in chain(log.lines(log.body_start, end), log.torn_lines(end)):
                if len(block) > self._text_allowed:
                    raise Refusal(
                        f"its log expands to over {MAX_EXPANSION} times its size, which is the limit"
                    )
                self._text_allowed -= len(block)
                if len(block) > MAX_VALUES and sum(map(block.count, b"{[,")) > MAX_VALUES:
                    raise Damage(Fault.OVER_LIMIT, f"an event is over the limit of {MAX_VALUES:,} values")
                examined.contents.read([block])
                yield block
        except Damage as damage:
            examined.problem, examined.can_be_added_to = str(damage), False
