"""A home like those that users report: mixed versions, mostly subagents, some long logs, and attachments."""

import os

from tests.benchmark import bare, corpus
from tests.benchmark.measure import command, timed
from tests.support import belongings, homes
from tests.support.dsh import Dsh
from tests.support.model import Model

CONVERSATIONS = 400
WORKSPACES = 12
LONG_LOGS = 6
LONG_LOG_TURNS = 4000


def fill(home):
    """Returns the conversations. Lengths follow a power law, as in real homes."""
    prose, registry, ids = corpus.Prose(11), home.registry(), []
    chance, sentences = prose.chance, [prose(30) for _ in range(4000)]

    def turns(version):
        count = min(int(chance.paretovariate(0.9)), 300)
        replies = (" ".join(chance.choices(sentences, k=chance.randint(1, 20))) for _ in range(count))
        return [
            each for n, reply in enumerate(replies, 1) for each in homes.turn(n, prose(20), reply, version)
        ]

    for number in range(CONVERSATIONS):
        project, version = f"project-{number % WORKSPACES}", chance.choice((0, 3, 4, 4))
        if number % 8:
            ids.append(
                home.add(project, events=turns(version), version=version, days=number / 2, attach=False)
            )
        else:
            image = belongings.store_image(home, belongings.png(number, side=256))
            ids.append(belongings.add_with(home, image, project=project, attach=False))
        home.attach(home.project(project), ids[-1:], registry)
        for _ in range(chance.choice((0, 0, 2, 4, 14))):
            home.add_child(ids[-1], project, events=turns(version), version=version)
    home.save_registry(registry)

    def reply():
        return " ".join(chance.choices(sentences, k=12))

    return ids + [corpus.long_log(home, LONG_LOG_TURNS, reply) for _ in range(LONG_LOGS)]


def run(table, steward):
    home = steward.home
    ids, logs = fill(home), list(home.sessions.glob("*/*/*.zstd"))
    table.put(
        "The home", "", f"{len(logs):,} logs, {sum(log.stat().st_size for log in logs) / 1e6:.0f} MB stored"
    )
    os.sync()
    decoding, copying = bare.decode(logs), bare.copy(logs, home.base / "copies")
    table.costs("First index", "decoding", command(steward, "list", "--json"), decoding)
    table.costs("`doctor`", "decoding", command(steward, "doctor", statuses=(0, 1)), decoding)
    table.costs("First `search`, which indexes", "decoding", command(steward, "search", "first"), decoding)
    searching = command(steward, "search", "kabe mito", repeats=5)
    table.faster("`search`", "`zstd` and `grep`", searching, bare.grep(home.sessions, "kabe mito"))
    exporting = command(steward, "export", "--all", "--out", home.base / "all.zip")
    table.costs("Exporting all", "copy, sync, rename", exporting, copying)
    moving = command(steward, "move", "--to", home.project("target"), "--json", stdin="\n".join(ids))
    table.costs("Moving all", "copy, sync, rename", moving, copying)
    listing, dsh = command(steward, "list", "--json", repeats=5), Dsh(home, Model())
    try:
        table.faster("`list --json`", "`session/list`", listing, timed(dsh.start().rows, 3))
    finally:
        dsh.stop()
