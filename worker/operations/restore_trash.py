"""Puts deleted sessions back."""

from collections.abc import Collection

from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import header, paths
from dsh_steward.worker.dsh.damage import STORE_FAULTS, Damage, Fault
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.host.change import Change, Placement
from dsh_steward.worker.queries.trash import TrashEntry
from dsh_steward.worker.requests.deleting import RestoreTrash
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction import families
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import Transaction, transaction
from dsh_steward.worker.transaction.journal import Unit


def restore_trash(attempt: Attempt, request: RestoreTrash) -> None:
    if len(request.ids) > families.BATCH_SESSIONS:
        for batch in families.in_batches([copies[0].id for copies in attempt.resolve_in_trash(request.ids)]):
            attempt.follow_with(RestoreTrash(batch))
        return
    with families.turn(attempt, request.ids):
        if newest := [copies[0] for copies in attempt.resolve_in_trash(request.ids)]:
            _restore(attempt, newest)


def _restore(attempt: Attempt, newest: list[TrashEntry]) -> None:
    ids = [member.id for entry in newest for member in entry.members]
    with attempt.locked(ids), transaction(attempt) as current:
        attempt.registry()
        attempt.require_route()
        attempt.catalog.refresh(Depth.ARRIVALS)
        encodings, stored = attempt.catalog.encodings(), attempt.catalog.with_ids(ids)
        units = []
        for entry in newest:
            with attempt.refusing(entry.id):
                units.append(_restoration(attempt, current, entry, encodings, stored))
        current.commit(units)


def _restoration(
    attempt: Attempt, current: Transaction, entry: TrashEntry, encodings: set[bool], stored: Collection[str]
) -> Unit:
    ids = [member.id for member in entry.members]
    if taken := [each for each in ids if each in stored]:
        raise Refusal(f"the home already has a session {min(taken)}")
    change = Change(schedules=entry.schedules)
    unit = Unit([], change=change, relabel=ids, discard=[entry.shelf])
    for index, member in enumerate(entry.members):
        source = f"{entry.shelf}/{index}"
        _require_acceptable(f"{attempt.home.steward}/{source}", member.folder, encodings)
        unit.steps.append(current.bring_back(source, member.folder))
        after = "archived" if member.archived else "visible"
        unit.results.append(
            Result(member.id, "session.undeleted", before="trash", after=after, follower=index > 0)
        )
        change.place.append(Placement(member.id, member.workspace))
        change.archive += [member.id] * member.archived
    return unit


def _require_acceptable(source: str, folder: str, encodings: set[bool]) -> None:
    """What was deleted because it broke dsh must not break it again."""
    for name in paths.generations(source):
        if encodings - {name.compressed}:
            raise Refusal("the home has since changed between plain and compressed logs")
        try:
            with Log(f"{source}/{name}") as log:
                found = header.read(log, name)[0]
            if paths.folder_for(found.cwd, found.id).lower() != folder.lower():
                raise Damage(Fault.MISPLACED, "its header does not match its folder")
        except Damage as damage:
            if damage.fault in STORE_FAULTS:
                raise Refusal(f"it would stop dsh ({damage}); its files are in {source}") from None
