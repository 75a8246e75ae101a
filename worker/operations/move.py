"""Moves sessions to another workspace. Only `cwd` in each header changes."""

from worker.catalog.reading import Detail
from worker.catalog.scan import Depth
from worker.catalog.session import Session
from worker.core.errors import Refusal
from worker.dsh import compose, header, paths, writing
from worker.dsh.log import Log
from worker.dsh.registry import Registry
from worker.host.change import Change, Placement
from worker.operations import families, naming, rules
from worker.operations.families import Family
from worker.operations.journal import Unit
from worker.operations.requests import Hop, Move, MovePart, MoveProject
from worker.operations.results import Result
from worker.operations.transaction import Transaction
from worker.operations.work import Work


def move(work: Work, request: Move) -> None:
    target = naming.directory_named(work.registry(), request.to)
    work.catalog.refresh(Depth.ARRIVALS)
    sessions = work.resolve(request.ids)
    named = {session.id for session in sessions}
    # A child that is named beside its parent simply goes with it.
    share_out(
        work, [Hop(each.id, target, target) for each in sessions if each.parent not in named], named=True
    )


def move_project(work: Work, request: MoveProject) -> None:
    registry = work.registry()
    source, target = (
        naming.place_named(registry, request.source),
        naming.directory_named(registry, request.to),
    )
    # The old name may since have become a link to the new folder.
    spellings = {source, request.source.rstrip("/")}
    work.catalog.refresh()
    sessions = work.catalog.sessions()
    stored = {session.id for session in sessions}
    inside = [each for each in sessions if each.cwd in spellings or registry.path_of(each.id) == source]
    if not inside:
        raise Refusal(f"no session belongs to {source}")
    hops = {
        each.id: Hop(each.id, target, None if each.kind == "subagent" else target, each.cwd)
        for each in inside
        if each.parent not in stored
    }
    share_out(work, list(hops.values()), named=False)


def share_out(work: Work, hops: list[Hop], *, named: bool) -> None:
    for part in families.in_parts(hops):
        work.follow_with(MovePart([hop.id for hop in part], part, named))


def move_part(work: Work, part: MovePart) -> None:
    hops = {hop.id: hop for hop in part.hops}

    def later(ids: list[str]) -> MovePart:
        return MovePart(ids, [hops[each] for each in ids], part.named)

    def admit(found: list[Family]) -> list[Family]:
        registry = work.registry()
        by_root = {family[0].id: family for family in found}
        roots = work.permitted(
            (family[0] for family in found),
            lambda root: _why_not(by_root[root.id], hops[root.id], registry, part.named),
        )
        there = {root.id for root in roots if _has_arrived(by_root[root.id], hops[root.id], registry)}
        work.record(Result(session_id, reason="already there") for session_id in there)
        return [by_root[root.id] for root in roots if root.id not in there]

    with families.seized(work, part.ids, admit, later) as (current, held):
        registry = work.registry()
        details = work.catalog.details(member.folder for family in held for member in family)
        units = []
        for family in held:
            with work.refusing(family[0].id):
                units.append(_unit(work, current, family, hops[family[0].id], registry, details))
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
    work: Work, current: Transaction, family: Family, hop: Hop, registry: Registry, details: dict[str, Detail]
) -> Unit:
    unit = Unit([], change=Change(), relabel=[member.id for member in family])
    for member in family:
        detail, is_child = details[member.folder], member.id != hop.id
        if detail.header is None:
            raise Refusal(rules.why_not_copy(member) or "its header cannot be read")
        old_cwd = detail.header.cwd
        if old_cwd != hop.cwd:
            logs = _rewritten(work, member, detail, hop.cwd)
            unit.steps.append(current.rewrite(member.folder, paths.folder_for(hop.cwd, member.id), logs))
        was_in = registry.path_of(member.id)
        unit.results.append(
            Result(
                member.id, "session.moved", before=old_cwd, after=hop.cwd, follower=is_child, was_in=was_in
            )
        )
        unit.change.place.append(Placement(member.id, None if is_child else hop.workspace))
    return unit


def _rewritten(work: Work, session: Session, detail: Detail, cwd: str | None) -> writing.Logs:
    """Every generation, because an older dsh rejects the whole store over one stale header."""
    folder = f"{work.home.sessions}/{session.folder}"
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
