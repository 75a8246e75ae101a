"""Reads the audit files. Each is named by its first `seq`, and is never renamed or rewritten."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from dsh_steward.worker.audit.record import Record
from dsh_steward.worker.core import durable

_SEGMENT_NAME = re.compile(r"audit-[0-9]{12}\.jsonl")
_read_record = msgspec.json.Decoder(Record).decode


class Line(NamedTuple):
    record: Record
    text: bytes


def segment_path(folder: Path, first_seq: int) -> Path:
    return folder / f"audit-{first_seq:012}.jsonl"


def segments(folder: Path) -> list[Path]:
    return [folder / name for name in sorted(durable.listing(folder)) if _SEGMENT_NAME.fullmatch(name)]


def first_seq(segment: Path) -> int:
    return int(segment.stem.removeprefix("audit-"))


def parse(text: bytes) -> Record | None:
    """None for a line that someone else has spoilt, which must not hide the rest."""
    try:
        return _read_record(text)
    except ValueError:
        return None


class Tail:
    """Each `read` gives the records written since the last, across rotations."""

    def __init__(self, folder: Path, after_seq: int = 0) -> None:
        self._folder = folder
        self.seq = after_seq
        self._segment: Path | None = None
        self._offset = 0

    def read(self) -> Iterator[Line]:
        found = segments(self._folder)
        earlier = sum(first_seq(segment) <= self.seq + 1 for segment in found)
        for segment in found[max(earlier - 1, 0) :]:
            if segment != self._segment:
                self._segment, self._offset = segment, 0
            with segment.open("rb") as file:
                file.seek(self._offset)
                for text in file:
                    if not text.endswith(b"\n"):
                        break
                    self._offset += len(text)
                    if (record := parse(text)) and record.seq > self.seq:
                        self.seq = record.seq
                        yield Line(record, text[:-1])
