"""Finding a dsh, with real processes that only look like one."""

import os
import shutil
import subprocess

import pytest

from dsh_steward.worker.host import processes


@pytest.mark.parametrize(
    ("command", "is_dsh"),
    [
        (["node", "/usr/local/bin/dsh", "web"], True),
        (["node", "--require", "x.js", "/lib/node_modules/@deepseek-ai/dsh/lib/bin.js"], True),
        (["/venv/runtime/deepseek-harness-sdk-runtime-linux-x64", "--profile", "sdk"], True),
        (["/Applications/DeepSeek Harness.app/Contents/MacOS/DeepSeek Harness"], True),
        (["python3", "/venv/bin/dsh", "web"], True),
        (["python3", "/venv/bin/dsh-steward", "--home", "/srv/dsh"], False),
        (["vim", "/srv/dsh"], False),
    ],
)
def test_which_command_lines_are_a_dsh(command, is_dsh):
    assert processes._is_dsh(command) is is_dsh


def test_a_dsh_counts_only_for_the_home_that_it_uses(tmp_path):
    for name in ("one", ".dsh"):
        (tmp_path / name).mkdir()
    environments = {"one": {"DSH_HOME": "one"}, ".dsh": {"HOME": str(tmp_path)}}
    started = {
        name: subprocess.Popen(
            ["dsh"], executable=shutil.which("cat"), stdin=subprocess.PIPE, env=environment, cwd=tmp_path
        )
        for name, environment in environments.items()
    }
    try:
        for name, process in started.items():
            found = processes.dsh_processes(tmp_path / name)
            assert (
                process.pid in [each.pid for each in found]
                and len({each.pid for each in found} & {each.pid for each in started.values()}) == 1
            )
            assert process.pid not in [each.pid for each in processes.unrelated(found, [os.getpid()])]
    finally:
        for process in started.values():
            process.communicate()


@pytest.mark.parametrize(("mount", "is_shared"), [(("/", "overlay"), False), (("/dsh", "ext4"), True)])
def test_a_home_mounted_into_a_container_may_have_a_dsh_out_of_sight(tmp_path, monkeypatch, mount, is_shared):
    monkeypatch.setattr(processes, "_CONTAINER_MARKS", [str(tmp_path)])
    monkeypatch.setattr(processes, "_mount_of", lambda _: mount)
    assert processes.is_mounted_into_container(tmp_path) is is_shared
