"""Runs a job with a kill, or an I/O error, at one file-system call after another, and checks what is left.

Each run is a forked process with the product's own queue and runner, on real files and real Redis.
"""

import builtins
import errno
import importlib
import io
import json
import os
import pkgutil
import random
import shutil
import signal
import sqlite3
import traceback
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from dsh_steward import worker
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.core.settings import Settings
from dsh_steward.worker.jobs import logs, queue, reports, runner
from dsh_steward.worker.jobs.connection import RedisConnection
from dsh_steward.worker.state import jobs
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction import recovery
from tests.support.homes import LOG_NAME, read_rows

JOB = "the-job"
COMMIT = "INSERT INTO journal"
WRITES = ("rename", "replace", "link", "symlink", "unlink", "mkdir", "rmdir", "truncate", "chmod", "pwrite")
LOOKS = ("open", "stat", "lstat", "listdir", "scandir", "fsync", "pread")
WATCHED_SQL = (COMMIT, "DELETE FROM journal", "DELETE FROM outbox", "DELETE FROM tasks")
ERRORS = (errno.EIO, errno.EACCES, errno.ENFILE, errno.ENOSPC)

# A test takes `sample`: how many of the faults to try, or None for every one.
samples = pytest.mark.parametrize("sample", [10, pytest.param(None, marks=pytest.mark.long)])


@dataclass
class Scenario:
    request: object
    erases: bool = False  # so sessions may go for good
    is_atomic: bool = True  # a job that fails has changed nothing; otherwise a retry must complete it
    describe_more: Callable[[], object] = lambda: None  # what else it changes, such as a project's files


