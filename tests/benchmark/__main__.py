"""`python -m tests.benchmark [PART ...]` prints every figure, as Markdown tables."""

import argparse
import compileall
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from dsh_steward import producers, worker
from tests.benchmark import carrying, corpus, disk, doctor, lived_in, long_logs, panel, pipeline, search
from tests.benchmark.measure import Table
from tests.benchmark.whole_homes import Cases
from tests.support.homes import ScratchHome
from tests.support.model import Model
from tests.support.processes import Steward

SESSIONS = 10_000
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


def whole_homes(title, shapes):
    table, model = Table(title), Model()
    with tempfile.TemporaryDirectory() as folder:
        template = corpus.Template(Path(folder).resolve(), model)
    for column, sessions, workspaces in shapes:
        with scratch(table, column) as steward:
            Cases(table, steward, corpus.fill(steward.home, template, sessions, workspaces), model).run()
    return table


def on_one_home(title, run):
    table = Table(title)
    with scratch(table, "") as steward:
        run(table, steward)
    return table


def version_0(table, steward):
    Cases(table, steward, corpus.fill_version_0(steward.home, SESSIONS, WORKSPACES), Model()).run(
        dsh_can_write=False
    )


def of_long_logs():
    table = Table("Long logs")
    for column, *shape in long_logs.shapes():
        with scratch(table, column) as steward:
            long_logs.run(table, steward, *shape)
    return table


PARTS = {
    "sizes": lambda: whole_homes(
        f"By the number of sessions, in {WORKSPACES} workspaces",
        [(f"{size:,}", size, WORKSPACES) for size in arguments.sizes or (100, SESSIONS, 10 * SESSIONS)],
    ),
    "shapes": lambda: whole_homes(
        f"Other shapes of {SESSIONS:,} sessions",
        [("2,000 workspaces", SESSIONS, 2000), ("One workspace", SESSIONS, 1)],
    ),
    "old": lambda: on_one_home(f"{SESSIONS:,} logs of version 0", version_0),
    "lived-in": lambda: on_one_home("A home like real ones", lived_in.run),
    "logs": of_long_logs,
    "pipeline": lambda: on_one_home(
        "The pipeline, with one worker for each home on one Redis",
        lambda table, steward: pipeline.run(table, steward.home.base, arguments.homes),
    ),
    "search": lambda: search.measure(arguments.sizes or (2000, SESSIONS, 2 * SESSIONS)),
    "doctor": lambda: on_one_home("The doctor", doctor.run),
    "carrying": carrying.run,
    "disk": lambda: on_one_home("A project's move, usage and erasing", disk.run),
    "panel": lambda: on_one_home("The panel, while a conversation streams", panel.run),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all)")
parser.add_argument("--sizes", nargs="+", type=int, help="numbers of sessions, for sizes and search")
parser.add_argument("--homes", nargs="+", type=int, default=[1, 10, 50], help="for pipeline")
if __name__ == "__main__":
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    for package in (worker, producers):  # as an installation would have
        compileall.compile_dir(package.__path__[0], quiet=1)
    for name in arguments.parts or PARTS:
        print(PARTS[name](), flush=True)
