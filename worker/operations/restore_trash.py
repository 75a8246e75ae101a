"""Puts deleted sessions back."""

from pathlib import Path

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import header, lease, paths
from dsh_steward.worker.dsh.damage import STORE_FAULTS, Damage, Fault
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.host.change import Change, Placement
from dsh_steward.worker.operations.dispatch import operation
from dsh_steward.worker.queries import trash
from dsh_steward.worker.queries.trash import TrashEntry
from dsh_steward.worker.requests.deleting import RestoreTrash
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction import families
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import Transaction, transaction
from dsh_steward.worker.transaction.journal import Unit


@operation
def restore_trash(attempt: Attempt, request: RestoreTrash) -> None:
    newest = [copies[0] for copies in attempt.resolve_in_trash(request.ids)]
    if not newest:
        return
    if len(newest) > families.BATCH_SESSIONS:
        for batch in families.in_batches([entry.id for entry in newest]):
            attempt.follow_with(RestoreTrash(batch))
        return
    with (
        attempt.locked([member.id for entry in newest for member in entry.members]),
        transaction(attempt) as current,
    ):
        attempt.registry()
        attempt.require_route()
        attempt.catalog.refresh(Depth.ARRIVALS)
        encodings = attempt.catalog.encodings()
        units = []
        for entry in newest:
            with attempt.refusing(entry.id):
                units.append(_restoration(attempt, current, entry, encodings))
        current.commit(units)


def _restoration(attempt: Attempt, current: Transaction, entry: TrashEntry, encodings: set[bool]) -> Unit:
    ids = [member.id for member in entry.members]
    if taken := attempt.catalog.with_ids(ids):
        raise Refusal(f"the home already has a session {min(taken)}")
    change = Change(schedules=entry.schedules)
    unit = Unit([], change=change, relabel=ids, discard=[entry.shelf])
    for index, member in enumerate(entry.members):
        source = trash.member_path(attempt.home, entry.name, index)
        _require_acceptable(source, member.folder, encodings)
        unit.steps.append(current.build(member.folder, ()))
        current.copy_into(unit.steps[-1], source, {lease.LOCK_NAME}, may_link=True)
        after = "archived" if member.archived else "visible"
        unit.results.append(
            Result(member.id, "session.undeleted", before="trash", after=after, follower=index > 0)
        )
        change.place.append(Placement(member.id, member.workspace))
        change.archive += [member.id] * member.archived
    return unit


def _require_acceptable(source: Path, folder: str, encodings: set[bool]) -> None:
    """What was deleted because it broke dsh must not break it again."""
    for name in paths.generations(source):
        if encodings - {name.compressed}:
            raise Refusal("the home has since changed between plain and compressed logs")
        try:
            with Log(source / str(name)) as log:
                found = header.read(log, name)[0]
            if paths.folder_for(found.cwd, found.id).lower() != folder.lower():
                raise Damage(Fault.MISPLACED, "its header does not match its folder")
        except Damage as damage:
            if damage.fault in STORE_FAULTS:
                raise Refusal(f"it would stop dsh ({damage}); its files are in {source}") from None
