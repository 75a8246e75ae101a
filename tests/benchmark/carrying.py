"""Bundles and mirrors, beside copying the same logs. `python -m tests.benchmark.carrying [SESSIONS [MB]]`."""

import os
import shutil
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from tests.benchmark import bare, corpus, long_logs
from tests.benchmark.interfaces import Running
from tests.benchmark.measure import Table, command
from tests.support import homes
from tests.support.model import Model
from tests.support.processes import Steward

BESIDE = "copy, sync, rename"
WORKSPACES = 20


class _Homes(ExitStack):
    def __init__(self):
        super().__init__()
        self.base = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="dsh-benchmark-"))).resolve()

    def add(self):
        steward = Steward(homes.ScratchHome(tempfile.mkdtemp(dir=self.base)))
        self.callback(steward.close)
        steward("list")
        return steward


def _copying(steward):
    steward("list")
    return bare.copy(list(steward.home.sessions.glob("*/*/*.zstd")), steward.home.base / "copies")


def many_sessions(table, sessions):
    with _Homes() as made:
        source, out = made.add(), made.base / "all.zip"
        template = corpus.Template(made.base / "template", Model())
        corpus.fill(source.home, template, sessions, WORKSPACES)
        copying = _copying(source)

        def costs(case, measured):
            table.costs(case, BESIDE, measured, copying)
            os.sync()

        costs("`export --all`, command alone", command(source, "export", "--all", "--out", out))
        target = made.add()
        costs("`import`, command alone", command(target, "import", out))
        costs("`import` again", command(target, "import", out))
        export = {"kind": "export", "out": str(out), "all": True, "overwrite": True}
        source.serve("run", "--no-bridge")
        for interface in ("http", "queue"):
            costs(f"Export by {interface}", getattr(Running(source), interface)(export))
            target = made.add()
            target.serve("run", "--no-bridge", "--no-auto-archive")
            costs(
                f"Import by {interface}",
                getattr(Running(target), interface)({"kind": "import", "file": str(out)}),
            )
            target.close()
        source.close()


def mirror(table, sessions):
    with _Homes() as made:
        source, target = made.add(), made.add()
        template = corpus.Template(made.base / "template", Model())
        ((project, ids),) = corpus.fill(source.home, template, sessions, 1).items()
        copying, clone = _copying(source), target.home.project("clone")
        source("project", "add", project), target("project", "add", clone)
        table.costs("First `project sync`", BESIDE, command(source, "project", "sync", project), copying)
        shutil.copytree(Path(project, ".dsh-sessions"), Path(clone, ".dsh-sessions"))
        os.sync()
        table.costs(
            "`project sync` in a new clone", BESIDE, command(target, "project", "sync", clone), copying
        )
        source.home.append(ids[0], homes.turn(3, "one more"))
        table.costs(
            "`project sync` after one turn", BESIDE, command(source, "project", "sync", project), copying
        )


def one_long_log(table, megabytes):
    with _Homes() as made:
        source, out = made.add(), made.base / "all.zip"
        corpus.long_log(source.home, megabytes, long_logs.shapes()[-1][-1])
        copying = _copying(source)
        table.costs(
            "`export --all`, command alone", BESIDE, command(source, "export", "--all", "--out", out), copying
        )
        os.sync()
        table.costs("`import`, command alone", BESIDE, command(made.add(), "import", out), copying)


def run(sessions=1000, megabytes=1000):
    table = Table("Bundles and mirrors")
    table.column = f"{sessions:,} sessions"
    many_sessions(table, sessions)
    mirror(table, sessions)
    if megabytes:
        table.column = f"One log of {megabytes:,} MB"
        one_long_log(table, megabytes)
    return table


if __name__ == "__main__":
    print(run(*map(int, sys.argv[1:])))
