"""Timing, and the tables that it is reported in."""

import statistics
import subprocess
import sys
import time
from collections import defaultdict

from tests.support.processes import COMMAND

# A small parent, because a child's peak memory starts at its parent's.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(status, time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def timed(act, repeats=1):
    """The median, in seconds."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        act()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def process(words, env=None, repeats=1, stdin="", statuses=(0,)):
    """Seconds and peak megabytes of a whole process."""
    runs = []
    for _ in range(repeats):
        launch = [sys.executable, "-c", _LAUNCHER, *map(str, words)]
        done = subprocess.run(launch, env=env, input=stdin, capture_output=True, text=True, check=True)
        status, seconds, peak = done.stdout.split()
        assert int(status) in statuses, (words[:4], status, done.stderr)
        runs.append((float(seconds), int(peak) / (1e6 if sys.platform == "darwin" else 1e3)))
    return statistics.median(seconds for seconds, _ in runs), max(peak for _, peak in runs)


def command(steward, *words, **options):
    return process([COMMAND, *words], steward.environment, **options)


def duration(seconds):
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.{int(seconds < 0.01)}f} ms"


class Table:
    """A row for each case and a column for each home."""

    def __init__(self, title):
        self.title = title
        self.column = ""
        self._cells = defaultdict(dict)

    def put(self, case, beside, text):
        self._cells[case, beside][self.column] = text
        print(f"[{self.column}] {case} | {beside}: {text}", file=sys.stderr, flush=True)

    def faster(self, case, beside, measured, theirs):
        """Against dsh or another tool: how many times faster."""
        self._ratio(
            case,
            beside,
            measured,
            lambda seconds: _against(seconds, theirs),
        )

    def costs(self, case, beside, measured, bare):
        """Against the bare I/O: how many times its cost."""
        self._ratio(
            case, beside, measured, lambda seconds: f"**{_times(seconds / bare)}** of {duration(bare)}"
        )

    def _ratio(self, case, beside, measured, words):
        seconds, megabytes = measured if isinstance(measured, tuple) else (measured, None)
        self.put(
            case,
            beside,
            f"{duration(seconds)}, {words(seconds)}" + (f", {megabytes:.0f} MB" if megabytes else ""),
        )

    def __str__(self):
        columns = list(dict.fromkeys(column for cells in self._cells.values() for column in cells))
        rows = [["Case", "Beside", *columns], ["---"] * (len(columns) + 2)]
        rows += [[*key, *(cells.get(column, "") for column in columns)] for key, cells in self._cells.items()]
        return f"### {self.title}\n\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _against(seconds, theirs):
    ratio, word = (theirs / seconds, "faster") if seconds <= theirs else (seconds / theirs, "slower")
    return f"**{_times(ratio)} {word}** than {duration(theirs)}"


def _times(ratio):
    return f"{ratio:.{2 if ratio < 1 else 1 if ratio < 20 else 0}f}x"
