"""`search`."""

from argparse import ArgumentParser, Namespace
from itertools import groupby
from typing import get_args

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.catalog.search.chunks import Role
from dsh_steward.worker.catalog.search.hits import Hit
from dsh_steward.worker.cli import inputs, options, output, selecting
from dsh_steward.worker.queries import finding
from dsh_steward.worker.queries.naming import ID_PREFIX
from dsh_steward.worker.steward import Steward

DEFAULT_LIMIT = 50
_MATCH_NOTES = {"exact": "", "words": "  (the words apart)", "typo": "  (a similar spelling)"}


def configure(parser: ArgumentParser) -> None:
    options.plain(parser, search)
    parser.add_argument("words", nargs="+", metavar="WORD", help="in any order, whole or in part")
    parser.add_argument("--exact", action="store_true", help="only the text as typed, whatever its case")
    parser.add_argument("--role", choices=get_args(Role))
    options.add_times(parser)
    parser.add_argument("--ids", action="store_true", help="print only the conversations' ids, all of them")
    parser.add_argument(
        "--limit", "-n", type=options.count, metavar="N", help=f"the best N (default: {DEFAULT_LIMIT})"
    )
    selecting.add_filters(parser)


def search(arguments: Namespace) -> None:
    wanted = finding.Search(
        " ".join(arguments.words),
        arguments.exact,
        arguments.role,
        inputs.moment(arguments.since),
        inputs.moment(arguments.until, is_end=True),
        arguments.limit or (None if arguments.ids else DEFAULT_LIMIT),
        arguments.ids,
    )
    steward = inputs.open_current(arguments, Depth.READABLE, trust_run=True)
    with output.progress("Indexing messages") as update:
        hits, has_more = finding.find(steward, wanted, selecting.filters(arguments, steward), update)
    if arguments.json:
        output.as_json(hits)
    elif arguments.ids:
        output.ids(hit.id for hit in hits)
        if hits and hits[0].match == "typo":
            output.note("No conversation holds that text; these have a similar spelling.")
    elif hits:
        _print(steward, hits)
    else:
        output.note("No conversation holds that text.")
    if has_more:
        output.note(f"These are the best {len(hits)}; --limit shows more.")
    if damaged := len(steward.catalog.with_faults()):
        output.note(f"Damaged logs may be searched only in part ({damaged}); see `dsh-steward doctor`.")


def _print(steward: Steward, hits: list[Hit]) -> None:
    ids = list({hit.id for hit in hits})
    starts = [prefix + each.removeprefix(ID_PREFIX)[:8] for each in ids for prefix in ("", ID_PREFIX)]
    alike = [session.id for start in starts for session in steward.catalog.starting_with(start)]
    shorts = dict(zip(ids, output.short_ids(ids, alike), strict=True))
    for session_id, group in groupby(hits, lambda hit: hit.id):
        found = list(group)
        heading = f"{shorts[session_id]}  {found[0].title or '(untitled)'}"
        output.say_marked(heading + _MATCH_NOTES[found[0].match], [(0, len(heading))], output.BOLD)
        for hit in found:
            label = f"  {hit.seq:>5}  {hit.role:<9}  {output.when(hit.time)}  "
            marks = [(start + len(label), end + len(label)) for start, end in hit.marks]
            output.say_marked(label + hit.snippet, marks, output.HIGHLIGHT)
