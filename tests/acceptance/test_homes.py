"""Which home a dsh belongs to, and what it allows, asked of the real dsh."""

import json
import subprocess

from tests.support import mounts
from tests.support.dsh import Dsh
from tests.support.homes import ScratchHome
from tests.support.processes import Steward, until
from tests.support.released import first_release


def test_a_running_dsh_gets_the_new_bridge_without_a_restart(home, steward, dsh, tmp_path):
    session = home.add()
    steward("bridge", "install", prefix=first_release(tmp_path / "release")())
    dsh.start()
    waiting = steward.json("archive", session, "--patience", 0, status=3)
    assert "bridge install" in waiting["waiting_for"]
    steward.serve("run")
    steward("jobs", "wait", waiting["job"], "--patience", 30)
    assert home.archived() == {session}
    assert "Conversation" in dsh.command(dsh.create(home.project("alpha"), "hello"), "/steward")["text"]


def test_a_copys_dsh_serves_the_copy_with_its_own_root_and_default_permission(home, steward, model, tmp_path):
    session, alpha = home.add(), home.project("alpha")
    steward("bridge", "install")
    copy = ScratchHome(tmp_path / "copy")
    subprocess.run(["cp", "-a", f"{home.root}/.", copy.root], check=True)
    copy.sessions = copy.sessions.rename(copy.base / "elsewhere")
    root = {"id": "session-persistence-jsonl", "config": {"root": str(copy.sessions)}}
    dsh, copys = (
        Dsh(copy, model, patch=[root], environment={"DSH_PERMISSION_MODE": "read-only"}),
        Steward(copy),
    )
    try:
        dsh.start()
        steward("archive", session)
        dsh.workspace(home.project("beta"))  # makes dsh write its registry out again
        assert (home.archived(), copy.archived()) == ({session}, set())

        # The root is on dsh's command line, where only the bridge can learn of it.
        assert f"keeps its sessions in {copy.sessions}" in copys("status", status=1).stdout
        copy.configure(f"sessions_root = {json.dumps(str(copy.sessions))}")
        made = copys.json("relocate", session, "--seq", 3, "--to", alpha)["results"][0]["id"]
        dsh.prompt(made, f"CALL write {json.dumps({'file_path': f'{alpha}/unasked', 'content': 'x'})}")
        assert "read-only" in model.last_tool_result() and not (home.base / "alpha/unasked").exists()
    finally:
        dsh.stop()
        copys.close()


def test_a_relocation_into_an_open_session_on_a_full_disk_waits_and_lands_once(home, steward, dsh):
    with mounts.mounted("-t", "tmpfs", "-o", "size=1m", "none", home.sessions):
        source = home.add(prompts=[" ".join(f"fact{number * 7919 % 10007}" for number in range(2500))])
        steward("bridge", "install")
        target = dsh.start().create(home.project("alpha"), "hello")
        filler = mounts.fill(home.sessions)
        waiting = steward.json("relocate", source, "--seq", 3, "--into", target, "--patience", 0, status=3)
        assert "is the disk full?" in waiting["waiting_for"]
        assert steward.audit("--event", "*relocate*") == []
        filler.unlink()
        steward("jobs", "wait", waiting["job"], "--patience", 30)
        assert dsh.prompt(target, "and now?").count("fact0 ") == 1
        until(lambda: len(steward.audit("--event", "context.relocated")) == 1)
        dsh.stop()
