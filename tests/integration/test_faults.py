"""Mixed jobs under fire. `FAULT_JOBS=3000 pytest tests/integration/test_faults.py` runs the long form."""

import os
import random
import signal
import time
from pathlib import Path

import psutil

from dsh_steward.worker.jobs import queue
from dsh_steward.worker.queries import trash
from dsh_steward.worker.state import jobs, results
from tests.support import queues
from tests.support.jobs import random_request
from tests.support.processes import until, with_hook

JOBS = int(os.environ.get("FAULT_JOBS", "200"))
SEED = int(os.environ.get("FAULT_SEED", "1"))
JOBS_BETWEEN_FAULTS = 20


def overflow(watcher, home):
    """Overflows the kernel's event queue, and returns a session whose creation was lost with it."""
    limit = Path("/proc/sys/fs/inotify/max_queued_events")
    (observer,) = psutil.Process(watcher.pid).children()
    observer.suspend()
    files = [home.sessions / "noise-a", home.sessions / "noise-b"]
    for number in range(int(limit.read_text()) + 100 if limit.exists() else 20_000):
        files[number % 2].touch()
    created = home.add("overflow", attach=False)
    observer.resume()
    return created


def test_no_session_job_or_record_is_lost(home, steward, redis_server):
    chance, places = random.Random(SEED), [home.project(name) for name in ("a", "b", "c")]
    ids = [home.add(chance.choice("abc"), days=number + 1) for number in range(60)]
    children = {home.add_child(parent, cwd=home.header(parent)["cwd"]): parent for parent in ids[:15]}
    bodies = {each: home.body(each) for each in [*ids, *children]}
    steward.environment["DSH_STEWARD_REDIS_URL"] = redis_server.url
    workers, watcher = [steward.serve("worker") for _ in range(2)], steward.serve("watch")
    ours, accepted = steward.inside, []

    faults = ["worker", "malformed", "redis", "worker", "watcher"]
    for number in range(JOBS):
        accepted.append(queue.submit(ours, random_request(chance, ids, places), "test"))
        if number == JOBS // 2:
            redis_server.client.flushall()
        if number % JOBS_BETWEEN_FAULTS:
            continue
        until(lambda: len(jobs.unfinished(ours.state)) < JOBS_BETWEEN_FAULTS, 120, pause=0.003)
        match faults[number // JOBS_BETWEEN_FAULTS % len(faults)]:
            case "worker":
                workers.pop(0).kill()
                workers.append(steward.spawn("worker"))
            case "watcher":
                watcher.kill()
                watcher = steward.serve("watch")
            case "redis":
                redis_server.kill()
                redis_server.start()
            case "malformed":
                queues.push(redis_server.client, ours.namespace, *chance.choice(queues.MALFORMED))
    until(lambda: not jobs.unfinished(ours.state), 120)
    unseen = overflow(watcher, home)
    until(lambda: steward.audit("--session", unseen))

    assert {jobs.get(ours.state, job).state for job in accepted} <= {"done", "refused"}
    audit = steward.audit()
    assert [record["seq"] for record in audit] == list(range(1, len(audit) + 1))
    assert sorted(each["job"] for each in audit if each["event"] == "job.finished") == sorted(accepted)
    assert [each["session_id"] for each in audit if each["cause"] == "outside"] == [unseen]
    changes = [
        (job, each.id, each.event)
        for job in accepted
        for each in results.of_job(ours.state, job)
        if each.event
    ]
    audited = [(each["job"], each["session_id"], each["event"]) for each in audit]
    assert len(audited) == len(set(audited)) and set(changes) <= set(audited)

    stored = home.assert_dsh_would_accept() - {unseen}
    deleted = [member.id for entry in trash.entries(ours.home) for member in entry.members]
    assert sorted([*stored, *deleted]) == sorted(bodies)
    last = {
        each["session_id"]: each["after"]
        for each in audit
        if each["after"] in ("archived", "visible", "trash")
    }
    assert {each for each, state in last.items() if state == "archived"} == home.archived()
    steward("trash", "restore", *ids, status=None)
    moved = {each["session_id"]: each["after"] for each in audit if each["event"] == "session.moved"}
    for session, body in bodies.items():
        cwd, parent = home.header(session)["cwd"], children.get(session, session)
        assert (
            home.body(session).startswith(body)
            and cwd == moved.get(session, cwd)
            and parent in home.members(cwd)
        )
        blocks = [
            event for event in home.events(session) if "dsh-steward" in str(event["data"].get("source"))
        ]
        assert len(blocks) == sum(each[1:] == (session, "context.relocated") for each in audited)
    until(lambda: redis_server.client.xlen(f"{ours.namespace}:audit") == steward.audit()[-1]["seq"])


def test_a_killed_workers_job_resumes_within_ten_seconds(home, steward):
    session, beta = home.add(), home.project("beta")
    die_holding_the_locks = with_hook("""
import os, signal, sys
def hook(event, arguments):
    if event == "os.rename" and "parked" in str(arguments[1]):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)""")
    doomed = steward.serve("worker", prefix=die_holding_the_locks)
    job = steward("move", session, "--to", beta, "--no-wait").stdout.strip()
    assert doomed.wait(30) == -signal.SIGKILL
    killed_at = time.time()
    steward.serve("worker")
    until(lambda: steward.job(job)["state"] == "done")
    assert steward.job(job)["finished_at"] / 1000 - killed_at < 10 and home.members(beta) == [session]
