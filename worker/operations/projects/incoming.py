"""Checks logs from a repository and brings them into the home."""

import uuid
import zlib
from pathlib import Path
from typing import NamedTuple

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import compose, events, header, lease, paths, writing
from dsh_steward.worker.dsh.compose import Draft
from dsh_steward.worker.dsh.damage import Damage
from dsh_steward.worker.dsh.header import Header
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.summary import Summary
from dsh_steward.worker.host.change import Placement
from dsh_steward.worker.operations.projects import layout
from dsh_steward.worker.operations.projects.layout import Carried
from dsh_steward.worker.queries import naming
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import Transaction
from dsh_steward.worker.transaction.journal import Unit

_NARROW_PERMISSIONS = (None, "read-only", "workspace-write")


class Arrival(NamedTuple):
    carried: Carried
    local: Session | None  # the session that it continues or contradicts
    has_diverged: bool = False


def unit(attempt: Attempt, current: Transaction, root: Path, arrival: Arrival, *, trusted: bool) -> Unit:
    carried, local, has_diverged = arrival
    if len({name.compressed for name in carried.logs} | attempt.catalog.encodings()) > 1:
        raise Refusal("the repository and this home differ in whether logs are compressed")
    newest = carried.logs[-1]
    with Log(carried.folder / str(newest)) as log:
        found = layout.read_header(log, newest, carried.id)[0]
    cwd = (local and local.cwd) or layout.local_cwd(root, carried, found.cwd)
    own = attempt.catalog.details([local.folder])[local.folder].summary if local else Summary()
    logs = _checked_logs(carried, cwd, None if trusted else own)
    folder = paths.folder_for(cwd, carried.id)
    result = Result(carried.id, "session.imported", reason="fast-forward" if local else "new", after=cwd)
    made = Unit([result], relabel=[carried.id], replaces_history=True)
    if local and not has_diverged:
        made.steps.append(current.rewrite(local.folder, local.folder, logs))
        return made
    made.steps.append(current.build(folder, logs))
    if local:
        _keep_as_fork(attempt, current, made, local, own)
    else:
        made.change.place.append(_placement(found, carried.id, cwd))
    return made


def _checked_logs(carried: Carried, cwd: str, own: Summary | None) -> writing.Logs:
    """Each log is checked and copied through one descriptor, so git cannot swap it in between."""
    for name in carried.logs:
        with Log(carried.folder / str(name)) as log:
            found, fields = layout.read_header(log, name, carried.id)
            summary = Summary()
            try:
                summary.fold(events.decode(log.all_lines(log.body_start)))
            except Damage:
                if layout.has_conflict_markers(log):
                    raise layout.conflict(log) from None
                raise
            if own is not None:
                _require_narrow(summary, own, carried.id)
            drafts = compose.following_move(summary, found.cwd, cwd) if name == carried.logs[-1] else []
            addition = writing.event_bytes(drafts, summary.next_seq, name.compressed)
            yield name, writing.copy_with(log, fields | {"cwd": cwd}, addition)


def _require_narrow(summary: Summary, own: Summary, session_id: str) -> None:
    """What the session already runs with here needs no second confirmation."""
    for theirs, ours in ((summary.sandbox, own.sandbox), (summary.permission_preset, own.permission_preset)):
        if theirs not in (*_NARROW_PERMISSIONS, ours):
            raise Refusal(
                f"held: it would run with the permissions {theirs[:40]!r}, wider than workspace-write; "
                f"`project sync --trust {session_id}` imports it"
            )


def _keep_as_fork(
    attempt: Attempt, current: Transaction, made: Unit, local: Session, summary: Summary
) -> None:
    """The repository's history keeps the id, so all clones agree on it. Ours lives on as a fork.

    Events name their session, and dsh lets only a fork's inherited events name another.
    """
    source, name = attempt.home.sessions / local.folder, local.log_name
    with Log(source / local.log) as log:
        found, fields = header.read(log, name)
        checksum = 0
        for piece in log.stored(log.body_start, log.size):
            checksum = zlib.crc32(piece, checksum)
        fork_id = naming.ID_PREFIX + str(
            uuid.uuid5(uuid.NAMESPACE_URL, f"{local.id}/{summary.next_seq}/{checksum}")
        )
        made.steps.insert(
            0, current.shelve(local.folder, attempt.home.quarantine / current.id / local.folder)
        )
        made.results[0] = Result(
            local.id, "session.diverged", reason="both kept", before=local.id, after=fork_id
        )
        if attempt.catalog.with_ids([fork_id]):
            return  # this very history was kept before
        parent = found.parent_session if found.origin else local.id
        fields |= {"id": fork_id, "parentSession": parent, "isSeeded": True, "seedLength": summary.next_seq}
        has_marker = name.version >= header.FIRST_VERSION_WITH_IS_SEEDED
        marker = [Draft("session/end-seed", {"inherited": True})] if has_marker else []
        pieces = writing.copy_with(
            log, header.only_allowed(fields), writing.event_bytes(marker, summary.next_seq, name.compressed)
        )
        made.steps.append(current.build(paths.folder_for(found.cwd, fork_id), [(name, pieces)]))
    current.copy_into(made.steps[-1], source, {lease.LOCK_NAME, *map(str, paths.generations(source))})
    made.results.append(
        Result(fork_id, "session.created", reason="diverged", before=local.id, after=found.cwd)
    )
    made.relabel.append(fork_id)
    made.change.place.append(_placement(found, fork_id, found.cwd))


def _placement(found: Header, session_id: str, cwd: str | None) -> Placement:
    return Placement(session_id, None if found.origin else cwd)
