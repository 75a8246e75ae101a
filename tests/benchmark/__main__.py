"""`python -m tests.benchmark [PART ...]` prints the tables of docs/performance.md."""

import argparse
import compileall
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from dsh_steward import producers, worker
from tests.benchmark import corpus, long_logs, pipeline
from tests.benchmark.measure import Table
from tests.benchmark.whole_homes import Cases
from tests.support.homes import ScratchHome
from tests.support.model import Model
from tests.support.processes import Steward

PARTS = ("sizes", "shapes", "logs", "pipeline")
SHAPE_SESSIONS = 10_000
WORKSPACES = 20


@contextmanager
def scratch(table, column):
    table.column, base = column, Path(tempfile.mkdtemp(prefix="dsh-benchmark-")).resolve()
    steward = Steward(ScratchHome(base))
    try:
        yield steward
    finally:
        steward.close()
        shutil.rmtree(base)


def whole_homes(table, shapes):
    model = Model()
    with tempfile.TemporaryDirectory() as folder:
        template = corpus.Template(Path(folder).resolve(), model)
    for column, sessions, workspaces in shapes:
        with scratch(table, column) as steward:
            Cases(table, steward, corpus.fill(steward.home, template, sessions, workspaces), model).run()
    return model


def measure(part, sizes):
    if part == "sizes":
        table = Table(f"By the number of sessions, in {WORKSPACES} workspaces")
        whole_homes(table, [(f"{size:,}", size, WORKSPACES) for size in sizes])
    elif part == "shapes":
        table = Table(f"Other shapes of {SHAPE_SESSIONS:,} sessions")
        model = whole_homes(
            table, [("2,000 workspaces", SHAPE_SESSIONS, 2000), ("One workspace", SHAPE_SESSIONS, 1)]
        )
        with scratch(table, "Version 0 logs") as steward:
            groups = corpus.fill_version_0(steward.home, SHAPE_SESSIONS, WORKSPACES)
            Cases(table, steward, groups, model).run(dsh_can_write=False)
    elif part == "logs":
        table = Table("Long logs")
        for column, *shape in long_logs.shapes():
            with scratch(table, column) as steward:
                long_logs.run(table, steward, *shape)
    else:
        table = Table("The pipeline, with one worker for each home on one Redis")
        with scratch(table, "") as steward:
            pipeline.run(table, steward.home.base)
    return table


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all)")
parser.add_argument("--sizes", nargs="+", type=int, default=[100, 10_000, 100_000])
arguments = parser.parse_args()
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"no such part: {', '.join(unknown)}")
for package in (worker, producers):  # as an installation would have
    compileall.compile_dir(package.__path__[0], quiet=1)
for name in arguments.parts or PARTS:
    print(measure(name, arguments.sizes), flush=True)
