"""The order of jobs, giving up, and what is kept."""

import fcntl
import signal
from contextlib import contextmanager

import pytest

from dsh_steward.worker.audit.files import Tail
from dsh_steward.worker.core import clock
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import storage
from dsh_steward.worker.jobs import queue
from dsh_steward.worker.requests.archiving import Archive, Restore
from dsh_steward.worker.requests.carrying import AddProject, SyncProject
from dsh_steward.worker.requests.deleting import Undo
from dsh_steward.worker.requests.moving import Move
from dsh_steward.worker.requests.writing import Rename
from dsh_steward.worker.state import jobs as job_records
from tests.support import homes
from tests.support.jobs import Jobs
from tests.support.processes import stalling_at, until, with_hook


@pytest.fixture
def jobs(home, redis_server):
    return Jobs(home, redis_server)


@pytest.fixture
def turn_clock(monkeypatch):
    shift = 0

    def turn(hours):
        nonlocal shift
        shift += round(hours * clock.HOUR_MS)

    monkeypatch.setattr(queue, "now_ms", lambda: clock.now_ms() + shift)
    return turn


@contextmanager
def busy(home, session):
    with (home.folder(session) / "session.lock").open("w") as lease:
        fcntl.flock(lease, fcntl.LOCK_EX)
        yield


def test_jobs_on_one_session_take_effect_in_the_order_asked_and_hold_up_no_other(home, jobs, turn_clock):
    session, other, first, second = home.add(), home.add(), home.project("first"), home.project("second")
    with busy(home, session):
        earlier = jobs.run(Move([session], first))
        later = jobs.run(Move([session[8:16], other], second))
        assert home.members(second) == [other]
        assert later.state == "waiting" and earlier.id in later.waiting_for
    jobs.work()  # the later one is due, and the earlier is not
    assert session not in home.members(second)
    turn_clock(0.01)
    jobs.work()
    assert [jobs.get(job.id).state for job in (earlier, later)] == ["done", "done"]
    assert home.header(session)["cwd"] == second


def test_jobs_that_were_queued_together_keep_their_order_under_several_workers(home, steward):
    session = home.add()
    asked = [queue.submit(steward.inside, kind([session]), "test") for kind in [Archive, Restore] * 15]
    steward.spawn("worker"), steward.spawn("worker")
    until(lambda: not job_records.unfinished(steward.inside.state), 60)
    assert [record["job"] for record in steward.audit("--event", "session.*")] == asked


def test_archives_that_wait_side_by_side_share_one_write_and_each_keeps_its_own_results(
    home, jobs, monkeypatch
):
    one, two, three, hidden, dropped, by_prefix = (home.add() for _ in range(6))
    jobs.run(Archive([hidden]))
    asked = [
        jobs.submit(Archive(ids), cause)
        for ids, cause in [([one], "cli"), ([two, hidden], "queue"), ([dropped], "cli"), ([three], "http")]
    ]
    queue.cancel(jobs.steward, jobs.get(asked.pop(2)))
    odd = [jobs.submit(Archive([name])) for name in (by_prefix[8:20], "nobody", one)]
    writes, write = [], storage.write
    monkeypatch.setattr(storage, "write", lambda *arguments: (writes.append(1), write(*arguments)))
    jobs.work()
    assert home.archived() == {one, two, three, hidden, by_prefix} and len(writes) == 2
    assert [jobs.get(job).state for job in asked + odd] == ["done"] * 4 + ["refused", "done"]
    assert [jobs.changed(jobs.get(job)) for job in asked + odd] == [
        {one},
        {two},
        {three},
        {by_prefix},
        set(),
        set(),
    ]
    assert [jobs.get(job).total for job in asked] == [1, 2, 1]
    jobs.steward.audit.flush()
    records = [line.record for line in Tail(jobs.steward.home.audit).read()]
    assert {(each.job, each.cause) for each in records if each.job in asked} == set(
        zip(asked, ["cli", "queue", "http"], strict=True)
    )
    jobs.run(Undo(asked[1]))
    assert home.archived() == {one, three, hidden, by_prefix}


@pytest.mark.parametrize(("event", "file"), [("os.rename", "workspace.json"), ("open", "audit-")])
def test_jobs_whose_shared_transaction_is_killed_are_each_finished_and_audited_once(
    home, steward, event, file
):
    ids = [home.add() for _ in range(5)]
    asked = [queue.submit(steward.inside, Archive([each]), "test") for each in ids]
    kill = with_hook(f"""
import os, signal, sys
def hook(event, arguments):
    if event == {event!r} and {file!r} in str(arguments):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)""")
    assert steward.spawn("worker", prefix=kill).wait(30) == -signal.SIGKILL
    assert steward.inside.state.column("SELECT starts FROM tasks") == [1] * 5
    steward.serve("worker")
    until(lambda: not job_records.unfinished(steward.inside.state))
    assert home.archived() == set(ids)
    archived = steward.audit("--event", "session.archived")
    assert sorted((each["job"], each["session_id"]) for each in archived) == sorted(
        zip(asked, ids, strict=True)
    )


def test_cancelling_the_earlier_job_lets_the_later_one_go(home, jobs):
    session = home.add()
    with busy(home, session):
        move, archive = jobs.run(Move([session], home.project("beta"))), jobs.run(Archive([session]))
        assert archive.state == "waiting"
        queue.cancel(jobs.steward, move)
        jobs.work()
    assert [jobs.get(job.id).state for job in (move, archive)] == ["cancelled", "done"]


