"""Moves sessions to another workspace. Only `cwd` in each header changes."""

from dsh_steward.worker.catalog.reading import Detail
from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import compose, header, paths, writing
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.host.change import Change, Placement
from dsh_steward.worker.operations.dispatch import operation
from dsh_steward.worker.queries import naming, rules
from dsh_steward.worker.requests.moving import Hop, Move, MoveBatch
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction import families
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import Transaction
from dsh_steward.worker.transaction.families import Family
from dsh_steward.worker.transaction.journal import Unit


@operation
def move(attempt: Attempt, request: Move) -> None:
    target = naming.directory_named(attempt.registry(), request.to)
    attempt.catalog.refresh(Depth.ARRIVALS)
    sessions = attempt.resolve(request.ids)
    named = {session.id for session in sessions}
    # A child that is named beside its parent simply goes with it.
    share_out(
        attempt, [Hop(each.id, target, target) for each in sessions if each.parent not in named], named=True
    )


def share_out(attempt: Attempt, hops: list[Hop], *, named: bool) -> None:
    for batch in families.in_batches(hops):
        attempt.follow_with(MoveBatch([hop.id for hop in batch], batch, named))


@operation
def move_batch(attempt: Attempt, batch: MoveBatch) -> None:
    hops = {hop.id: hop for hop in batch.hops}

    def later(ids: list[str]) -> MoveBatch:
        return MoveBatch(ids, [hops[each] for each in ids], batch.named)

    def admit(found: list[Family]) -> list[Family]:
        registry = attempt.registry()
        by_root = {family[0].id: family for family in found}
        roots = attempt.permitted(
            (family[0] for family in found),
            lambda root: _why_not(by_root[root.id], hops[root.id], registry, batch.named),
        )
        there = {root.id for root in roots if _has_arrived(by_root[root.id], hops[root.id], registry)}
        attempt.record(Result(session_id, reason="already there") for session_id in there)
        return [by_root[root.id] for root in roots if root.id not in there]

    with families.holding(attempt, batch.ids, admit, later) as (current, held):
        registry = attempt.registry()
        details = attempt.catalog.details(member.folder for family in held for member in family)
        units = []
        for family in held:
            with attempt.refusing(family[0].id):
                units.append(_unit(attempt, current, family, hops[family[0].id], registry, details))
        current.commit(units)


def _why_not(family: Family, hop: Hop, registry: Registry, named: bool) -> str | None:
    root = family[0]
    if named and (reason := rules.why_not_move(root, archived=root.id in registry.archived)):
        return reason
    if hop.expected_cwd and root.cwd != hop.expected_cwd:
        return f"it has since been moved to {root.cwd}"
    if reason := rules.why_not_copy(root):
        return reason
    reasons = ((child, rules.why_not_copy(child)) for child in family[1:])
    return next((f"its child {child.id} cannot move: {reason}" for child, reason in reasons if reason), None)


def _has_arrived(family: Family, hop: Hop, registry: Registry) -> bool:
    return all(member.cwd == hop.cwd for member in family) and registry.path_of(hop.id) == hop.workspace


def _unit(
    attempt: Attempt,
    current: Transaction,
    family: Family,
    hop: Hop,
    registry: Registry,
    details: dict[str, Detail],
) -> Unit:
    unit = Unit([], change=Change(), relabel=[member.id for member in family])
    for member in family:
        detail, is_child = details[member.folder], member.id != hop.id
        if detail.header is None:
            raise Refusal(rules.why_not_copy(member) or "its header cannot be read")
        old_cwd = detail.header.cwd
        if old_cwd != hop.cwd:
            logs = _rewritten(attempt, member, detail, hop.cwd)
            unit.steps.append(current.rewrite(member.folder, paths.folder_for(hop.cwd, member.id), logs))
        was_in = registry.path_of(member.id)
        unit.results.append(
            Result(
                member.id, "session.moved", before=old_cwd, after=hop.cwd, follower=is_child, was_in=was_in
            )
        )
        unit.change.place.append(Placement(member.id, None if is_child else hop.workspace))
    return unit


def _rewritten(attempt: Attempt, session: Session, detail: Detail, cwd: str | None) -> writing.Logs:
    """Every generation, because an older dsh rejects the whole store over one stale header."""
    folder = f"{attempt.home.sessions}/{session.folder}"
    for name in paths.generations(folder):
        with Log(f"{folder}/{name}") as log:
            found, fields = header.read(log, name)
            fields = {key: value for key, value in (fields | {"cwd": cwd}).items() if value is not None}
            drafts = []
            if str(name) == session.log and session.fault is None:
                drafts = compose.following_move(detail.summary, found.cwd, cwd)
            addition = (
                writing.event_bytes(drafts, detail.summary.next_seq, name.compressed) if drafts else b""
            )
            yield name, writing.copy_with(log, fields, addition)
