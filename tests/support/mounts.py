"""Real mounts, which need root."""

import subprocess
from contextlib import contextmanager

import pytest


def mount(*words):
    if subprocess.run(["mount", *map(str, words)], capture_output=True).returncode:
        pytest.skip("this user may not mount")


@contextmanager
def mounted(*words):
    """The last word is the mount point."""
    mount(*words)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", str(words[-1])], check=True)


def fill(folder):
    """Takes all the room on its disk, and returns the file that does."""
    filler = folder / "filler"
    with pytest.raises(OSError, match="No space"), filler.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(1 << 16))
    return filler
