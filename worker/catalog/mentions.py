"""Which attachments each log mentions. A log that has not changed is not read again."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

import msgspec
import zstandard

from dsh_steward.worker.catalog.scan import stamp_of
from dsh_steward.worker.core import durable
from dsh_steward.worker.core.errors import describe
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.dsh import attachments, frames, header, paths
from dsh_steward.worker.dsh.damage import Damage
from dsh_steward.worker.dsh.log import Log

FILE_NAME = "mentions-1.zst"  # the number is the format's version

_ByStamp = dict[int, list[str]]


class Reading(NamedTuple):
    digests: list[str]
    problem: str | None = None  # why there may be more


def read(path: str, each_block: Callable[[bytes], object] | None = None) -> Reading:
    """As much as can be read. Raises only FileNotFoundError, since a log that has moved must be sought."""
    found: set[str] = set()
    name = os.path.basename(path)
    try:
        with Log(path) as log:
            log.compressed = ".zstd" in name  # a staged log has a further suffix
            for block in log.all_lines(0):
                found |= attachments.mentioned_in(block)
                if each_block:
                    each_block(block)
        if (generation := paths.parse_log_name(name)) and generation.version > paths.NEWEST_VERSION:
            raise header.newer_version(generation.version)
    except FileNotFoundError:
        raise
    except (Damage, OSError) as error:
        return Reading(sorted(found), describe(error))
    return Reading(sorted(found))


class Mentions:
    """Kept by each log's stamp, which moving its folder does not change. Its checksum guards the file."""

    def __init__(self, home: Home) -> None:
        self._file = home.cache / FILE_NAME
        self._saved: _ByStamp = {}
        with suppress(OSError, ValueError, zstandard.ZstdError):
            self._saved = msgspec.msgpack.decode(zstandard.decompress(self._file.read_bytes()), type=_ByStamp)
        self._known = dict(self._saved)

    def of(self, path: str, stat: os.stat_result) -> Reading:
        """`stat` must have been taken before this call, so that what is kept under it is never too little."""
        stamp = stamp_of(stat)
        if stamp in self._known:
            return Reading(self._known[stamp])
        reading = read(path)
        if reading.problem is None:
            self._known[stamp] = reading.digests
        return reading

    def keep(self, stats: Iterable[os.stat_result]) -> None:
        """Forgets all but these logs."""
        kept = {stamp: self._known[stamp] for stamp in map(stamp_of, stats) if stamp in self._known}
        if kept != self._saved:
            with suppress(OSError):  # on a full disk, erasing matters more than this
                durable.make_directory(self._file.parent)
                durable.replace_file(self._file, frames.encode(msgspec.msgpack.encode(kept)), synced=False)
                self._saved = kept
