"""Runs the installed command, and Redis, as real processes."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import psutil
import pytest
import redis

from tests.support import forking

SCRIPTS = Path(sysconfig.get_path("scripts"))
COMMAND = str(SCRIPTS / "dsh-steward")


def until(check, seconds=30, pause=0.02):
    """The first true value of `check`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"not true within {seconds} s"
        time.sleep(pause)
    return value


def program(name):
    """Its path. Without it the test skips, except in CI, where it fails."""
    if found := shutil.which(name):
        return found
    return (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")


def clean_environment():
    dropped = ("DSH_", "PYTHONDONTWRITEBYTECODE")  # the tests start the command hundreds of times
    return {name: value for name, value in os.environ.items() if not name.startswith(dropped)}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Steward:
    """`dsh-steward` for one home. Whatever it starts is ended by `close`."""

    def __init__(self, home):
        self.home = home
        self.environment = clean_environment() | {
            "DSH_HOME": str(home.root),
            "DSH_STEWARD_PROCESSES_VISIBLE": "1",
        }
        self._started = []

    def __call__(self, *words, status=0, stdin="", env=None, cwd=None, prefix=None):
        """With a `prefix`, or an environment for the interpreter itself, it starts from nothing."""
        words, stdin = (
            [*(prefix or [COMMAND]), *map(str, words)],
            stdin if isinstance(stdin, bytes) else stdin.encode(),
        )
        environment = self.environment | (env or {})
        if prefix or not all(name.startswith("DSH_") for name in env or ()):
            done = subprocess.run(
                words, env=environment, input=stdin, capture_output=True, cwd=cwd, timeout=300
            )
        else:
            done = forking.run(words, environment, stdin, cwd, timeout=300)
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        assert status is None or done.returncode == status, (done.returncode, done.stdout, done.stderr)
        return done

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)

    def error(self, *words, **options):
        """The reason for the one refusal that this change must meet."""
        (refused,) = [
            result for result in self.json(*words, status=1, **options)["results"] if not result["ok"]
        ]
        return refused["error"]

    def rows(self, *words):
        return {row["id"]: row for row in self.json("list", "--all", *words)}

    def audit(self, *words):
        return [json.loads(line) for line in self("audit", "--json", *words).stdout.splitlines()]

    def job(self, job_id):
        return self.json("jobs", "show", job_id)

    def spawn(self, *words, env=None, prefix=(COMMAND,)):
        output = self.home.base / f"steward-{len(self._started)}.log"
        with output.open("wb") as log:
            process = subprocess.Popen(
                [*prefix, *map(str, words)],
                env=self.environment | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        process.output = output.read_text
        self._started.append(process)
        return process

    def serve(self, *words, **options):
        process = self.spawn(*words, **options)
        until(lambda: "Ready" in process.output() or process.poll() is not None, 300)
        assert process.poll() is None, process.output()
        return process

    @cached_property
    def inside(self):
        """The product's own view of the home, for a test that submits jobs faster than commands could."""
        from dsh_steward.worker.core.home import Home
        from dsh_steward.worker.core.settings import Settings
        from dsh_steward.worker.steward import Steward

        return Steward(Home(self.home.root), Settings(processes_visible=True))

    def redis(self):
        return redis.Redis(unix_socket_path=os.path.realpath(self.home.root / "steward/run/redis.sock"))

    def close(self):
        for process in self._started:
            stop(process)
        with suppress(redis.RedisError):  # one that a killed process has left
            self.redis().shutdown(nosave=True) if (
                self.home.root / "steward/run/redis.sock"
            ).exists() else None


def stop(process):
    if process.poll() is None:
        process.send_signal(signal.SIGTERM)
        try:
            process.wait(30)
        except subprocess.TimeoutExpired:
            process.kill()
            raise
    return process.returncode


def with_hook(source):
    """A `prefix` that runs this Python first, inside the command's own process."""
    return (sys.executable, "-c", f"{source}\nfrom dsh_steward.worker.cli.main import main\nmain()")


def stalling_at(gate, event, argument, ending, says):
    """A `prefix` that waits while `gate` is locked, at each audit event on a path with this ending."""
    return with_hook(f"""
import fcntl, sys
def hook(event, arguments):
    if event == {event!r} and str(arguments[{argument}]).endswith({ending!r}):
        print({says!r}, flush=True)
        fcntl.flock(open({str(gate)!r}), fcntl.LOCK_SH)
sys.addaudithook(hook)""")


def peak_megabytes(words, **options):
    """Runs a command in a fresh parent, whose only child's peak memory the kernel then reports."""
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peak = int(
        subprocess.run(
            [sys.executable, "-c", measure, *map(str, words)], capture_output=True, **options
        ).stdout
    )
    return peak / (1e6 if psutil.MACOS else 1e3)


class RedisServer:
    def __init__(self, folder, *options):
        from dsh_steward.worker.jobs.server import find_program

        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self._command = [
            find_program(),
            "--bind",
            "127.0.0.1",
            "--port",
            str(self.port),
            "--dir",
            str(folder),
        ]
        self._command += ["--appendonly", "yes", "--appendfsync", "no", *map(str, options)]
        self.client = redis.Redis.from_url(self.url)
        self.start()

    def start(self):
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL)
        until(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        try:
            return self.client.ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False


_COUNT_READS = """
import atexit, os, sys
real, counts = os.pread, []
def pread(*arguments):
    data = real(*arguments)
    counts.append(len(data))
    return data
os.pread = pread
atexit.register(lambda: print(sum(counts), file=sys.stderr))"""


def bytes_read(steward, *words):
    """How much of the logs this command reads."""
    return int(steward(*words, prefix=with_hook(_COUNT_READS)).stderr.splitlines()[-1])