def test_a_long_move_delays_neither_a_sweep_nor_a_rename(home, steward):
    moving, old, named = [home.add("big") for _ in range(101)], home.add(days=9), home.add()
    gate = home.base / "gate"
    stalling = stalling_at(gate, "open", 0, ".zstd.tmp", says="moving")
    with gate.open("w") as closed:
        fcntl.flock(closed, fcntl.LOCK_EX)
        worker = steward.serve("worker", prefix=stalling, env={"DSH_STEWARD_THREADS": "1"})
        move = steward("move", *moving, "--to", home.project("beta"), "--no-wait").stdout.strip()
        until(lambda: "moving" in worker.output())
        steward("rename", named, "meanwhile")
        steward("sweep", "--max-sessions", 1, "--workspace", "alpha")
        assert home.archived() == {old} and steward.job(move)["state"] == "running"
    steward("jobs", "wait", move)


def test_a_small_move_makes_one_trip_to_an_actor_of_its_name(home, steward, redis_server):
    steward.environment["DSH_STEWARD_REDIS_URL"] = redis_server.url
    session = home.add()
    with redis_server.client.monitor() as monitor:
        steward("move", session, "--to", home.project("beta"))
        redis_server.client.echo("the end")
        commands = list(iter(lambda: monitor.next_command()["command"], "ECHO the end"))
    sent = [each for each in commands if each.lower().startswith("hset")]
    assert len(sent) == 1 and '"actor_name":"move"' in sent[0] and ":edits.msgs" in sent[0]


def test_a_suspended_worker_fails_the_status_and_ends_a_commands_wait(home, steward):
    session, run = home.add(), steward.serve("run")
    run.send_signal(signal.SIGSTOP)
    try:
        assert "does not answer" in steward("status", status=1).stdout
        waiting = steward.json("archive", session, "--patience", 0, status=3)
    finally:
        run.send_signal(signal.SIGCONT)
    assert "does not answer" in waiting["waiting_for"]
    until(lambda: home.archived() == {session})


@pytest.mark.parametrize("change", ["request = '{\"kind\": \"x', kind = 'x'", "request_version = 99"])
def test_a_stored_task_that_cannot_be_read_fails_and_stops_nothing(home, steward, change):
    session = home.add()
    job = queue.submit(steward.inside, Archive([session]), "test")
    steward.inside.state.run(f"UPDATE tasks SET {change}")
    steward("rename", session, "the next job")
    assert "cannot be read" in steward.job(job)["error"]


def test_a_waiting_job_goes_on_when_the_clock_is_put_back_and_expires_in_the_end(home, jobs, turn_clock):
    first, second = home.add(), home.add()
    with busy(home, second):
        with busy(home, first):
            freed, stuck = jobs.run(Rename(first, "a")), jobs.run(Rename(second, "b"))
            behind = jobs.run(Archive([second]))
        turn_clock(-5)
        jobs.work()
        assert [jobs.get(job.id).state for job in (freed, stuck)] == ["done", "waiting"]
        turn_clock(30)
        jobs.work()
    assert [jobs.get(job.id).state for job in (stuck, behind)] == ["expired", "expired"]


def test_a_job_id_runs_one_request_once(home, jobs):
    session = home.add()
    for _ in range(2):
        queue.submit(jobs.steward, Rename(session, "once"), "test", "mine")
        jobs.work()
    assert [event["type"] for event in home.events(session)].count("session/title") == 1
    with pytest.raises(Refusal, match="another request"):
        queue.submit(jobs.steward, Archive([session]), "test", "mine")


def test_routine_jobs_are_pruned_by_number_and_the_rest_by_age(home, jobs, turn_clock, monkeypatch):
    monkeypatch.setattr(queue, "KEEP_ROUTINE_JOBS", 2)
    session, alpha = home.add(), home.project("alpha")
    jobs.run(AddProject(alpha))
    for turn in range(2, 7):
        home.append(session, homes.turn(turn, "more"))
        jobs.steward.catalog.refresh()
        assert jobs.changed(jobs.run(SyncProject(alpha), "file-changed"))
        queue.record_dead_letter(jobs.steward, "junk", "queue")

    def kept():
        queue.prune(jobs.steward)
        return sorted(job.kind for job in job_records.recent(jobs.steward.state, 100, uneventful=True))

    assert kept() == ["add_project", "dead_letter", "dead_letter", "sync_project", "sync_project"]
    turn_clock(91 * 24)
    assert kept() == [] and not jobs.steward.state.rows("SELECT * FROM results")


def test_hints_stop_piling_up_with_no_worker_and_none_is_lost(home, steward):
    session = home.add()
    steward("sweep")
    few = with_hook("from dsh_steward.producers import watcher\nwatcher.MAX_QUEUED_HINTS = 3")
    steward.serve("watch", prefix=few)
    key = f"{steward.inside.namespace}:file-changed"

    def append_and_count():
        home.append(session, homes.titled("streaming"))
        return steward.redis().llen(key)

    until(lambda: append_and_count() == 3)
    asked = steward.redis().info("commandstats")["cmdstat_llen"]["calls"]
    polls = 0
    while steward.redis().info("commandstats")["cmdstat_llen"]["calls"] < asked + polls + 2:
        polls += 1  # until the watcher itself has looked twice more
        assert append_and_count() == 3
    home.append(session, homes.titled("the last word"))
    steward.serve("worker")
    until(lambda: steward.inside.catalog.with_ids([session])[session][0].title == "the last word")
