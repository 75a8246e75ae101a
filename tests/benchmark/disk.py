"""Renaming a project, measuring the home, and erasing, on a home with subagents and attachments."""

import os
import shutil

from tests.benchmark import bare, corpus
from tests.benchmark.interfaces import Running
from tests.benchmark.measure import command, process, timed
from tests.support import belongings
from tests.support.processes import program

BATCH = 1000
ATTACHMENT_BYTES = 50_000
INTERFACES = ("command", "queue", "HTTP")


def fill(home, sessions):
    """A tenth are in the project `mono`. Every fifth has a file of its own, and every other is a subagent."""
    prose, registry, groups = corpus.Prose(sessions), home.registry(), {}
    for number in range(sessions // 2):
        project = f"mono/part-{number // 10 % 10}" if number % 10 == 0 else f"project-{number % 10}"
        parts = [belongings.store_file(home, os.urandom(ATTACHMENT_BYTES))] if number % 25 < 10 else []
        session = belongings.add_with(home, *parts, prompt=prose(1500), project=project, attach=False)
        home.add_child(session, project, prompts=[prose(1500)])
        groups.setdefault(home.project(project), []).append(session)
    for path, ids in groups.items():
        home.attach(path, ids, registry)
    home.save_registry(registry)
    os.sync()
    return groups


def run(table, steward, sessions=10_000):
    home = steward.home
    groups = fill(home, sessions)
    steward("list", "--json")
    decoding = bare.decode(list(home.sessions.glob("*/*/*.zstd")))
    counting = process([program("du"), "-s", home.root], repeats=3)[0]
    table.costs("First `usage`", "decoding", command(steward, "usage", "--json"), decoding)
    table.costs("`usage`", "`du`", command(steward, "usage", "--json", repeats=3), counting)
    steward.serve("run", "--no-bridge")
    running = Running(steward)

    def through(via, request, *words):
        os.sync()
        if via == "command":
            return command(steward, *words, "--json", stdin="\n".join(request.get("ids", ())))
        return (running.queue if via == "queue" else running.http)(request)

    old = str(home.base / "mono")
    copying = bare.copy(list(home.sessions.glob("*mono*/*/*.zstd")), home.base / "copies")
    for via in INTERFACES:
        new = str(home.base / f"renamed-by-{via}")
        os.rename(old, new)
        request = {"kind": "move_project", "source": old, "to": new}
        moving = through(via, request, "move", "--from", old, "--to", new)
        table.costs(f"Renaming a project of a tenth of them, {via}", "copy, sync, rename", moving, copying)
        old = new

    others = (ids for path, ids in groups.items() if "mono" not in path)
    for via, ids in zip(INTERFACES, others, strict=False):
        ids = ids[: BATCH // 2]
        running.http({"kind": "archive", "ids": ids})
        running.http({"kind": "delete", "ids": ids, "confirm": True})
        copy = shutil.copytree(home.root / "steward/trash", home.base / "trash")
        os.sync()
        removing = timed(lambda copy=copy: (shutil.rmtree(copy), os.sync()))
        erasing = through(
            via, {"kind": "empty_trash", "ids": ids, "confirm": True}, "trash", "empty", "--yes"
        )
        table.costs(
            f"Erasing up to {BATCH:,}, {via}",
            "removing their folders, and `du`",
            erasing,
            removing + counting,
        )
    for via in INTERFACES:
        belongings.store_file(home, os.urandom(ATTACHMENT_BYTES))
        reclaiming = through(via, {"kind": "reclaim", "confirm": True}, "usage", "reclaim", "--yes")
        table.costs(f"`usage reclaim`, {via}", "`du`", reclaiming, counting)
