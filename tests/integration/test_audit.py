import hmac
import json
import re
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.support.processes import until

FIELDS = {
    "version",
    "seq",
    "id",
    "time",
    "home",
    "event",
    "session_id",
    "job",
    "cause",
    "outcome",
    "reason",
    "before",
    "after",
}


def seqs(records):
    return [record["seq"] for record in records]


@pytest.fixture
def shared(steward, redis_server):
    steward.environment["DSH_STEWARD_REDIS_URL"] = redis_server.url
    return redis_server


def streamed(steward, server):
    key = steward.json("status", status=None)["namespace"] + ":audit"
    return [json.loads(fields[b"record"]) for _, fields in server.client.xrange(key)]


def test_changes_refusals_and_outside_changes_are_recorded_with_no_text(home, steward):
    session, removed = home.add(title="Secret title", prompts=["secret words"]), home.add()
    steward.serve("run")
    steward("rename", session, "Secret again")
    steward("relocate", session, "--seq", 3, "--to", "alpha", "--title", "Secret too")
    job = steward.json("restore", session, status=1)["job"]
    for change, event in (
        (lambda: home.add(days=0), "session.created"),
        (lambda: home.mark(archived=[session]), "session.archived"),
        (lambda: home.mark(archived=[]), "session.restored"),
        (lambda: shutil.rmtree(home.folder(removed)), "session.removed"),
    ):
        change()
        (record,) = until(lambda event=event: steward.audit("--event", event))
        assert (record["cause"], record["outcome"], record["job"]) == ("outside", "observed", None)
    records = steward.audit()
    assert all(record.keys() == FIELDS for record in records) and "secret" not in json.dumps(records).lower()
    assert all(isinstance(value, str | int | None) for record in records for value in record.values())
    assert [(each["event"], each["outcome"]) for each in steward.audit("--job", job)] == [
        ("restore.refused", "refused"),
        ("job.finished", "refused"),
    ]


def test_filters_and_following_reach_across_rotated_files(home, steward):
    ids = [home.add() for _ in range(3)]
    home.configure("audit_file_mb = 0.0001")
    follower = steward.spawn("audit", "--follow", "--json", "--event", "session.*")
    for session in ids:
        steward("archive", session)
    assert len(list((home.root / "steward/audit").iterdir())) > 3
    assert seqs(steward.audit()) == seqs(steward.audit("--since", "1h")) == [1, 2, 3, 4, 5, 6]
    assert seqs(steward.audit("--session", ids[1][8:16])) == [3] and seqs(
        steward.audit("--after-seq", 4)
    ) == [5, 6]
    assert steward.audit("--until", "2020-01-01") == []
    until(lambda: [json.loads(line)["session_id"] for line in follower.output().splitlines()] == ids)


def test_half_a_line_left_by_a_crash_is_replaced(home, steward):
    session = home.add()
    steward("archive", session)
    (file,) = (home.root / "steward/audit").iterdir()
    file.write_bytes(file.read_bytes() + b'{"version":1,"seq":3,')
    steward("restore", session)
    assert seqs(map(json.loads, file.read_text().splitlines())) == [1, 2, 3, 4]


def test_the_feed_catches_up_after_an_outage_and_after_a_wipe(home, steward, shared):
    session = home.add()
    steward.serve("worker")
    steward("archive", session)
    shared.kill()
    waiting = steward.json("restore", session, "--patience", 0, status=3)
    assert "Redis at" in waiting["waiting_for"] and "down" in steward("status", status=1).stdout
    shared.start()
    steward("jobs", "wait", waiting["job"], "--patience", 30)
    until(lambda: len(streamed(steward, shared)) == 4)
    shared.client.flushall()
    until(lambda: streamed(steward, shared) == steward.audit())


def test_a_group_resumes_takes_over_and_is_told_when_it_fell_behind(home, steward, shared):
    ids = [home.add() for _ in range(9)]
    home.configure("audit_stream_length = 4")
    steward("archive", ids[0])
    assert seqs(steward.audit("--group", "g")) == [1, 2] and steward.audit("--group", "g") == []

    steward("archive", ids[1])
    key = steward.json("status", status=None)["namespace"] + ":audit"
    shared.client.xreadgroup("g", "died", {key: ">"})
    assert steward.audit("--group", "g") == []
    assert seqs(until(lambda: steward.audit("--group", "g", "--takeover-seconds", 1))) == [3, 4]

    steward("archive", *ids[2:])
    done = steward("audit", "--json", "--group", "g")
    assert seqs(map(json.loads, done.stdout.splitlines())) == [9, 10, 11, 12]
    assert "records 5 to 8" in done.stderr and "--after-seq 4" in done.stderr


def test_the_webhook_is_signed_in_order_and_holds_up_nothing(home, steward):
    received, is_up = [], threading.Event()

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            expected = hmac.digest(
                b"s3", self.headers["X-Steward-Timestamp"].encode() + b"." + body, "sha256"
            )
            accepted = is_up.is_set()
            received.append(
                (
                    json.loads(body)["seq"],
                    accepted,
                    self.headers["X-Steward-Signature"] == f"sha256={expected.hex()}",
                )
            )
            self.send_response(204 if accepted else 503)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        ids = [home.add(), home.add()]
        home.configure(f'webhook_url = "http://127.0.0.1:{server.server_port}/"\nwebhook_secret = "s3"')
        steward.serve("worker")
        steward("archive", *ids)
        until(lambda: len(received) >= 2)
        is_up.set()
        until(lambda: received[-1][0] == 3)
        server.shutdown()
    assert [seq for seq, accepted, _ in received if accepted] == [1, 2, 3]
    assert {seq for seq, accepted, _ in received if not accepted} == {1} and all(
        signed for *_, signed in received
    )


def test_the_programs_in_the_docs_run(home, steward, shared):
    consumer, submitter = re.findall(
        r"```python\n(.*?)```", Path(__file__).parents[2].joinpath("docs/audit.md").read_text(), re.DOTALL
    )
    session = home.add()
    steward.serve("worker")
    place = (shared.url, steward.json("status", status=None)["home_id"])
    reading = steward.spawn(*place, prefix=(sys.executable, "-u", "-c", consumer))
    job = steward(*place, session, prefix=(sys.executable, "-c", submitter)).stdout.strip()
    until(lambda: f"session.archived {session}" in reading.output())
    assert home.archived() == {session} and until(lambda: steward.job(job)["state"] == "done")
