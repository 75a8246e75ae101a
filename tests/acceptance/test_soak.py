"""Every operation at random beside the real dsh, while the worker, Redis and dsh are killed.

`SOAK_JOBS` and `SOAK_SEED` set its length and its course.
"""

import os
import random
from contextlib import suppress
from http.client import HTTPException
from itertools import cycle

import pytest

from dsh_steward.worker.jobs import queue
from dsh_steward.worker.queries import trash
from dsh_steward.worker.requests.carrying import AddProject, Export, Import, SyncProject
from dsh_steward.worker.requests.deleting import EmptyTrash, Reclaim, Undo
from dsh_steward.worker.requests.moving import MoveProject
from dsh_steward.worker.requests.repairing import Repair
from dsh_steward.worker.requests.writing import New, Pick, Relocate
from dsh_steward.worker.state import jobs
from tests.support.dsh import DshError
from tests.support.jobs import random_request
from tests.support.processes import stop, until

JOBS = int(os.environ.get("SOAK_JOBS", "600"))
SEED = int(os.environ.get("SOAK_SEED", "1"))
JOBS_BETWEEN_FAULTS = 25
ARRIVALS = ("session.created", "session.imported", "session.undeleted", "context.relocated")


def rare_request(chance, ids, places, accepted, bundle):
    return chance.choice(
        [
            MoveProject(*chance.sample(places[1:], 2)),
            Undo(chance.choice(accepted)),
            Undo(chance.choice(accepted)),
            New(chance.choice(places), "made by a job"),
            Relocate([Pick(chance.choice(ids), 3)], to=chance.choice(places)),
            Export(bundle, chance.sample(ids, 5), overwrite=True),
            Import(bundle),
            SyncProject(places[0]),
            EmptyTrash(chance.sample(ids, 10), confirm=True),
            Reclaim(confirm=True),
            Repair(),
        ]
    )


@pytest.mark.long
def test_each_session_exists_once_opens_and_matches_the_audit(home, steward, redis_server, dsh):
    chance, places = random.Random(SEED), [home.project(name) for name in "abcd"]
    ids = [home.add(chance.choice("abcd"), days=number + 1) for number in range(80)]
    children = {home.add_child(parent, cwd=home.header(parent)["cwd"]): parent for parent in ids[:20]}
    bodies = {each: home.body(each) for each in [*ids, *children]}
    steward.environment["DSH_STEWARD_REDIS_URL"] = redis_server.url
    words, ours = ("run", "--auto-archive", "--max-sessions", 20), steward.inside
    run, accepted = steward.serve(*words), [queue.submit(ours, AddProject(places[0]), "test")]
    steward("export", ids[0], "--out", home.base / "out.zip")
    dsh.start()

    faults = cycle(["worker", "redis", "worker", "dsh"])
    for number in range(1, JOBS):
        is_rare = chance.random() < 0.3
        request = rare_request(chance, ids, places, accepted, str(home.base / "out.zip")) if is_rare else None
        accepted.append(queue.submit(ours, request or random_request(chance, ids, places), "test"))
        if chance.random() < 0.2:
            with suppress(DshError, HTTPException):  # as when it is archived, deleted or moving just then
                dsh.send(chance.choice(ids), "a prompt in the middle of it")
        if number % JOBS_BETWEEN_FAULTS == 0:
            until(lambda: len(jobs.unfinished(ours.state)) < JOBS_BETWEEN_FAULTS // 2, 180, pause=0.01)
            match next(faults):
                case "worker":
                    run.kill(), run.wait()
                    run = steward.serve(*words)
                case "redis":
                    redis_server.kill(), redis_server.start()
                case "dsh":
                    dsh.process.kill(), dsh.process.wait(), dsh.start()
    until(lambda: not jobs.unfinished(ours.state), 300)
    stop(run), dsh.restart()

    ended = [jobs.get(ours.state, job) for job in accepted]
    assert [job for job in ended if job.state not in ("done", "refused")] == []
    audit = steward.audit()
    assert [record["seq"] for record in audit] == list(range(1, len(audit) + 1))
    finished = [
        record["job"] for record in audit if record["event"] == "job.finished" and record["cause"] == "test"
    ]
    assert sorted(finished) == sorted(accepted)
    assert [record for record in audit if record["outcome"] == "observed"] == []
    assert_disk_matches(audit, home, ours, dsh, bodies)
    assert [each for each in steward.json("doctor", status=None) if each["severity"] != "notice"] == []


def assert_disk_matches(audit, home, ours, dsh, bodies):
    is_stored, is_archived, cwds, in_trash = dict.fromkeys(bodies, True), {}, {}, set()
    for record in (each for each in audit if each["outcome"] == "done"):
        session, event = record["session_id"], record["event"]
        if event in (*ARRIVALS, "session.deleted"):
            is_stored[session] = event != "session.deleted"
        if event in ("session.deleted", "session.undeleted", "session.erased"):
            (in_trash.add if event == "session.deleted" else in_trash.discard)(session)
        if record["after"] in ("archived", "visible", "trash"):
            is_archived[session] = record["after"] == "archived"
        elif event == "session.imported":
            is_archived.pop(session, None)  # the bundle's mark comes with it
        if event == "session.moved":
            cwds[session] = record["after"]
        elif event in ARRIVALS:
            cwds.pop(session, None)
    stored = home.assert_dsh_would_accept()
    assert stored == {session for session, answer in is_stored.items() if answer} == set(dsh.rows())
    assert in_trash <= {member.id for entry in trash.entries(ours.home) for member in entry.members}
    archived = home.archived()
    for session in stored:
        cwd = home.header(session)["cwd"]
        assert home.body(session).startswith(bodies.get(session, b"")) and cwd == cwds.get(session, cwd)
        assert (session in archived) == is_archived.get(session, session in archived)
        if "origin" in home.header(session):
            assert cwd == home.header(home.header(session)["parentSession"])["cwd"]
        else:
            assert session in home.members(cwd)
            dsh.call(
                "session/page",
                request={"address": {"kind": "session", "sessionId": session}, "throughSeq": -1},
            )
