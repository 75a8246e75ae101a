"""`show`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from typing import TYPE_CHECKING

from dsh_steward.worker.cli import inputs, options, output

if TYPE_CHECKING:
    from dsh_steward.worker.dsh.messages import Message


def configure(parser: ArgumentParser) -> None:
    options.plain(parser, show)
    parser.add_argument("id", metavar="ID")
    parser.add_argument(
        "--from", dest="first", type=options.whole_number, default=0, metavar="SEQ", help="start at this seq"
    )
    parser.add_argument(
        "--to", dest="final", type=options.whole_number, metavar="SEQ", help="end at this seq"
    )
    parser.add_argument("--last", "-n", type=options.count, metavar="N", help="only the last N messages")
    parser.add_argument("--markdown", action="store_true", help="print Markdown")


def show(arguments: Namespace) -> None:
    from dsh_steward.worker.queries import naming, transcript

    steward = inputs.open_home(arguments)
    session = naming.session_named(steward.catalog, arguments.id)
    found = transcript.read(steward.home, session, arguments.first, arguments.final, arguments.last)
    if arguments.json:
        _print_array(found)
        return
    if arguments.markdown:
        output.say(f"# {session.title or session.id}")
    message = None
    for message in found:
        heading = f"{message.role} · seq {message.seq} · {output.when(message.time)}"
        print(f"\n## {heading}\n" if arguments.markdown else f"── {heading}")
        print(output.safe(message.text), end="\n" if arguments.markdown else "\n\n")
    if message is None:
        output.note(
            "No messages."
            if not (arguments.first or arguments.final)
            else "No message has a seq in that range."
        )


def _print_array(messages: "Iterable[Message]") -> None:
    """One at a time, since a log may not fit in memory. It is closed even if reading meets damage."""
    write = sys.stdout.buffer.write
    write(b"[")
    try:
        for index, message in enumerate(messages):
            write(b",\n" * bool(index) + output.encode(message))
    finally:
        write(b"]\n")
