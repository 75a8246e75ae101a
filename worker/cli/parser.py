"""The commands and their options. This imports nothing heavy, so `--help` is instant."""

import argparse
from typing import Any

DESCRIPTION = "Looks after the stored conversations of DeepSeek Harness (dsh), also while it is running."
EPILOG = """\
An ID may be any unique prefix, with or without "session-". A command that changes something runs as
a job and waits for it. Exit status: 0 done, 1 refused or failed, 2 bad usage, 3 still waiting.

No dsh at hand? Try: dsh-steward demo"""
PLACE = "a directory, or a workspace's id or title"
TIME = "a date, an ISO 8601 time, or an age such as 90m, 12h or 7d"

Parser = argparse.ArgumentParser


def _whole_number(text: str) -> int:
    if not text.isdecimal() or len(text) > 15:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)


def _count(text: str) -> int:
    if not _whole_number(text):
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def _add_common(parser: Parser) -> None:
    """They may stand before or after the command, so none has a default that could overwrite the other."""
    unset: Any = argparse.SUPPRESS
    parser.add_argument(
        "--home", metavar="DIR", default=unset, help="the dsh home (default: $DSH_HOME or ~/.dsh)"
    )
    parser.add_argument("--json", action="store_true", default=unset, help="print JSON")
    parser.add_argument("--redis-url", metavar="URL", default=unset, help="use this Redis, not a private one")


class _Commands:
    def __init__(self, parser: Parser, *, required: bool = True) -> None:
        self._subparsers = parser.add_subparsers(metavar="COMMAND", required=required)
        self.names = self._subparsers.choices

    def plain(self, name: str, handler: str, summary: str) -> Parser:
        """`handler` is "module.function" within this package."""
        parser: Parser = self._subparsers.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        parser.set_defaults(handler=handler)
        _add_common(parser)
        return parser

    def change(self, name: str, handler: str, summary: str, *, is_job: bool = True) -> Parser:
        parser = self.plain(name, handler, summary)
        _add_change_options(parser, is_job=is_job)
        return parser

    def group(self, name: str, default_handler: str, summary: str) -> "_Commands":
        return _Commands(self.plain(name, default_handler, summary), required=not default_handler)


def _add_change_options(parser: Parser, *, is_job: bool) -> None:
    parser.add_argument("--dry-run", action="store_true", help="show what would happen, and change nothing")
    if is_job:
        parser.add_argument("--no-wait", action="store_true", help="print the job's id and return")
        parser.add_argument(
            "--patience",
            type=_whole_number,
            default=5,
            metavar="SECONDS",
            help="give a waiting job this long (default: 5)",
        )


def _add_ids(parser: Parser) -> Parser:
    parser.add_argument(
        "ids", nargs="*", metavar="ID", help='with none or "-", they are read from standard input'
    )
    return parser


def _add_yes(parser: Parser) -> Parser:
    parser.add_argument("--yes", "-y", action="store_true", help="do not ask")
    return parser


def _add_limits(parser: Parser) -> Parser:
    parser.add_argument(
        "--max-sessions", metavar="N", help="sessions to keep in each workspace (default: 30)"
    )
    parser.add_argument(
        "--max-age-days", metavar="D", help="past this a session counts as expired (default: 30)"
    )
    parser.add_argument(
        "--idle-days", metavar="D", help="also archive whatever is idle this long (default: never)"
    )
    return parser


def _add_switch(parser: Parser, flag: str, summary: str) -> None:
    parser.add_argument(flag, action=argparse.BooleanOptionalAction, help=summary)


def _add_times(parser: Parser) -> None:
    parser.add_argument("--since", metavar="TIME", help=TIME)
    parser.add_argument("--until", metavar="TIME", help="the same; a date includes its whole day")


def _add_basket_name(parser: Parser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="a name, or a conversation's id")
    parser.add_argument("--basket", metavar="NAME", help="the same")


def _services(commands: _Commands) -> None:
    run = commands.plain("run", "services.run", "watch the home, run jobs and serve the panel")
    worker = commands.plain("worker", "services.work", "run jobs only")
    for parser in (run, worker):
        _add_switch(parser, "--auto-archive", "sweep whenever a session is created (default: off)")
        _add_limits(parser).add_argument(
            "--metrics-port", metavar="PORT", help="serve Prometheus metrics here"
        )
    _add_switch(run, "--model-tools", "offer the session tools to dsh's model (default: off)")
    run.add_argument("--panel-port", metavar="PORT", help="the panel's port (default: any free one)")
    run.add_argument("--no-bridge", action="store_true", help="do not install the bridge into dsh")
    commands.plain("watch", "services.watch", "watch the home only")
    demo = commands.plain("demo", "demo.demo", "see auto-archiving at work in a scratch home; needs no dsh")
    demo.add_argument(
        "--keep", action="store_true", help="keep the scratch home, to try other commands on it"
    )
    commands.plain("panel", "oversight.panel", "open the web panel")


