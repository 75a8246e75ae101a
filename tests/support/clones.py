"""Real git, for projects that carry their sessions."""

import subprocess

from tests.support.processes import program


def git(folder, *words, check=True):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    command = [program("git"), *identity, "-C", str(folder), *map(str, words)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done.stdout


def commit(folder):
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message", "sessions")


def pull(target, source):
    """With no help for conflicts: there must be none."""
    git(target, "pull", "--no-rebase", "--no-edit", source, "main")


def changes(folder):
    return git(folder, "status", "--porcelain", "--untracked-files=all").splitlines()


def make_clones(one_home, other_home):
    """Two clones at different paths."""
    one, other = one_home.project("shop"), str(other_home.base / "elsewhere" / "store")
    git(one, "init", "--initial-branch", "main")
    commit(one)
    git(one_home.base, "clone", one, other)
    return one, other
