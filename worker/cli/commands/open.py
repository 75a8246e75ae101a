"""`open`."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import redirect_stdout

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.cli import exits, inputs, options, output, submitting
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh.paths import NEWEST_VERSION
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.queries import naming
from dsh_steward.worker.requests.archiving import Restore
from dsh_steward.worker.steward import Steward


def configure(parser: ArgumentParser) -> None:
    options.add_waiting(options.plain(parser, open_session))
    parser.add_argument("id", metavar="ID")
    parser.add_argument("--seq", type=options.whole_number, metavar="N", help="at this message")
    parser.add_argument("--yes", "-y", action="store_true", help="restore an archived one without asking")


def open_session(arguments: Namespace) -> int:
    steward = inputs.open_home(arguments)
    named = naming.session_named(steward.catalog, arguments.id)
    if named.problem:
        output.note(f"dsh may not open it ({named.problem}); `dsh-steward doctor` can tell.")
    bridges = [bridge for bridge in steward.host.bridges() if bridge.greeting.registry == "ready"]
    if not bridges:
        raise Refusal(
            "no dsh with the bridge is running; start dsh and run `dsh-steward bridge install`, "
            "or read the conversation here with `dsh-steward show`"
        )
    session, seq = _target(steward, named, arguments.seq)
    if session.id in Registry.read(steward.home.storages).archived:
        inputs.confirm(arguments, f"{session.title or session.id} is archived. Restore it and open it?")
        quiet = Namespace(**vars(arguments) | {"json": False, "no_wait": False})
        with redirect_stdout(sys.stderr):
            if status := submitting.run(quiet, steward, Restore([session.id])):
                return status
    is_shown = bridges[0].show(session.id, seq)
    if arguments.json:
        output.as_json({"id": session.id, "seq": seq, "shown": is_shown})
    else:
        output.say("Opened in dsh." if is_shown else "It opens when you next look at dsh's page.")
    return exits.DONE


def _target(steward: Steward, named: Session, seq: int | None) -> tuple[Session, int | None]:
    """The conversation that dsh's page can show for this session, and the place in it."""
    session, seen = named, set()
    while session.kind == "subagent":
        seen.add(session.id)
        parents = steward.catalog.with_ids({session.parent or ""} - seen)
        if not parents:
            raise Refusal("it is a subagent child whose parent is gone; read it with `dsh-steward show`")
        ((session, *_),) = parents.values()
    if session is not named:
        output.note(f"It is a subagent child, so this opens the conversation that started it, {session.id}.")
        return session, None
    if seq is not None and seq >= steward.catalog.details([session.folder])[session.folder].summary.next_seq:
        raise Refusal(f"the conversation ends before seq {seq}")
    if seq is not None and session.log_name.version < NEWEST_VERSION:
        output.note("dsh renumbers an older log as it opens it, so this opens at its end.")
        return session, None
    return session, seq
