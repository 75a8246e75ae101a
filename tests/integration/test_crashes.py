"""Kills the worker with SIGKILL before each of its writes in turn."""

import json
import signal
from itertools import count

import pytest

from tests.support.homes import ScratchHome
from tests.support.processes import Steward, with_hook

# A step is a write to the store, the trash or the audit, or a commit of the journal or the outbox.
KILLER = """
import os, signal, sqlite3, sys
steps = iter(range({step}))
def step():
    if next(steps, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
def hook(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in ("os.rename", "os.remove", "shutil.rmtree"):
        if any(part in str(arguments[0]) for part in ("/sessions/", "/storages/", "/trash/", "/audit/")):
            step()
def connect(*arguments, real=sqlite3.connect, **options):
    connection = real(*arguments, **options)
    watched = ("INSERT INTO journal", "DELETE FROM journal", "DELETE FROM outbox")
    connection.set_trace_callback(lambda sql: sql.startswith(watched) and step())
    return connection
sys.addaudithook(hook)
sqlite3.connect = connect"""


def after_each_kill(tmp_path, redis_server, prepare):
    """Yields the home after each kill, and the same again after its job has been run to its end."""
    for step in count():
        steward = Steward(ScratchHome(tmp_path / str(step)))
        steward.environment["DSH_STEWARD_REDIS_URL"] = redis_server.url
        words, facts = prepare(steward.home)
        status = steward(*words, prefix=with_hook(KILLER.format(step=step)), status=None).returncode
        if status != -signal.SIGKILL:
            assert status == 0 and step >= 5
            return
        steward.home.assert_dsh_would_accept()
        redis_server.client.flushall()  # spares the wait for its locks to expire
        (job,) = steward.json("jobs")  # any command recovers
        assert not list(steward.home.sessions.glob(".steward/*"))
        yield steward, facts, lambda steward=steward, job=job: finish(steward, job["id"])


def finish(steward, job):
    """Returns the audited events, which must have neither a gap nor a double."""
    steward("jobs", "wait", job)
    files = sorted((steward.home.root / "steward/audit").iterdir())
    records = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    assert [record["seq"] for record in records] == list(range(1, len(records) + 1))
    return sorted(record["event"] for record in records)


def family(home):
    parent = home.add(version=3)
    home.add(id=parent, attach=False, title="parent")
    return {each: home.body(each) for each in (parent, home.add_child(parent))}


def test_a_move(tmp_path, redis_server):
    def prepare(home):
        bodies = family(home)
        return ("move", next(iter(bodies)), "--to", home.project("beta")), bodies

    for steward, bodies, finish_job in after_each_kill(tmp_path, redis_server, prepare):
        home, parent = steward.home, next(iter(bodies))
        assert {each: home.body(each) for each in bodies} == bodies
        (cwd,) = {home.header(each)["cwd"] for each in bodies}
        assert home.members(cwd) == [parent]
        assert finish_job() == ["job.finished", "session.moved", "session.moved"]
        assert {each: home.body(each) for each in home.assert_dsh_would_accept()} == bodies
        assert home.members(home.project("beta")) == [parent]


def test_a_delete(tmp_path, redis_server):
    def prepare(home):
        bodies = family(home)
        home.mark(archived=list(bodies)[:1])
        return ("delete", next(iter(bodies)), "--yes"), bodies

    for steward, bodies, finish_job in after_each_kill(tmp_path, redis_server, prepare):
        home, trash = steward.home, steward.home.root / "steward/trash"
        assert (home.assert_dsh_would_accept(), len(list(trash.rglob("*.zstd")))) in (
            (set(bodies), 0),
            (set(), 3),
        )
        assert finish_job() == ["job.finished", "session.deleted", "session.deleted"]
        assert home.archived() == set()
        steward("trash", "restore", next(iter(bodies)))
        assert {each: home.body(each) for each in bodies} == bodies


@pytest.mark.parametrize("target", ["new", "existing"])
def test_a_relocation(tmp_path, redis_server, target):
    def prepare(home):
        where = ("--to", home.project("beta")) if target == "new" else ("--into", home.add("beta"))
        return ("relocate", home.add(prompts=["the fact"]), "--seq", 3, *where), None

    for steward, _, finish_job in after_each_kill(tmp_path, redis_server, prepare):
        assert finish_job() == ["context.relocated", "job.finished"]
        (written,) = steward.home.members(steward.home.project("beta"))
        assert len(steward.home.assert_dsh_would_accept()) == 2
        assert json.dumps(steward.home.events(written)).count("user: the fact") == 1
