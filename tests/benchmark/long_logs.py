"""Few sessions, each very long."""

import base64
import os

from tests.benchmark import bare, corpus
from tests.benchmark.measure import command


def shapes():
    """Each shape's name, its number of logs, the frames in each, and the text of a reply."""
    prose = corpus.Prose(7)
    sentences = [prose(25) for _ in range(3000)]

    def paragraphs():
        """Long and repetitive, like tool output."""
        return " ".join(prose.chance.choices(prose.chance.sample(sentences, 14), k=80))

    return [
        ("50 logs of 15,000 frames", 50, 15_000, lambda: prose.chance.choice(sentences)),
        ("Expands to 230 MB", 1, 15_000, paragraphs),
        ("1 GB stored", 1, 1000, lambda: base64.b64encode(os.urandom(1_000_000)).decode()),
    ]


def run(table, steward, logs, frames, reply):
    home = steward.home
    ids = [corpus.long_log(home, frames, reply) for _ in range(logs)]
    paths = [home.log(each) for each in ids]
    os.sync()
    table.put("Stored", "", f"{sum(path.stat().st_size for path in paths) / 1e6:.0f} MB")
    every, one = bare.decode(paths), bare.decode(paths[:1])
    table.costs("First index", "decoding", command(steward, "list", "--json"), every)
    table.costs("`list --json`", "decoding", command(steward, "list", "--json", repeats=3), every)
    table.costs("`doctor`", "decoding", command(steward, "doctor"), every)
    table.costs(
        "`show --last 20`",
        "decoding that log",
        command(steward, "show", ids[0], "--last", 20, repeats=3),
        one,
    )
    steward.serve("run", "--no-bridge")
    table.costs(
        "`relocate --into`",
        "decoding that log",
        command(steward, "relocate", ids[0], "--seq", 3, "--into", ids[0]),
        one,
    )
    copying = bare.copy(paths, home.base / "copies")
    table.costs(
        "`move`, with `run` going",
        "copy, sync, rename",
        command(steward, "move", *ids, "--to", home.project("b"))[0],
        copying,
    )
    steward.close()
    os.sync()
    table.costs(
        "`move`, command alone",
        "copy, sync, rename",
        command(steward, "move", *ids, "--to", home.project("c")),
        copying,
    )
