"""The first release, taken from git history and run as it was."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import program

COMMIT = "2920d8b"


def first_release(folder):
    """Returns a function that gives a `prefix` for it, which runs some Python first."""
    command = [program("git"), "archive", COMMIT, "worker", "producers"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout's history lacks {COMMIT}")
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    start = f"import os, sys\nsys.path.insert(0, {str(folder)!r})\nos.environ['PYTHONPATH'] = {str(folder)!r}"
    return lambda source="": (
        sys.executable,
        "-c",
        f"{start}\n{source}\nfrom worker.cli.main import main\nmain()",
    )