def _reading(commands: _Commands) -> None:
    listing = commands.plain("list", "reading.list_sessions", "list sessions, the most recently active first")
    listing.add_argument("--all", "-a", action="store_true", help="include archived ones")
    listing.add_argument("--workspace", "-w", metavar="W", help=f'{PLACE}, or "ungrouped"')
    listing.add_argument(
        "--query", "-q", metavar="Q", help="text in the title, id, path or workspace's title"
    )
    listing.add_argument("--ids", action="store_true", help="print only ids, to pipe into another command")
    listing.add_argument("--state", choices=("archived", "running", "open", "closed"))
    show = commands.plain("show", "reading.show", "print a session's messages with their seq")
    show.add_argument("id", metavar="ID")
    show.add_argument(
        "--from", dest="first", type=_whole_number, default=0, metavar="SEQ", help="start at this seq"
    )
    show.add_argument("--to", dest="final", type=_whole_number, metavar="SEQ", help="end at this seq")
    show.add_argument("--last", "-n", type=_count, metavar="N", help="only the last N messages")
    show.add_argument("--markdown", action="store_true", help="print Markdown")
    search = commands.plain("search", "reading.search", "find text in every session, archived ones too")
    search.add_argument("text", metavar="TEXT", help="found as typed, whatever its case")
    search.add_argument("--workspace", "-w", metavar="W", help=PLACE)
    search.add_argument("--role", choices=("user", "assistant", "context", "tool"))
    search.add_argument(
        "--limit", type=_count, default=50, metavar="N", help="the newest N matches (default: 50)"
    )
    _add_times(search)


def _organising(commands: _Commands) -> None:
    _add_limits(commands.change("sweep", "changes.sweep", "archive what is over the limits, once"))
    _add_ids(commands.change("archive", "changes.archive", "hide sessions from dsh's sidebar"))
    _add_ids(commands.change("restore", "changes.restore", "bring archived sessions back"))
    move = _add_ids(
        commands.change("move", "changes.move", "move sessions, or a whole project, to another workspace")
    )
    move.add_argument("--to", required=True, metavar="DIR", help=PLACE)
    move.add_argument(
        "--from", dest="source", metavar="DIR", help="move this project, which need not exist any more"
    )
    _add_yes(_add_ids(commands.change("delete", "changes.delete", "put archived sessions in the trash")))
    trash = commands.group("trash", "oversight.list_trash", "list, restore or empty the trash")
    trash.plain("list", "oversight.list_trash", "list what is in the trash")
    _add_ids(trash.change("restore", "changes.restore_trash", "put deleted sessions back, still archived"))
    empty = _add_yes(trash.change("empty", "changes.empty_trash", "erase deleted sessions for good"))
    empty.add_argument("ids", nargs="*", metavar="ID", help="only these (default: all)")
    undo = commands.change("undo", "changes.undo", "reverse an archive, sweep, restore, move or delete")
    undo.add_argument("job", metavar="JOB")


def _writing(commands: _Commands) -> None:
    new = commands.change("new", "changes.new", "create a conversation")
    new.add_argument("directory", metavar="DIR", help=PLACE)
    new.add_argument("--title")
    new.add_argument("--preset", help="dsh's agent preset")
    rename = commands.change("rename", "changes.rename", "give a conversation a title")
    rename.add_argument("id", metavar="ID")
    rename.add_argument("title", metavar="TITLE")
    relocate = commands.change("relocate", "baskets.relocate", "carry messages into another conversation")
    relocate.add_argument(
        "id", nargs="?", metavar="ID", help="the source; without --seq, its basket is carried"
    )
    relocate.add_argument(
        "--seq", nargs="+", action="extend", type=_whole_number, metavar="N", help="see `show`"
    )
    relocate.add_argument("--basket", metavar="NAME", help="carry this basket")
    relocate.add_argument("--title", help="the target's title")
    target = relocate.add_mutually_exclusive_group(required=True)
    target.add_argument("--to", metavar="DIR", help=f"make a new conversation in {PLACE}")
    target.add_argument("--into", metavar="ID", help="add to this conversation")
    basket = commands.group("basket", "baskets.show", "collect messages to relocate")
    for name, summary in (("take", "put messages in a basket"), ("untake", "take them out again")):
        parser = basket.change(name, f"baskets.{name}", summary, is_job=False)
        parser.add_argument("id", metavar="ID", help="the conversation that they are in")
        parser.add_argument("seqs", nargs="+", type=_whole_number, metavar="SEQ")
        parser.add_argument(
            "--basket", metavar="NAME", help="a name, or a conversation's id (default: ID's own)"
        )
    show = basket.plain("show", "baskets.show", "show a basket and its size, or list them all")
    _add_basket_name(show)
    _add_basket_name(basket.change("drop", "baskets.drop", "empty a basket", is_job=False))


