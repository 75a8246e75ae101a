"""What the first release stored opens whole."""

import fcntl
import signal
import sqlite3
from functools import partial

from tests.support import damage, homes, queues
from tests.support.processes import stop, until, with_hook
from tests.support.released import first_release

KILL_WHILE_PUBLISHING = """
import signal
def hook(event, arguments):
    if event == "os.rename" and "/parked/" in str(arguments[0]):
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)"""
KILL_WHILE_MIGRATING = """
import os, signal, sqlite3
def connect(*words, real=sqlite3.connect, **options):
    connection = real(*words, **options)
    connection.set_trace_callback(lambda sql: "last_seen_new" in sql and os.kill(os.getpid(), signal.SIGKILL))
    return connection
sqlite3.connect = connect"""


def format_of(home):
    connection = sqlite3.connect(home.root / "steward/state.db")
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    connection.close()
    return version


def test_a_home_of_the_first_release_is_finished_and_used(home, steward, redis_server, tmp_path):
    release = first_release(tmp_path / "release")
    steward.environment["DSH_STEWARD_REDIS_URL"] = redis_server.url
    old, old_json = partial(steward, prefix=release()), partial(steward.json, prefix=release())
    alpha, beta, gamma, shop = map(home.project, ("alpha", "beta", "gamma", "shop"))
    home.configure("version = 1\nmax_sessions = 77\n[workspaces.alpha]\nidle_days = 500")
    archived, moved, trashed, waiting, half_moved, ruined = (home.add() for _ in range(6))
    source, mirrored = home.add(prompts=["the picked fact"]), home.add("shop")
    ruined_log = home.log(ruined)
    damage.flip_last_byte(home, ruined)
    ruined_bytes = ruined_log.read_bytes()
    old("doctor", "--fix")
    archive_job, move_job = (
        old_json("archive", archived, trashed)["job"],
        old_json("move", moved, "--to", beta)["job"],
    )
    old("delete", trashed, "--yes"), old("basket", "take", source, 3, "--basket", "notes")
    old("project", "add", shop), old("project", "sync", shop, "--allow-secrets", mirrored)
    with (home.folder(waiting) / "session.lock").open("w") as lease:
        fcntl.flock(lease, fcntl.LOCK_EX)
        waiting_job = old_json("move", waiting, "--to", beta, "--patience", 0, status=3)["job"]
        steward(
            "move", half_moved, "--to", beta, prefix=release(KILL_WHILE_PUBLISHING), status=-signal.SIGKILL
        )
    audit_before = b"".join(file.read_bytes() for file in sorted(home.root.glob("steward/audit/*")))

    steward("jobs", prefix=with_hook(KILL_WHILE_MIGRATING), status=-signal.SIGKILL)
    assert format_of(home) == 1
    status = steward.json("status", status=1)
    assert format_of(home) > 1 and status["rules"]["max_sessions"] == 77
    assert home.header(half_moved)["cwd"] == beta

    redis_server.client.flushall()  # spares the wait for the killed worker's locks
    for message in (
        queues.envelope("run-task", version=1, task=1),
        queues.submission(status["home_id"], "queued", {"kind": "rename", "id": source, "title": "by queue"}),
    ):
        queues.push(redis_server.client, status["namespace"], "jobs", message)
    steward("move", waiting, "--to", gamma)
    assert steward.job(waiting_job)["state"] == "done" and home.header(waiting)["cwd"] == gamma
    steward("jobs", "wait", "queued")
    assert {job["state"] for job in steward.json("jobs")} == {"done"}

    steward("trash", "restore", trashed), steward("undo", archive_job), steward("undo", move_job)
    assert home.archived() == set() and home.header(moved)["cwd"] == alpha
    made = steward.json("relocate", "--basket", "notes", "--to", gamma)["results"][0]["id"]
    assert "the picked fact" in str(home.events(made))
    home.append(mirrored, homes.turn(2, "after the upgrade"))
    assert [each["id"] for each in steward.json("project", "sync", shop)["results"]] == [mirrored]
    assert [file.read_bytes() for file in home.root.glob("steward/quarantine/**/*.zstd")] == [ruined_bytes]
    records = steward.audit()
    assert [record["seq"] for record in records] == list(range(1, len(records) + 1))
    assert steward("audit", "--json").stdout.encode().startswith(audit_before)
    assert {record["home"] for record in records} == {status["home_id"]}


def test_the_records_are_not_migrated_under_a_running_older_worker(home, steward, tmp_path):
    home.add()
    worker = steward.serve("worker", prefix=first_release(tmp_path / "release")())
    assert "stop it first" in steward("jobs", status=1).stderr and format_of(home) == 1
    stop(worker)
    until(lambda: steward("jobs", status=None).returncode == 0)
