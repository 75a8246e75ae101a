"""Judging a whole home, judging it again, and repairing some of it."""

import json
import os
import tempfile
from pathlib import Path

from tests.benchmark import bare, corpus
from tests.benchmark.interfaces import Running
from tests.benchmark.measure import command, process
from tests.support import damage
from tests.support.dsh import Dsh
from tests.support.model import Model
from tests.support.processes import program

WORKSPACES = 20
MAX_SPOILT = 300  # for each interface


def dsh_reading(home, model, ids):
    dsh = Dsh(
        home, model, [{"id": "baseline", "name": str(Path(__file__).with_name("baseline.mjs"))}]
    ).start()
    try:
        with dsh.http.open(f"{dsh.url}/baseline", json.dumps({"task": "read", "ids": ids}).encode()) as reply:
            return json.load(reply)["seconds"]
    finally:
        dsh.stop()


def lose_a_row(events):
    del events[len(events) // 2]


def run(table, steward, sessions=10_000):
    home, model = steward.home, Model()
    with tempfile.TemporaryDirectory() as folder:
        template = corpus.Template(Path(folder).resolve(), model)
    ids = [each for group in corpus.fill(home, template, sessions, WORKSPACES).values() for each in group]
    os.sync()
    first, again = command(steward, "doctor"), command(steward, "doctor", repeats=3)
    table.faster("First `doctor`", "dsh reading", first, dsh_reading(home, model, ids))
    table.costs("First `doctor`", "decoding", first, bare.decode(list(home.sessions.glob("*/*/*.zstd"))))
    looking = process([program("du"), "-s", home.sessions, home.root / "storages"], repeats=3)[0]
    table.costs("`doctor` again", "`du`", again, looking)
    table.costs("`doctor ID`", "`du`", command(steward, "doctor", ids[0], repeats=3), looking)

    steward("list", "--json")
    steward.serve("run", "--no-bridge")
    running, count = Running(steward), min(MAX_SPOILT, sessions // 30)
    ways = {
        "command": lambda: command(steward, "doctor", "--fix"),
        "queue": lambda: running.queue({"kind": "repair"}),
        "HTTP": lambda: running.http({"kind": "repair"}),
    }
    for number, (via, repair) in enumerate(ways.items()):
        spoilt = ids[number * count : (number + 1) * count]
        for session in spoilt:
            damage.edit_rows(home, session, lose_a_row)
        os.sync()
        copying = bare.copy(list(map(home.log, spoilt)), home.base / "copies")
        table.costs(f"Repairing {count}, {via}", "copy, sync, rename, and `du`", repair(), copying + looking)