def drive(home, redis_server, scenario, sample):
    """Faults the job at each call, and then the recovery from a kill before and after its commit."""
    bench = _Bench(home, redis_server, scenario)
    bench.run(lambda steward: queue.submit(steward, scenario.request, "test", JOB))
    start, before = bench.save("start"), bench.describe()
    calls = bench.run(_work)
    bench.expect(before)
    trials = [(start, calls, at, is_kill) for at, is_kill in _faults(calls)]
    commit = next((at for at, call in enumerate(calls) if call == COMMIT), None)
    for killed_at in () if commit is None else _turning_points(calls, commit):
        bench.load(start)
        bench.run(_work, killed_at, is_kill=True)
        crashed = bench.save(f"killed-{killed_at}")
        again = bench.run(_work)
        trials += [(crashed, again, at, is_kill) for at, is_kill in _faults(again)]
    if sample:
        chance = random.Random(1)
        kills, errors = ([trial for trial in trials if trial[3] is kind] for kind in (True, False))
        trials = [
            each for some in (kills, errors) for each in chance.sample(some, min(sample // 2, len(some)))
        ]
    for saved, its_calls, at, is_kill in trials:
        bench.load(saved)
        try:
            bench.run(_work, at, is_kill=is_kill)
            bench.check()
        except AssertionError as error:
            error.add_note(
                f"from {saved.name}, {'killed' if is_kill else 'error'} at call {at}: {its_calls[at]}"
            )
            raise
    return len(trials)


def _faults(calls):
    """A kill before a look is the same as one before the next write."""
    kills = [(at, True) for at, call in enumerate(calls) if call.startswith((*WRITES, "write", *WATCHED_SQL))]
    return kills + [(at, False) for at in range(len(calls))]


def _turning_points(calls, commit):
    later = [at for at, is_kill in _faults(calls) if is_kill and at > commit]
    return sorted({commit, later[0], later[min(1, len(later) - 1)], later[len(later) // 2]})


def _work(steward):
    """As a command does: recover, and run the job to its end."""
    connection = RedisConnection(steward)
    recovery.recover(steward)
    for _ in range(50):
        if not jobs.unfinished(steward.state):
            break
        for task in queue.ready(steward):
            runner.run_task(steward, connection, task.id)
    recovery.recover(steward)
    steward.audit.flush()


class _Bench:
    def __init__(self, home, redis_server, scenario):
        self._home, self._redis, self._scenario = home, redis_server, scenario
        self._saves = home.base.with_name(f"{home.base.name}-saved")
        self._saves.mkdir()
        for module in pkgutil.walk_packages(
            worker.__path__, f"{worker.__name__}."
        ):  # once, not in each child
            if (
                module.name.split(".")[2] not in ("__main__", "cli", "web", "service")
                and "conda" not in module.name
            ):
                importlib.import_module(module.name)

    def save(self, name):
        return shutil.copytree(self._home.base, self._saves / name, symlinks=True, ignore=_not_the_tests)

    def load(self, saved):
        for name in set(os.listdir(self._home.base)) - set(_not_the_tests(None, os.listdir(self._home.base))):
            path = self._home.base / name
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.copytree(saved, self._home.base, symlinks=True, dirs_exist_ok=True)

    def run(self, act, fault_at=None, *, is_kill=False):
        """Returns the calls that it made."""
        self._redis.client.flushall()  # spares the wait for a dead process's locks
        output = self._saves / "output.json"
        if not (child := os.fork()):
            self._in_child(act, _Faults(self._home.base, fault_at, is_kill), output)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if fault_at is not None:
            return None
        assert status == 0, output.read_text()
        self._answer, calls = json.loads(output.read_text())
        return calls

    def _in_child(self, act, faults, output):
        try:
            logs.configure(verbose=False)
            queue.SHORTEST_PAUSE_MS = queue.LONGEST_PAUSE_MS = queue.CONTENDED_PAUSE_MS = 0
            faults.install()
            answer = act(
                Steward(Home(self._home.root), Settings(processes_visible=True, redis_url=self._redis.url))
            )
            output.write_text(json.dumps([answer, faults.calls]))
            os._exit(0)
        except BaseException:
            output.write_text(traceback.format_exc())
        finally:
            os._exit(1)

    def expect(self, before):
        self._before, self._after = before, self.describe()
        self._events = self._audited()
        assert self._finish()["state"] == "done" and self._after != before and self._events

    def check(self):
        self._home.assert_dsh_would_accept()
        self._assert_whole()
        job = self._finish()
        assert not list(self._home.sessions.glob(".steward/*/")), "staging is left"
        if job["state"] != "done":
            assert job["state"] in ("failed", "refused"), job
            if self._scenario.is_atomic:
                assert (self.describe(), self._audited()) == (self._before, []), job
                assert not any(result["ok"] and "reason" not in result for result in job["results"]), job
            self.run(
                lambda steward: (queue.submit(steward, self._scenario.request, "test"), _work(steward))[0]
            )
            if self._scenario.is_atomic:
                return  # a second job gives what it creates another id
        assert self.describe() == self._after, (job, self.describe(), self._after)
        assert self._audited() == self._events, job

    def _finish(self):
        def finish(steward):
            _work(steward)
            job = jobs.get(steward.state, JOB)
            return {"state": job.state} | reports.report(steward.state, job)

        self.run(finish)
        return self._answer

    def _assert_whole(self):
        """Each history that there was is somewhere, as the start of a log."""
        everywhere = [_said(path) for path in _logs(self._home.root)]
        for said in () if self._scenario.erases else self._before["histories"]:
            assert any(each[: len(said)] == said for each in everywhere), "a session is lost"

    def describe(self):
        home = self._home
        registry = home.registry()
        return {
            "histories": sorted(_said(path) for path in _logs(home.root) if ".steward" not in path.parts),
            "stored": sorted(str(path.relative_to(home.sessions)) for path in _logs(home.sessions)),
            "trash": len(list(home.root.glob("steward/trash/*/entry.json"))),
            "members": {
                each["path"]: each["sessionIds"] for each in registry["tables"]["workspaces"].values()
            },
            "marks": [
                sorted(registry["global"][name]) for name in ("archivedSessionIds", "pinnedSessionIds")
            ],
            "more": self._scenario.describe_more(),
        }

    def _audited(self):
        """What the audit says was done. It must have neither a gap nor a double."""
        files = sorted((self._home.root / "steward/audit").glob("*.jsonl"))
        records = [json.loads(line) for file in files for line in file.read_text().splitlines()]
        assert [record["seq"] for record in records] == list(range(1, len(records) + 1))
        first = next((at for at, record in enumerate(records) if record["job"] == JOB), len(records))
        done = [
            each for each in records[first:] if each["outcome"] == "done" and each["event"] != "job.finished"
        ]
        return sorted([each["event"], each["session_id"] or ""] for each in done)


def _not_the_tests(_, names):
    return [
        name
        for name in names
        if name in ("appendonlydir", "run", "reserve") or name.endswith((".log", ".rdb"))
    ]


def _logs(root):
    return [path for path in root.rglob("*.jsonl*") if LOG_NAME.fullmatch(path.name)]


def _said(path):
    """Each event's type, and its text if it is a message. A log that cannot be read counts as its bytes."""
    try:
        rows = read_rows(path)[1:]
        return [f"{row['type']} {row['data'].get('content', '')}" for row in rows]
    except Exception:
        return [path.read_bytes().hex()]


class _Faults:
    """Counts the calls that touch the test's folders, other than our locks and rebuildable indexes."""

    def __init__(self, base, fault_at, is_kill):
        self._base, self._fault_at, self._is_kill = f"{base}/", fault_at, is_kill
        self.calls = []

    def install(self):
        for name in (*WRITES, *LOOKS):
            setattr(os, name, self._wrapped(name, getattr(os, name)))
        builtins.open = io.open = self._wrapped("open", io.open)
        real_connect = sqlite3.connect
        step = self._step

        class Connection(sqlite3.Connection):
            def executemany(self, sql, rows):
                if call := next((each for each in WATCHED_SQL if sql.startswith(each)), None):
                    step(call, sqlite3.OperationalError("disk I/O error"))
                return super().executemany(sql, rows)

        sqlite3.connect = lambda *words, **options: real_connect(*words, factory=Connection, **options)

    def _wrapped(self, name, real):
        def call(target, *words, **options):
            path = self._path_of(options.get("dir_fd", target))
            if path.startswith(self._base) and "/steward/run" not in path and "/steward/cache" not in path:
                mode = words[0] if name == "open" and words else 0
                writes = mode & os.O_CREAT if isinstance(mode, int) else "r" not in mode or "+" in mode
                number = ERRORS[len(self.calls) % (4 if writes or name in WRITES else 3)]
                label = f"{'write' if writes else name} {path.removeprefix(self._base)}"
                self._step(label, OSError(number, os.strerror(number), path))
            return real(target, *words, **options)

        return call

    @staticmethod
    def _path_of(target):
        if not isinstance(target, int):
            return "" if target is None else os.fsdecode(target)
        try:
            return os.readlink(f"/proc/self/fd/{target}")
        except OSError:
            return ""

    def _step(self, label, error):
        self.calls.append(label)
        if len(self.calls) - 1 == self._fault_at:
            if self._is_kill:
                os.kill(os.getpid(), signal.SIGKILL)
            raise error
