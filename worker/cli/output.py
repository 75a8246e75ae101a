"""Prints for a terminal or a script. Users' text never reaches the terminal as a control sequence."""

import json
import os
import re
import shutil
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager

import msgspec

PROGRESS_DELAY_SECONDS = 0.3
NARROWEST_COLUMN = 14
GAP = "  "
BOLD, HIGHLIGHT, _PLAIN = "\x1b[1m", "\x1b[1;31m", "\x1b[0m"

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\u2028\u2029]")
_SIZE_UNITS = ("B", "KB", "MB", "GB", "TB")


def safe(text: str) -> str:
    """Keeps line breaks and tabs."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return text if text.isprintable() else safe(text).replace("\n", " ").replace("\t", " ")


def say(text: str) -> None:
    print(one_line(text))


def say_marked(text: str, marks: Iterable[tuple[int, int]], style: str) -> None:
    """Gives these spans of the line a style, on a terminal that takes one."""
    is_styled = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    line, done = "", 0
    for start, end in marks if is_styled else ():
        line += f"{one_line(text[done:start])}{style}{one_line(text[start:end])}{_PLAIN}"
        done = end
    print(line + one_line(text[done:]))


def note(text: str) -> None:
    sys.stdout.flush()
    print(one_line(text), file=sys.stderr)


def encode(value: object) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # half of a surrogate pair, which only an escape can hold
        return json.dumps(msgspec.to_builtins(value)).encode()


def as_json(value: object) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(encode(value) + b"\n")
    sys.stdout.buffer.flush()


def ids(found: Iterable[str]) -> None:
    sys.stdout.writelines(one_line(each) + "\n" for each in found)


def when(epoch_ms: int | None) -> str:
    return "" if epoch_ms is None else time.strftime("%Y-%m-%d %H:%M", time.localtime(epoch_ms // 1000))


def size(count: float) -> str:
    power = next((power for power in range(len(_SIZE_UNITS) - 1) if count < 1000 ** (power + 1)), 4)
    return f"{count / 1000**power:.{int(power > 1)}f} {_SIZE_UNITS[power]}"


def sessions(ids: list[str], described: str | None = None) -> str:
    return one_line(described or ids[0]) if len(ids) == 1 else f"{len(ids)} sessions"


def short_ids(ids: Sequence[str], among: Sequence[str] = ()) -> list[str]:
    """Eight characters of each UUID, or the whole id where that would not be unique `among` all."""
    taken = Counter(each.removeprefix("session-")[:8] for each in {*ids, *among})
    shorts = (each.removeprefix("session-")[:8] for each in ids)
    return [
        short if len(each) >= 36 and taken[short] == 1 else each
        for each, short in zip(ids, shorts, strict=True)
    ]


def table(headings: Sequence[str], rows: Sequence[Sequence[object]], flexible: Sequence[str] = ()) -> None:
    sys.stdout.write(tabulate(headings, rows, flexible))


def tabulate(headings: Sequence[str], rows: Sequence[Sequence[object]], flexible: Sequence[str] = ()) -> str:
    """`flexible` columns are cut to fit a terminal. Rich's own Table takes seconds on 10,000 rows."""
    from rich.cells import cell_len, set_cell_size

    def width(text: str) -> int:
        return len(text) if text.isascii() else cell_len(text)

    cells = [list(headings), *([one_line("" if cell is None else str(cell)) for cell in row] for row in rows)]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    if sys.stdout.isatty():
        excess = sum(widths) + len(GAP) * (len(widths) - 1) - shutil.get_terminal_size().columns
        for index in map(headings.index, flexible):
            cut = max(min(excess, widths[index] - NARROWEST_COLUMN), 0)
            widths[index] -= cut
            excess -= cut

    def fitted(text: str, room: int) -> str:
        spare = room - width(text)
        return text + " " * spare if spare >= 0 else set_cell_size(text, room - 1) + "…"

    return "".join(GAP.join(map(fitted, row, widths)).rstrip() + "\n" for row in cells)


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on standard error, if that is a terminal and the work turns out to take a while."""
    started = time.monotonic()
    show: Callable[[int, int], None] | None = None
    with ExitStack() as stack:

        def update(done: int, total: int) -> None:
            nonlocal show
            if show is None and sys.stderr.isatty() and time.monotonic() - started > PROGRESS_DELAY_SECONDS:
                show = _bar(label, stack)
            if show:
                show(done, total)

        yield update


def _bar(label: str, stack: ExitStack) -> Callable[[int, int], None]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bar = stack.enter_context(Progress(*columns, console=Console(stderr=True), transient=True))
    task = bar.add_task(label)
    return lambda done, total: bar.update(task, completed=done, total=total or None)