def _projects(commands: _Commands) -> None:
    project = commands.group("project", "projects.status", "carry a project's sessions in its git repository")
    for name, summary in (("add", "start mirroring"), ("remove", "stop mirroring; both copies stay")):
        project.change(name, f"projects.{name}", summary).add_argument("directory", metavar="DIR")
    sync = project.change("sync", "projects.sync", "export and import once")
    sync.add_argument("directory", metavar="DIR")
    sync.add_argument(
        "--trust", action="append", default=[], metavar="ID", help="import it despite wide permissions"
    )
    sync.add_argument(
        "--allow-secrets", action="append", default=[], metavar="ID", help="export it despite a credential"
    )
    status = project.plain(
        "status", "projects.status", "show each project's sessions and what is uncommitted"
    )
    status.add_argument("directory", nargs="?", metavar="DIR")


def _overseeing(commands: _Commands) -> None:
    status = commands.plain(
        "status", "oversight.status", "show how the services are doing; exits 1 if one is down"
    )
    status.add_argument(
        "--check",
        action="append",
        choices=("redis", "worker", "watcher", "bridge"),
        help="what the exit status depends on (default: redis, worker and watcher)",
    )
    jobs = commands.group("jobs", "jobs.list_jobs", "list, show, cancel or retry jobs")
    listing = jobs.plain(
        "list", "jobs.list_jobs", "list the jobs that have not ended, and the latest that have"
    )
    listing.add_argument(
        "--limit", type=_count, default=20, metavar="N", help="how many ended ones (default: 20)"
    )
    listing.add_argument(
        "--all", "-a", action="store_true", help="include automatic ones that found nothing to do"
    )
    wait = jobs.plain("wait", "jobs.wait", "wait for a job, running it if no worker does")
    wait.add_argument(
        "--patience", type=_whole_number, default=5, metavar="SECONDS", help="as for any change"
    )
    for parser in (
        wait,
        jobs.plain("show", "jobs.show", "show a job and its results"),
        jobs.change("cancel", "jobs.cancel", "drop what a job has not yet started", is_job=False),
        jobs.change("retry", "jobs.retry", "run again what did not succeed"),
    ):
        parser.add_argument("job", metavar="JOB")
    _audit(commands)
    doctor = commands.plain("doctor", "doctor.doctor", "find what is wrong with the home")
    doctor.add_argument("--fix", action="store_true", help="make the repairs that lose nothing")
    _add_change_options(doctor, is_job=True)
    bridge = commands.group(
        "bridge", "", "add the plugin that lets changes go through a running dsh, or remove it"
    )
    bridge.change("install", "oversight.install_bridge", "add the bridge to cordis.patch.yml", is_job=False)
    bridge.change("uninstall", "oversight.uninstall_bridge", "remove it", is_job=False)


def _audit(commands: _Commands) -> None:
    audit = commands.plain("audit", "audit.audit", "print the record of every change, refusal and failure")
    audit.add_argument("--session", metavar="ID")
    audit.add_argument("--job", metavar="JOB")
    audit.add_argument("--event", metavar="NAME", help='such as "session.archived" or "move.*"')
    _add_times(audit)
    audit.add_argument(
        "--after-seq", type=_whole_number, default=0, metavar="SEQ", help="replay from the file"
    )
    audit.add_argument("--follow", "-f", action="store_true", help="keep printing new records")
    audit.add_argument("--group", metavar="G", help="consume the Redis stream as a member of this group")
    audit.add_argument(
        "--member", metavar="NAME", help="this member's name (default: the host's and the process id)"
    )
    audit.add_argument(
        "--takeover-seconds",
        type=_count,
        default=30,
        metavar="N",
        help="when a member counts as dead (default: 30)",
    )


def build(first_word: str) -> Parser:
    """Stops once it has the command `first_word`, since describing them all slows every start."""
    parser = Parser(
        "dsh-steward",
        description=DESCRIPTION,
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    _add_common(parser)
    parser.add_argument("--version", dest="show_version", action="store_true", help="print the version")
    parser.set_defaults(home=None, json=False, dry_run=False, handler=None)
    commands = _Commands(parser, required=False)
    for add in (_services, _reading, _organising, _writing, _projects, _overseeing):
        add(commands)
        if first_word in commands.names:
            break
    return parser
