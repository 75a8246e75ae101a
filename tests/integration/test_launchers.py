"""Finding a dsh however it was started, with real processes that only look like one."""

import os
import shutil
import subprocess

import psutil
import pytest

from dsh_steward.worker.core import machine, system
from dsh_steward.worker.host import processes
from tests.support import mounts
from tests.support.processes import until

APP = "/Applications/DeepSeek Harness.app/Contents"
PM2 = "/usr/lib/node_modules/pm2/lib/ProcessContainerFork.js"
PACKAGE = "/usr/lib/node_modules/@deepseek-ai/dsh/lib/bin.js"


@pytest.fixture
def start(tmp_path):
    """Any command line will do: the program waits to load a pipe, and never reads its arguments."""
    os.mkfifo(tmp_path / "never.so")
    started = []

    def start(command, cwd="/", **variables):
        environment = {name: str(value) for name, value in variables.items()} | {
            "LD_PRELOAD": str(tmp_path / "never.so")
        }
        started.append(subprocess.Popen(command, executable=shutil.which("true"), env=environment, cwd=cwd))
        until(psutil.Process(started[-1].pid).environ)
        return started[-1].pid

    yield start
    for process in started:
        process.kill()
        process.wait()


def found(home):
    return {process.pid for process in processes.dsh_processes(home.root, home.sessions)}


@pytest.mark.parametrize(
    ("command", "is_dsh"),
    [
        (["node", "/usr/local/bin/dsh", "web"], True),
        (["node", "--require", "x.js", PACKAGE], True),
        (["python3", "/venv/bin/dsh", "web"], True),
        (["/venv/runtime/deepseek-harness-sdk-runtime-linux-x64", "--profile", "sdk"], True),
        (["node", "--import", "tsx/esm", "apps/cli/src/bin.ts", "web"], True),
        (["node", PM2], True),
        ([f"node {PACKAGE}"], True),  # pm2 then sets this as the title
        ([f"{APP}/MacOS/DeepSeek Harness"], True),
        ([f"{APP}/Frameworks/x/DeepSeek Harness Helper (Renderer)", "--type=renderer"], False),
        ([f"{APP}/Frameworks/x/DeepSeek Harness Helper (GPU)"], False),
        (["/opt/dsh/deepseek-harness --type=zygote --no-sandbox"], False),
        (["node", "vite", "/srv/deepseek-harness"], False),
        (["python3", "/venv/bin/dsh-steward", "--home", "/srv/dsh"], False),
        (["vim", "/srv/dsh"], False),
    ],
)
def test_each_launcher_is_found_and_nothing_else(home, start, command, is_dsh):
    assert (start(command, DSH_HOME=home.root, pm_exec_path=PACKAGE) in found(home)) is is_dsh


def test_another_program_under_pm2_is_no_dsh(home, start):
    assert start(["node", PM2], DSH_HOME=home.root, pm_exec_path="/srv/shop/server.js") not in found(home)


def test_the_first_wheel_is_found_by_its_sessions_root_and_changes_wait_for_it(home, steward, start):
    session, wheel = home.add(), ["/venv/runtime/dsh-jsonrpc-agent-pkg-linux-x64"]
    elsewhere, here = start(wheel, DSH_SESSION_ROOT=home.base), start(wheel, DSH_SESSION_ROOT=home.sessions)
    assert found(home) & {elsewhere, here} == {here}
    waiting = steward.json("move", session, "--to", home.project("beta"), "--patience", 0, status=3)
    assert (
        f"process {here}" in waiting["waiting_for"]
        and waiting["waiting_for"] in steward.json("status", status=1)["obstacles"]
    )


def test_a_dsh_counts_only_for_the_home_that_it_uses_by_whatever_path(home, start):
    (home.base / ".dsh").symlink_to(home.root)
    ours = {start(["dsh"], cwd=home.base, DSH_HOME="home"), start(["dsh"], HOME=home.base)}
    other = start(["dsh"], DSH_HOME=home.project("other"))
    assert found(home) & {*ours, other} == ours
    with mounts.mounted("--bind", home.root, home.project("bound")):
        assert start(["dsh"], DSH_HOME=home.project("bound")) in found(home)


def test_the_desktop_apps_helpers_hold_up_nothing_beside_its_bridged_host(home, start):
    host = start(["node", PACKAGE], DSH_HOME=home.root)
    for kind in ("Renderer", "GPU"):
        start([f"{APP}/Frameworks/x/DeepSeek Harness Helper ({kind})", f"--type={kind}"], DSH_HOME=home.root)
    dshs = processes.dsh_processes(home.root)
    assert [each.pid for each in dshs] == [host] and processes.unrelated(dshs, [host]) == []


@pytest.mark.parametrize("error", [OSError, SystemError])
def test_a_process_that_macos_cannot_describe_hides_no_other(home, start, monkeypatch, error):
    dsh, real = start(["dsh"], DSH_HOME=home.root), psutil.Process.cmdline

    def cmdline(process):
        if process.pid != dsh:
            raise error
        return real(process)

    monkeypatch.setattr(psutil, "LINUX", False)
    monkeypatch.setattr(psutil.Process, "cmdline", cmdline)
    assert found(home) == {dsh}


def test_a_path_is_spelt_as_on_a_disk_that_ignores_case(tmp_path, monkeypatch):
    (tmp_path / "Shop").mkdir()
    monkeypatch.setattr(os.path, "samefile", lambda one, other: str(one).lower() == str(other).lower())
    assert system.real_path(f"{tmp_path}/shop") == f"{tmp_path}/Shop"


@pytest.mark.parametrize(("mount", "is_shared"), [(("/", "overlay"), False), (("/dsh", "ext4"), True)])
def test_a_home_mounted_into_a_container_may_have_a_dsh_out_of_sight(tmp_path, monkeypatch, mount, is_shared):
    monkeypatch.setattr(machine, "_CONTAINER_MARKS", [str(tmp_path)])
    monkeypatch.setattr(machine, "_mount_of", lambda _: mount)
    assert machine.is_mounted_into_container(tmp_path) is is_shared
