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
    sharing = parser.add_argument_group("sharing")
    sharing.add_argument(
        "--markdown",
        action="store_true",
        help="print what people and the model said, with credentials masked",
    )
    sharing.add_argument("--tools", action="store_true", help="in Markdown, add tool calls and their results")
    sharing.add_argument(
        "--context", action="store_true", help="in Markdown, add what dsh and plugins told the model"
    )


def show(arguments: Namespace) -> None:
    from dsh_steward.worker.queries import naming, transcript

    steward = inputs.open_home(arguments)
    session = naming.session_named(steward.catalog, arguments.id)
    span = arguments.first, arguments.final, arguments.last
    if arguments.json:
        _print_array(transcript.read(steward.home, session, *span))
        return
    if arguments.markdown:
        from dsh_steward.worker.queries import markdown

        print(output.safe(markdown.heading(session)))
        blocks = markdown.sections(
            steward.home, session, *span, tools=arguments.tools, context=arguments.context
        )
    else:
        blocks = (
            f"── {message.role} · seq {message.seq} · {output.when(message.time)}\n{message.text}\n"
            for message in transcript.read(steward.home, session, *span)
        )
    block = None
    for block in blocks:
        print(output.safe(block))
    if block is None:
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
