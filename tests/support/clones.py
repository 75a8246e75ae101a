"""Real git, for projects that carry their sessions."""

import subprocess

from tests.support.processes import program


def git(folder, *words, check=True):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    command = [program("git"), *identity, "-C", str(folder), *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, check=check).stdout


def commit(folder):
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message", "sessions")


def make_pair(first, second):
    """Two clones at different paths, each added in its own home."""
    one, other = first.home.project("shop"), str(second.home.base / "elsewhere" / "store")
    git(one, "init", "--initial-branch", "main")
    commit(one)
    git(first.home.base, "clone", one, other)
    first("project", "add", one)
    second("project", "add", other)
    return one, other


def carry(sender, source, receiver, target):
    """Sync, commit, pull and sync. On a conflict the puller takes the other side."""
    sender("project", "sync", source)
    commit(source)
    git(target, "pull", "--no-rebase", "--no-edit", "--strategy-option", "theirs", source, "main")
    return receiver.json("project", "sync", target)["results"]


def assert_settled(steward, clone):
    before = git(clone, "status", "--porcelain", "-uall"), steward.home.snapshot()
    assert steward.json("project", "sync", clone)["results"] == []
    assert (git(clone, "status", "--porcelain", "-uall"), steward.home.snapshot()) == before
