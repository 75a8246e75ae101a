"""Reads many files, or recalls what an earlier reading found. A large job goes to all cores."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Generic, TypeVar

import msgspec

from dsh_steward.worker.catalog.catalog import Progress
from dsh_steward.worker.catalog.scan import stamp_of
from dsh_steward.worker.catalog.verdicts import Verdicts
from dsh_steward.worker.core import parallel

T = TypeVar("T")

BATCH_FILES = 200


@contextmanager
def if_storable() -> Iterator[None]:
    """The doctor must work on a full or read-only disk too."""
    with suppress(OSError, sqlite3.OperationalError):
        yield


class Reading(Generic[T]):
    """`read` is a module's function, so that another process can run it."""

    def __init__(
        self, verdicts: Verdicts, read: Callable[[str], T], shape: type[T], is_lasting: Callable[[T], bool]
    ) -> None:
        self._verdicts = verdicts
        self._read = read
        self._decode = msgspec.msgpack.Decoder(shape).decode
        self._is_lasting = is_lasting

    def of(self, files: Mapping[str, os.stat_result], progress: Progress | None = None) -> dict[str, T]:
        """Each `stat` was taken before the reading, so a change meanwhile only costs a second one."""
        stamps = {file: stamp_of(stat) for file, stat in files.items()}
        found: dict[str, T] = {}
        with if_storable():
            found = {file: self._decode(blob) for file, blob in self._verdicts.recall(stamps).items()}
        unread = [file for file in files if file not in found]
        shares = parallel.shares(unread, lambda file: files[file].st_size)
        if progress and unread:
            progress(len(found), len(files))
        for read in parallel.merged(partial(_encoded, self._read), shares):
            found |= {file: self._decode(blob) for file, blob in read.items()}
            with if_storable():
                self._verdicts.save(
                    (file, stamps[file], blob) for file, blob in read.items() if self._is_lasting(found[file])
                )
            if progress:
                progress(len(found), len(files))
        return found


def _encoded(read: Callable[[str], object], files: list[str]) -> Iterator[dict[str, bytes]]:
    for start in range(0, len(files), BATCH_FILES):
        yield {file: msgspec.msgpack.encode(read(file)) for file in files[start : start + BATCH_FILES]}
