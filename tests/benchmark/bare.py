"""The bare I/O that each operation cannot do without."""

import os
import shutil

import msgspec
import zstandard

from tests.benchmark.measure import process, timed
from tests.support.processes import program


def decode(logs):
    decoder = zstandard.ZstdDecompressor()

    def read_all():
        for log in logs:
            with open(log, "rb") as file:
                reader = decoder.stream_reader(file, read_across_frames=True)
                while reader.read(1 << 17):
                    pass

    return timed(read_all)


def parse(logs):
    """Decodes, and reads only the type of each event."""
    decoder = zstandard.ZstdDecompressor()
    types = msgspec.json.Decoder(msgspec.defstruct("Typed", [("type", str)], gc=False))

    def read_all():
        for log in logs:
            with open(log, "rb") as file:
                types.decode_lines(decoder.stream_reader(file, read_across_frames=True).readall())

    return timed(read_all)


def copy(logs, scratch):
    """Copies, syncs and renames each."""
    scratch.mkdir()

    def copy_all():
        for number, log in enumerate(logs):
            shutil.copyfile(log, scratch / "copy.tmp")
            descriptor = os.open(scratch / "copy.tmp", os.O_RDONLY)
            os.fsync(descriptor)
            os.close(descriptor)
            os.rename(scratch / "copy.tmp", scratch / str(number))

    os.sync()
    seconds = timed(copy_all)
    shutil.rmtree(scratch)
    os.sync()
    return seconds


def grep(sessions, text):
    """The quickest form: one `zstd` for many files, and `grep` on another core."""
    pipeline = f'find "$0" -name "*.zstd" -print0 | xargs -0 {program("zstd")} -dc | grep -ciF "$1"'
    return process(["sh", "-c", pipeline, sessions, text], statuses=(0, 1))[0]
