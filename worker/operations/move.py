"""Moves sessions to another workspace. Only `cwd` in each header changes."""

from dsh_steward.worker.catalog.reading import Detail
from dsh_steward.worker.catalog.scan import Depth
from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import compose, header, paths, writing
from dsh_steward.worker.dsh.compose import Draft
from dsh_steward.worker.dsh.log import Log
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.host.change import Change, Placement
from dsh_steward.worker.queries import belongings, naming, rules
from dsh_steward.worker.queries.renamed import Counterparts
from dsh_steward.worker.requests.moving import Hop, Move, MoveBatch, Renaming
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction import families
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import Transaction
from dsh_steward.worker.transaction.families import Family
from dsh_steward.worker.transaction.journal import Unit


def move(attempt: Attempt, request: Move) -> None:
    target = naming.directory_named(attempt.registry(), request.to)
    attempt.catalog.refresh(Depth.ARRIVALS)
    sessions = belongings.without_followers(attempt.resolve(request.ids))
    share_out(attempt, [Hop(each.id, target, target) for each in sessions], named=True)


def share_out(attempt: Attempt, hops: list[Hop], *, named: bool, renaming: Renaming | None = None) -> None:
    for batch in families.in_batches(hops):
        attempt.follow_with(MoveBatch([hop.id for hop in batch], batch, named, renaming))


def move_batch(attempt: Attempt, batch: MoveBatch) -> None:
    hops = {hop.id: hop for hop in batch.hops}
    counterparts = Counterparts(batch.renaming) if batch.renaming else None

    def later(ids: list[str]) -> MoveBatch:
        return MoveBatch(ids, [hops[each] for each in ids], batch.named, batch.renaming)

    def has_arrived(family: Family, registry: Registry) -> bool:
        hop = hops[family[0].id]
        is_there = [member.cwd for member in family] == _destinations(family, hop, counterparts)
        return is_there and registry.path_of(hop.id) == hop.workspace

    def admit(found: list[Family]) -> list[Family]:
        registry = attempt.registry()
        by_root = {family[0].id: family for family in found}
        roots = attempt.permitted(
            (family[0] for family in found),
            lambda root: _why_not(by_root[root.id], hops[root.id], registry, batch.named),
        )
        there = {root.id for root in roots if has_arrived(by_root[root.id], registry)}
        attempt.record(Result(session_id, reason="already there") for session_id in there)
        return [by_root[root.id] for root in roots if root.id not in there]

    with families.holding(attempt, batch.ids, admit, later) as (current, held):
        registry = attempt.registry()
        details = attempt.catalog.details(member.folder for family in held for member in family)
        units = []
        for family in held:
            with attempt.refusing(family[0].id):
                units.append(
                    _unit(attempt, current, family, hops[family[0].id], counterparts, registry, details)
                )
        current.commit(units)


def _unit(
    attempt: Attempt,
    current: Transaction,
    family: Family,
    hop: Hop,
    counterparts: Counterparts | None,
    registry: Registry,
    details: dict[str, Detail],
) -> Unit:
    unit = Unit([], change=Change(), relabel=[member.id for member in family])
    for member, cwd in zip(family, _destinations(family, hop, counterparts), strict=True):
        detail, is_child = details[member.folder], member.id != hop.id
        if detail.header is None:
            raise Refusal(rules.why_not_copy(member) or "its header cannot be read")
        old_cwd, was_in = detail.header.cwd, registry.path_of(member.id)
        if old_cwd != cwd:
            drafts = [] if member.fault else _new_directory(detail, cwd, counterparts)
            logs = _rewritten(attempt, member, cwd, drafts, detail.summary.next_seq)
            unit.steps.append(current.rewrite(member.folder, paths.folder_for(cwd, member.id), logs))
        elif is_child:
            continue
        unit.results.append(
            Result(member.id, "session.moved", before=old_cwd, after=cwd, follower=is_child, was_in=was_in)
        )
        unit.change.place.append(Placement(member.id, None if is_child else hop.workspace))
    return unit


def _why_not(family: Family, hop: Hop, registry: Registry, named: bool) -> str | None:
    root = family[0]
    if named and (reason := rules.why_not_move(root, archived=root.id in registry.archived)):
        return reason
    if hop.expected_cwd and root.cwd not in (hop.expected_cwd, hop.cwd):
        return f"it has since been moved to {root.cwd}"
    if reason := rules.why_not_copy(root):
        return reason
    reasons = ((child, rules.why_not_copy(child)) for child in family[1:])
    return next((f"its child {child.id} cannot move: {reason}" for child, reason in reasons if reason), None)


def _destinations(family: Family, hop: Hop, counterparts: Counterparts | None) -> list[str | None]:
    """When a project is renamed, a subagent that worked in another folder than its parent keeps to that."""
    return [
        counterparts.of(member.cwd) or member.cwd if counterparts and member.cwd != family[0].cwd else hop.cwd
        for member in family
    ]


def _new_directory(detail: Detail, cwd: str | None, counterparts: Counterparts | None) -> list[Draft]:
    """For an agent that has changed directory, which in a renamed project may be anywhere."""
    assert detail.header
    current = detail.summary.working_directory
    if counterparts and current and not counterparts.is_missing(new := counterparts.of(current) or current):
        return compose.following_move(detail.summary, current, new)
    return compose.following_move(detail.summary, detail.header.cwd, cwd)


def _rewritten(
    attempt: Attempt, session: Session, cwd: str | None, drafts: list[Draft], next_seq: int
) -> writing.Logs:
    """Every generation, because an older dsh rejects the whole store over one stale header."""
    folder = f"{attempt.home.sessions}/{session.folder}"
    for name in paths.generations(folder):
        with Log(f"{folder}/{name}") as log:
            fields = header.read(log, name)[1] | {"cwd": cwd}
            if cwd is None:
                del fields["cwd"]
            is_added_to = drafts and str(name) == session.log
            addition = writing.event_bytes(drafts, next_seq, name.compressed) if is_added_to else b""
            yield name, writing.copy_with(log, fields, addition)
