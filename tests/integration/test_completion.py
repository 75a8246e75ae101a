"""The completion scripts, in the real shells."""

import subprocess

from tests.support.processes import program


def test_bash_completes_commands_options_choices_and_folders(home, steward):
    (home.base / "script").write_text(steward("completion", "bash").stdout)
    home.project("shop")

    def offered(*words):
        ask = 'source ./script; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))'
        ask += '; _shtab_dsh_steward; echo "${COMPREPLY[@]}"'
        line = [program("bash"), "-c", ask, "bash", "dsh-steward", *words]
        return subprocess.run(line, cwd=home.base, capture_output=True, text=True, check=True).stdout.split()

    assert offered("sea") == ["search"]
    assert offered("archive", "--id") == ["--idle"]
    assert offered("list", "--state", "ar") == ["archived"]
    assert offered("trash", "em") == ["empty"]
    assert offered("move", "--to", "sh") == ["shop"]


def test_zsh_takes_its_script(home, steward):
    script = steward("completion", "zsh").stdout
    (home.base / "_dsh-steward").write_text(script)
    load = "fpath=($PWD $fpath); autoload compinit; compinit -u -D"
    load += "; autoload +X _dsh-steward; echo $_comps[dsh-steward]"
    done = subprocess.run([program("zsh"), "-fc", load], cwd=home.base, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("_dsh-steward\n", "") and "--larger" in script
