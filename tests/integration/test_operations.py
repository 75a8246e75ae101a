"""Running it for a team: health, dead letters, shared and secured Redis, and the files in `deploy/`."""

import json
import os
import plistlib
import re
import shlex
import subprocess
import urllib.request
from pathlib import Path

import psutil

from tests.support import queues
from tests.support.processes import COMMAND, RedisServer, free_port, program, stop, until

PROJECT = Path(__file__).parents[2]


def test_status_is_a_health_check_and_the_private_redis_is_revived(home, steward):
    session, port = home.add(), free_port()
    steward("status", status=1)
    worker = steward.serve("worker", "--metrics-port", port)
    steward("status", status=1), steward("status", "--check", "worker", "--check", "redis")
    steward.serve("watch")
    assert steward.json("status")["queues"].keys() >= {"jobs", "session-created", "file-changed"}

    psutil.Process(steward.redis().info()["process_id"]).kill()
    steward("archive", session)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"http://127.0.0.1:{port}/metrics"
    ) as page:
        assert 'dsh_steward_jobs{state="done"} 1.0' in page.read().decode()
    worker.kill(), worker.wait()
    assert steward.json("status", status=1)["workers"] == 0


def test_malformed_messages_become_dead_letters_and_a_repeat_runs_once(home, steward):
    source = home.add()
    steward.serve("worker")
    found = steward.json("status", status=1)
    request = {"kind": "relocate", "picks": [{"session": source, "seq": 3}], "to": home.project("beta")}
    twice = [("jobs", queues.submission(found["home_id"], "mine", request))] * 2
    for queue, body in [*queues.MALFORMED, *twice]:
        queues.push(steward.redis(), found["namespace"], queue, body)
    until(
        lambda: (
            sorted(job["state"] for job in steward.json("jobs"))
            == ["done"] + ["failed"] * len(queues.MALFORMED)
        )
    )
    assert len(home.members(home.project("beta"))) == 1
    dead = next(job for job in steward.json("jobs") if job["kind"] == "dead_letter")
    assert "holds no request" in steward("jobs", "retry", dead["id"], status=1).stderr
    assert len(steward.audit("--event", "message.rejected")) == len(queues.MALFORMED)


def test_homes_share_a_redis_and_no_message_reaches_another_home(home, steward, second, redis_server):
    for command in (steward, second):
        command.home.add(id="session-same")
        command.environment["DSH_STEWARD_REDIS_URL"] = redis_server.url
        command.serve("worker")
    ours, theirs = (command.json("status", status=1) for command in (steward, second))
    misaddressed = queues.submission(theirs["home_id"], "lost", {"kind": "archive", "ids": ["session-same"]})
    queues.push(redis_server.client, ours["namespace"], "jobs", misaddressed)
    escape = f"../../second/home/sessions/{second.home.folder('session-same').parent.name}"
    queues.push(
        redis_server.client,
        ours["namespace"],
        "file-changed",
        queues.envelope("file-changed", folders=[escape, "../.."]),
    )
    (dead,) = until(lambda: steward.json("jobs"))
    assert "another home" in dead["error"] and home.archived() == second.home.archived() == set()
    steward("jobs", "retry", dead["id"])
    assert (home.archived(), second.home.archived(), second.audit()) == ({"session-same"}, set(), [])


def test_a_password_and_tls_work_and_the_password_is_never_printed(home, steward, tmp_path):
    key, certificate, port = tmp_path / "key.pem", tmp_path / "certificate.pem", free_port()
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    making = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate, *subject]
    subprocess.run([program("openssl"), *making], check=True, capture_output=True)
    tls = [
        "--tls-port",
        port,
        "--tls-cert-file",
        certificate,
        "--tls-key-file",
        key,
        "--tls-auth-clients",
        "no",
    ]
    server = RedisServer(tmp_path, "--requirepass", "hunter2", *tls)
    try:
        url = f"rediss://:hunter2@127.0.0.1:{port}/0?ssl_ca_certs={certificate}"
        outputs = [
            steward("archive", home.add(), "--redis-url", url),
            steward("status", "--redis-url", url, "--check", "redis"),
            steward("sweep", "--redis-url", url.replace("hunter2", "hunter2-wrong"), status=1),
            steward("sweep", "--redis-url", url.partition("?")[0], status=1),
        ]
    finally:
        server.kill()
    assert len(home.archived()) == 1 and "certificate" in outputs[3].stderr
    assert not any("hunter2" in done.stdout + done.stderr for done in outputs)


