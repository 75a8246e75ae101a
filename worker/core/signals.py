"""Lets Ctrl-C, SIGTERM and a closed terminal end a process only between steps."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_ENDING = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def on_ending(act: Callable[[], None]) -> None:
    for number in _ENDING:
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: act())


def interrupt_once() -> None:
    """The first raises KeyboardInterrupt. Later ones must not cut short what that unwinds."""

    def interrupt() -> None:
        on_ending(lambda: None)
        raise KeyboardInterrupt

    on_ending(interrupt)


@contextmanager
def deferred() -> Iterator[None]:
    """One that comes during the block takes effect after it. For the main thread."""
    handlers = {number: signal.getsignal(number) for number in _ENDING}
    arrived: list[int] = []
    for number in handlers:
        signal.signal(number, lambda number, _: arrived.append(number))
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if arrived:
            signal.raise_signal(arrived[0])
