"""Puts each repaired session in place of its original, which goes to the quarantine."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dsh_steward.worker.core.errors import MustWait, Refusal
from dsh_steward.worker.dsh import lease, paths
from dsh_steward.worker.dsh.damage import Fault
from dsh_steward.worker.operations.doctor import rewriting
from dsh_steward.worker.operations.doctor.copies import Copy, StoredLog
from dsh_steward.worker.operations.doctor.findings import Kind, Severity
from dsh_steward.worker.operations.doctor.survey import Survey
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction import families
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import Transaction, transaction
from dsh_steward.worker.transaction.completion import occupation
from dsh_steward.worker.transaction.journal import Unit

_LEFT_ALONE = {Fault.NEWER_VERSION, Fault.OVER_LIMIT}  # unless it stops dsh


def worst(copies: list[Copy]) -> Severity:
    severities = {finding.severity for copy in copies for finding in copy.findings}
    return "fatal" if "fatal" in severities else "damage" if "damage" in severities else "notice"


def needs_repair(copies: list[Copy]) -> bool:
    kinds = {kind for copy in copies for kind in copy.kinds}
    if Fault.UNREADABLE in kinds or (kinds & _LEFT_ALONE and worst(copies) != "fatal"):
        return False
    return any(finding.fixable for copy in copies for finding in copy.findings)


def repair(attempt: Attempt, survey: Survey, ids: list[str], shelf: Path, *, tells_dsh: bool) -> list[str]:
    """Returns the ids whose events changed without dsh being told."""
    # A linked project leaves the store whole, so all of its sessions must be copied in with it.
    linked = [each for each in ids if any(copy.is_behind_link for copy in survey.copies[each])]
    if linked and survey.named:
        attempt.reject(
            (each, Refusal("its project folder is a link; repair all sessions")) for each in linked
        )
    others = sorted(set(ids) - set(linked))
    units = [
        unit
        for batch in families.in_batches(others)
        for unit in _commit(attempt, survey, batch, shelf, tells_dsh)
    ]
    if linked and not survey.named:
        units += _commit(attempt, survey, linked, shelf, tells_dsh, survey.walk.linked_projects)
    return [unit.results[0].id for unit in units if unit.replaces_history and not unit.relabel]


def _commit(
    attempt: Attempt, survey: Survey, ids: list[str], shelf: Path, tells_dsh: bool, links: Sequence[str] = ()
) -> list[Unit]:
    with attempt.locked(ids), transaction(attempt) as current:
        units = [
            Unit(
                [Result(link, "store.repaired", reason=Kind.LINKED)],
                [current.shelve(link, shelf / "links" / link)],
            )
            for link in links
        ]
        for session_id in closed_in_dsh(attempt, ids):
            with attempt.refusing(session_id):
                unit = _unit(attempt, current, survey, session_id, shelf)
                unit.relabel = [session_id] if tells_dsh and unit.replaces_history else []
                units.append(unit)
        current.commit(units)
    return units


def closed_in_dsh(attempt: Attempt, ids: list[str]) -> list[str]:
    """Refuses those that are busy. A dsh that is too broken to be asked has none open."""
    busy: dict[str, str] = {}
    for bridge in () if attempt.dry_run else attempt.steward.host.bridges():
        with suppress(Refusal):  # the lease has the last word
            busy |= bridge.close(ids, terminals_too=attempt.closes_terminals)
    attempt.reject((each, Refusal(f"{occupation(why)}; repeat this later")) for each, why in busy.items())
    return [each for each in ids if each not in busy]


def take_leases(current: Transaction, folders: set[Path]) -> None:
    try:
        current.lease(folders)
    except MustWait:
        raise Refusal("it is in use in dsh; let it finish or stop dsh, and repeat this") from None


def _unit(attempt: Attempt, current: Transaction, survey: Survey, session_id: str, shelf: Path) -> Unit:
    copies, store = survey.copies[session_id], attempt.home.sessions
    take_leases(current, {(store / copy.folder).resolve() for copy in copies if copy.logs[-1].name})
    for copy in copies:
        if copy.logs[-1].name and paths.generations(store / copy.folder) != [log.name for log in copy.logs]:
            raise Refusal("dsh has changed it since it was checked; repeat this")
    reason = ", ".join(sorted({kind for copy in copies for kind in copy.kinds} - {Kind.UPGRADE}))
    readable = [(copy, log) for copy in copies if (log := rewriting.readable_log(copy))]
    best, log = max(readable, key=_length, default=(None, None))
    stays = best if best and best.kinds <= {Kind.DOUBLED, Kind.UPGRADE, Fault.OVER_LIMIT} else None
    leaving = [copy for copy in copies if not copy.is_behind_link and copy is not stays]
    unit = Unit([], [current.shelve(copy.folder, shelf / copy.folder) for copy in leaving])
    after = best.folder if best else str(shelf)
    if best and log and not stays:
        rewritten = rewriting.rewritten(survey, best, log)
        unit.steps.append(current.build(rewritten.folder, rewritten.logs))
        if log.name:
            skipped = {lease.LOCK_NAME, *(str(each.name) for each in best.logs)}
            current.copy_into(unit.steps[-1], store / best.folder, skipped)
        unit.replaces_history = rewriting.changes_events(best)
        after, reason = rewritten.folder, ": ".join(filter(None, (reason, rewritten.changes)))
    event = "session.repaired" if best else "session.quarantined"
    unit.results.append(Result(session_id, event, reason=reason, before=copies[0].folder, after=after))
    return unit


def _length(found: tuple[Copy, StoredLog]) -> tuple[int, int, int]:
    """Of two copies, the one that went on further."""
    copy, log = found
    header, verdict = log.examined.header, log.examined.verdict
    return (header.version if header else -1, verdict.events if verdict else 0, -len(copy.findings))