def test_sigterm_in_the_middle_of_a_job_loses_nothing_and_leaves_no_child(home, steward):
    ids = {home.add(attach=False) for _ in range(1000)}
    run = steward.serve("run", env={"DSH_STEWARD_THREADS": "1"})
    children = psutil.Process(run.pid).children(recursive=True)
    job = steward(
        "move", "--from", home.project("alpha"), "--to", home.project("beta"), "--no-wait"
    ).stdout.strip()
    until(lambda: list(home.sessions.glob(".steward/*")), pause=0.001)
    assert stop(run) == 0
    assert children and not any(child.is_running() for child in children)
    assert home.assert_dsh_would_accept() == ids and not list(home.sessions.glob(".steward/*"))
    steward("jobs", "wait", job)
    assert set(home.members(home.project("beta"))) == ids


def test_the_compose_file_is_valid_and_its_commands_work_as_plain_processes(home, steward, tmp_path):
    values = {
        "DSH_HOME": str(home.root),
        "PROJECTS": str(home.base),
        "DSH_OWNER": "1234:1234",
        "DSH_STEWARD_AUTO_ARCHIVE": "true",
    }
    checked = [program("docker-compose"), "--file", PROJECT / "compose.yaml", "config", "--format", "json"]
    services = json.loads(
        subprocess.run(checked, env=os.environ | values, capture_output=True, check=True).stdout
    )["services"]
    assert all("healthcheck" in service and "ports" not in service for service in services.values())
    old = [home.add(days=days) for days in range(40, 10, -1)]

    server = RedisServer(tmp_path, *services.pop("redis")["command"][1:])
    try:
        started = {}
        for name, service in services.items():
            assert (
                service["user"] == "1234:1234"
                and service["environment"]["DSH_STEWARD_PROCESSES_VISIBLE"] == "false"
            )
            local = {"DSH_STEWARD_REDIS_URL": server.url, "DSH_STEWARD_PROCESSES_VISIBLE": "true"}
            environment = {key: value for key, value in service["environment"].items() if value} | local
            started[name] = steward.spawn(*service["command"], env=environment)
            _, _, *check = service["healthcheck"]["test"]
            until(
                lambda check=check, environment=environment: (
                    not steward(*check, env=environment, status=None).returncode
                )
            )
        home.add(days=0)
        until(lambda: old[0] in started["audit"].output())
        assert home.archived() == {old[0]}
        assert [stop(process) for process in started.values()] == [0, 0, 0]
    finally:
        steward.close()
        server.kill()


def test_the_systemd_unit_and_the_launchd_agent_are_valid_and_start_the_service(steward, tmp_path):
    unit = (PROJECT / "deploy/dsh-steward.service").read_text().replace("%h/.local/bin/dsh-steward", COMMAND)
    (tmp_path / "dsh-steward.service").write_text(unit)
    verify = [program("systemd-analyze"), "--user", "verify", tmp_path / "dsh-steward.service"]
    done = subprocess.run(
        verify, env=os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)}, capture_output=True, text=True
    )
    assert done.returncode == 0 and "dsh-steward" not in done.stderr
    _, *words = shlex.split(unit.partition("ExecStart=")[2].splitlines()[0])
    agent = plistlib.loads((PROJECT / "deploy/dsh-steward.plist").read_bytes())
    assert shlex.split(agent["ProgramArguments"][-1])[2:3] == words
    assert stop(steward.serve(*words)) == 0


def test_the_documented_acl_is_enough_and_a_narrower_one_fails_the_status(home, steward, redis_server):
    session, namespace = home.add(), steward.inside.namespace
    rights = re.search(r">PASSWORD (.*) ~", (PROJECT / "docs/deployment.md").read_text())[1].split()
    for user, keys in (("narrow", f"~{namespace}:*"), ("steward", f"~{namespace}*")):
        redis_server.client.execute_command("ACL", "SETUSER", user, "on", ">secret", *rights, keys)
    url = redis_server.url.replace("//", "//{}:secret@")
    assert (
        f"~{namespace}*"
        in steward("status", "--check", "redis", "--redis-url", url.format("narrow"), status=1).stdout
    )
    steward("archive", session, "--redis-url", url.format("steward"))


def test_a_users_own_worker_module_is_never_run(home, steward, tmp_path):
    (tmp_path / "worker.py").write_text("raise SystemExit('the wrong worker')")
    session = home.add()
    job = steward("archive", session, "--no-wait", cwd=tmp_path, env={"PYTHONPATH": "."}).stdout.strip()
    until(lambda: steward.job(job)["state"] == "done")
