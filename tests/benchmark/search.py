"""`python -m tests.benchmark.search [SESSIONS ...]`: how well and how fast a known target is found."""

import random
import shutil
import statistics
import sys
import tempfile
from functools import partial
from itertools import chain
from pathlib import Path
from urllib.parse import quote

import psutil

from tests.benchmark import bare, corpus, remembered
from tests.benchmark.interfaces import Running
from tests.benchmark.measure import Table, command, duration, timed
from tests.support.homes import ScratchHome
from tests.support.model import Model
from tests.support.processes import Steward, until

SIZES = (2000,)
TOP = 5
# Very common words, parts of them, and punctuation, which the index narrows least.
HARD_QUERIES = (
    "the",
    "e",
    "ing",
    "of the",
    "in self",
    "return the value",
    "()",
    "~^~",
    "~^~ e",
    "xq e",
    "，",
)


def run(table, steward, template, sessions):
    library = remembered.Library(sessions)
    conversations = remembered.fill(steward.home, template, library, sessions)
    classes = remembered.queries(conversations, random.Random(sessions))
    path = classes["a path in a tool call"][0][0]
    logs = list(steward.home.sessions.glob("*/*/*.zstd"))
    grep = statistics.median(bare.grep(steward.home.sessions, path) for _ in range(3))

    steward("list", "--ids")
    table.costs(
        "First `search`, which indexes", "Decoding", command(steward, "search", path), bare.decode(logs)
    )
    size = sum(file.stat().st_size for file in (steward.home.root / "steward/cache").glob("search.db*"))
    text = sum(len(each.text.encode()) for each in conversations)
    table.put("The index", "Its text", f"{size / 1e6:.1f} MB, **{size / text:.2f}x** of {text / 1e6:.1f} MB")
    words = classes["three scattered words"][0][0]
    table.faster(
        "`search`, command alone", "`zstd` and `grep`", command(steward, "search", words, repeats=5), grep
    )

    service = psutil.Process(steward.serve("run", "--no-bridge").pid)
    running, times = Running(steward), []
    others = chain.from_iterable(remembered.queries(conversations, random.Random(-1)).values())
    _latency(
        table,
        "Other queries, while a new `run` checks every log",
        [timed(partial(_search, running, query)) for query, _ in others],
    )
    until(lambda: service.cpu_percent(2) < 2, 900)
    for name, queries in classes.items():
        found = 0
        for query, target in queries:
            hits = []
            times.append(timed(lambda: hits.extend(_search(running, query))))  # noqa: B023
            found += target in list(dict.fromkeys(hit["id"] for hit in hits))[:TOP]
        table.put(f"Target in the top {TOP}", name[0].upper() + name[1:], f"**{found}** of {len(queries)}")
    _latency(table, "Those queries, HTTP", times)
    hard = {query: timed(lambda: _search(running, query), 3) for query in HARD_QUERIES}  # noqa: B023
    table.faster("The slowest query, HTTP", "`zstd` and `grep`", max(*hard.values(), *times), grep)
    table.faster(
        "`search`, with `run` going", "`zstd` and `grep`", command(steward, "search", words, repeats=9), grep
    )


def _latency(table, case, times):
    p95 = statistics.quantiles(times, n=20)[-1]
    table.put(case, "", f"median {duration(statistics.median(times))}, p95 **{duration(p95)}**")


def _search(running, query):
    return running.fetch(f"/api/search?text={quote(query)}")


def measure(sizes=SIZES):
    table = Table("Search, on real prose and code")
    with tempfile.TemporaryDirectory() as folder:
        template = corpus.Template(Path(folder).resolve(), Model())
    for sessions in sizes:
        table.column, base = f"{sessions:,}", Path(tempfile.mkdtemp(prefix="dsh-benchmark-")).resolve()
        steward = Steward(ScratchHome(base))
        try:
            run(table, steward, template, sessions)
        finally:
            steward.close()
            shutil.rmtree(base)
    return table


if __name__ == "__main__":
    print(measure(list(map(int, sys.argv[1:])) or SIZES))
