"""Spreads a large reading over the machine's cores.

Each reader is this module, run with a pickled task on its input. `multiprocessing` would take longer to
start, gather results without bound, and leave a helper process beside the worker for good.
"""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import TypeVar

from dsh_steward.worker.core.errors import StewardError

MAX_PROCESSES = 8
# From either on, more processes save more time than they take to start.
MANY_FILES = 2000
MANY_BYTES = 16 << 20

_READER_COMMAND = (sys.executable, "-P", "-m", __name__)

File = TypeVar("File")
Outcome = TypeVar("Outcome")


def shares(files: list[File], bytes_of: Callable[[File], int]) -> list[list[File]]:
    """One for each process that is worth starting, or else a single one."""
    processes = min(os.cpu_count() or 1, MAX_PROCESSES, len(files))
    if processes < 2:
        return [files]
    if len(files) < MANY_FILES:
        sizes = list(map(bytes_of, files))
        if sum(sizes) - max(sizes) < MANY_BYTES:
            return [files]
        files = [files[index] for index in sorted(range(len(files)), key=sizes.__getitem__)]
    return [files[first::processes] for first in range(processes)]


def merged(
    produce: Callable[[list[File]], Iterator[Outcome]], shares: Sequence[list[File]]
) -> Iterator[Outcome]:
    """Each share's outcomes, as they come. A reader waits until its last was taken, which bounds memory.

    `produce` is a module's function, so that another process can run it.
    """
    if len(shares) == 1:
        yield from produce(shares[0])
        return
    import pickle
    import selectors
    from subprocess import PIPE, Popen

    with ExitStack() as running, selectors.DefaultSelector() as outputs:
        readers = []
        for _ in shares:  # in a session of its own, since Ctrl-C is for this process to answer
            reader = Popen(_READER_COMMAND, stdin=PIPE, stdout=PIPE, start_new_session=True)
            readers.append(running.enter_context(reader))
            running.callback(reader.kill)
        for reader, share in zip(readers, shares, strict=True):
            assert reader.stdin and reader.stdout
            with suppress(BrokenPipeError), reader.stdin:  # its status tells why
                pickle.dump((produce, share), reader.stdin)
            outputs.register(reader.stdout, selectors.EVENT_READ, reader)
        while outputs.get_map():
            for key, _ in outputs.select():
                try:
                    outcome = pickle.load(key.data.stdout)
                except (EOFError, pickle.UnpicklingError):
                    if status := key.data.wait():
                        raise StewardError(
                            f"a process that was reading logs ended with status {status}"
                        ) from None
                    outputs.unregister(key.fileobj)
                else:
                    yield outcome


def _read_share() -> None:
    import pickle
    import signal

    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # so no reader outlives its parent for long
    produce, share = pickle.load(sys.stdin.buffer)
    for outcome in produce(share):
        pickle.dump(outcome, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _read_share()
