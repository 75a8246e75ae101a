"""The `dsh-steward` command."""

import gc
import os
import sys
from argparse import Namespace
from typing import NoReturn

from dsh_steward.worker.cli import parser
from dsh_steward.worker.cli.exits import FAILED, INTERRUPTED, USAGE
from dsh_steward.worker.core import signals

# A batch keeps many small objects alive, and at Python's 700 the collector goes over them again and again.
YOUNG_OBJECTS = 50_000


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    gc.set_threshold(YOUNG_OBJECTS)
    command_line = parser.build("".join(sys.argv[1:2]))
    arguments = command_line.parse_args()
    if arguments.show_version:
        from importlib.metadata import version

        print(version("dsh-steward"))
        sys.exit()
    if not arguments.handler:
        command_line.print_help()
        sys.exit(USAGE)
    if os.name != "posix":
        sys.exit("dsh-steward: dsh's lease cannot be taken on Windows itself; run dsh and this tool in WSL")
    signals.interrupt_once()
    try:
        sys.exit(_run(arguments))
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


def _run(arguments: Namespace) -> int:
    import sqlite3

    from dsh_steward.worker.cli import output
    from dsh_steward.worker.core.errors import StewardError, UsageError, describe

    try:
        status: int | None = arguments.handler(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # the reader has seen enough
        return 0
    except UnicodeError:
        output.note("dsh-steward: an argument or a path is not valid UTF-8")
        return USAGE
    except (StewardError, OSError, sqlite3.Error) as error:
        output.note(f"dsh-steward: {describe(error)}")
        return USAGE if isinstance(error, UsageError) else FAILED
    return status or 0
