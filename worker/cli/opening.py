"""Opens the home that a command is for."""

import atexit
from argparse import Namespace

from dsh_steward.worker.cli import output
from dsh_steward.worker.core import durable, space, system
from dsh_steward.worker.state import outbox
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction import unfinished


def open_home(arguments: Namespace, *, recover: bool = True) -> Steward:
    """Whichever command runs next ends what a killed worker has left half done."""
    steward = Steward.open(arguments.home, vars(arguments))
    system.allow_many_open_files()
    space.release_if_full(steward.home)
    atexit.register(steward.close)
    atexit.register(space.keep_reserve, steward.home, leaving=0)  # before another program takes the room
    has_records = durable.exists(steward.state.path) and not outbox.is_empty(steward.state)
    if recover and not arguments.dry_run and (has_records or unfinished.ids(steward)):
        from dsh_steward.worker.core import signals
        from dsh_steward.worker.transaction import recovery

        with signals.deferred():
            obstacles = set(recovery.recover(steward).values())
        for obstacle in obstacles:
            output.note(f"An interrupted change is not finished yet: {obstacle}")
        steward.audit.flush()
    return steward
