"""Runs the command in a process forked from one that has its libraries loaded.

Importing is most of what a short command costs, and the tests run over a thousand.
"""

import atexit
import multiprocessing
import os
import pkgutil
import subprocess
import sys
import tempfile
import threading
from multiprocessing import connection
from pathlib import Path

from dsh_steward import worker

# Each start reaps every child, and of two threads that read one child's status, the second gets 255.
_reaping = threading.Lock()
_context = multiprocessing.get_context("forkserver")
_modules = [each.name for each in pkgutil.walk_packages(worker.__path__, f"{worker.__name__}.")]
_context.set_forkserver_preload(
    [
        "__main__",
        __name__,
        *(name for name in _modules if not any(part in name for part in ("__main__", ".web", "conda"))),
    ]
)


def run(words, env, stdin, cwd, timeout):
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        streams[0].write_bytes(stdin)
        process = _context.Process(target=_command, args=(words, env, streams, cwd or os.getcwd()))
        with _reaping:
            process.start()
        if not connection.wait([process.sentinel], timeout):
            process.kill()
            raise subprocess.TimeoutExpired(words, timeout)
        with _reaping:
            process.join()
        return subprocess.CompletedProcess(
            words, process.exitcode, *(each.read_bytes() for each in streams[1:])
        )


def _command(words, env, streams, cwd):
    from dsh_steward.worker.cli.main import main

    for number, path in enumerate(streams):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT if number else os.O_RDONLY), number)
    sys.stdin = os.fdopen(0)  # multiprocessing has put another in its place
    os.environ.clear()
    os.environ.update(env)
    os.chdir(cwd)
    sys.argv = words
    try:
        main()
    finally:
        atexit._run_exitfuncs()
