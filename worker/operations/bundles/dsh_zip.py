"""dsh's own export, which has no manifest and plain logs:

session.v4.jsonl                       subagents/<id>/session.v4.jsonl
media/sha256:<digest>.png              files/<xx>/<digest>/<name>
"""

import re
from functools import partial
from typing import Any

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import events, paths
from dsh_steward.worker.dsh.log import MAX_HEADER_BYTES
from dsh_steward.worker.operations.bundles.reading import Archive
from dsh_steward.worker.operations.receiving.offer import OfferedLog, Source

# Unpacking on Windows or macOS puts another character in place of the colon.
_ATTACHMENT = re.compile(r"(?:media/sha256.|files/[0-9a-f]{2}/)([0-9a-f]{64})\b")
_SUBAGENT_FOLDER = re.compile(r"subagents/[^/]+/")

_fields = events.reader(dict[str, Any])


def logs(archive: Archive) -> list[OfferedLog]:
    """The conversation's first."""
    own = [name for name in archive.entries if paths.parse_log_name(name)]
    if len(own) != 1:
        raise Refusal(f"{archive.path} is neither a dsh-steward bundle nor a session that dsh exported")
    children = [name for name in archive.entries if _SUBAGENT_FOLDER.match(name)]
    return [log for name in (*own, *children) if (log := _log(archive, name))]


def attachments(archive: Archive) -> dict[str, Source]:
    matches = ((name, _ATTACHMENT.match(name)) for name in archive.entries)
    return {found[1]: partial(archive.read, name, sha256=found[1]) for name, found in matches if found}


def _log(archive: Archive, entry: str) -> OfferedLog | None:
    name = paths.parse_log_name(entry.rpartition("/")[2])
    if name is None:
        return None
    line, newline, _ = next(archive.read(entry), b"")[:MAX_HEADER_BYTES].partition(b"\n")
    if not newline or not line.startswith(b"{") or name.compressed:
        raise Refusal(f"{entry[:200]!r} in {archive.path} does not start with a session's header")
    return OfferedLog(_fields(line), False, partial(archive.read, entry, len(line) + 1))
