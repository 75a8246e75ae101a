"""Spreads a large reading over the machine's cores."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

MAX_PROCESSES = 8

Batch = TypeVar("Batch")
Outcome = TypeVar("Outcome")


def mapped(
    function: Callable[[Batch], Outcome], batches: Sequence[Batch], is_large: bool
) -> Iterator[Outcome]:
    """In order. `function` is a module's, so that another process can run it."""
    processes = min(os.cpu_count() or 1, MAX_PROCESSES, len(batches)) if is_large else 1
    if processes < 2:
        yield from map(function, batches)
        return
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    # Not forked, because the worker has threads.
    pool = ProcessPoolExecutor(processes, get_context("spawn"), initializer=_follow_parent)
    try:
        yield from pool.map(function, batches)
    finally:
        pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """The parent alone answers Ctrl-C, and no reader outlives it."""
    import signal
    import threading
    from multiprocessing import parent_process

    def exit_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()
