"""File locks. The kernel frees them when their holder dies, so they also tell who is alive."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dsh_steward.worker.core.durable import private
from dsh_steward.worker.core.errors import MustWait

PATIENCE_SECONDS = 60


def acquire(path: Path | str, *, wait: bool = False, shared: bool = False) -> int | None:
    """A descriptor that holds the lock until it is closed, or None if another holds it."""
    mode = (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB)
    while True:
        descriptor = private(os.fspath(path), os.O_RDWR | os.O_CREAT | os.O_NONBLOCK)
        try:
            fcntl.flock(descriptor, mode)
            # A lock on a file that was replaced meanwhile excludes nobody.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), os.stat(path)):
                    return descriptor
        except OSError as error:
            os.close(descriptor)
            if isinstance(error, BlockingIOError):
                return None
            raise
        os.close(descriptor)


@contextmanager
def holding(path: Path, *, shared: bool = False, patience: float = PATIENCE_SECONDS) -> Iterator[None]:
    """Wait for the lock and hold it for the block. Threads exclude each other as processes do."""
    descriptor = acquire(path, shared=shared) or _wait_for(path, shared, patience)
    try:
        yield
    finally:
        os.close(descriptor)


@contextmanager
def claiming(path: Path, *, wait: bool = False) -> Iterator[bool]:
    """Try to be the only one at work on something. The file goes away with the claim."""
    descriptor = acquire(path, wait=wait)
    try:
        yield descriptor is not None
    finally:
        if descriptor is not None:
            path.unlink(missing_ok=True)
            os.close(descriptor)


def is_held(path: Path | str) -> bool:
    """Takes the lock for an instant, which can turn a rival's attempt away."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # a named pipe must not hang us
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def _wait_for(path: Path, shared: bool, patience: float) -> int:
    """In a thread, since `flock` has no time limit and its holder may be suspended."""
    import threading
    from concurrent.futures import Future, InvalidStateError

    taken: Future[int] = Future()

    def take() -> None:
        try:
            descriptor = acquire(path, wait=True, shared=shared)
            assert descriptor is not None
            taken.set_result(descriptor)
        except InvalidStateError:  # nobody waits any more
            os.close(descriptor or -1)
        except OSError as error:
            taken.set_exception(error)

    threading.Thread(target=take, daemon=True).start()
    try:
        return taken.result(patience)
    except TimeoutError:
        if taken.cancel():
            raise MustWait(
                f"another dsh-steward has held {path.name} for {patience:g} s; is it suspended?"
            ) from None
        return taken.result()
