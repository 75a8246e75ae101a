"""Makes the repairs that lose nothing. Every original goes to the quarantine."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from dsh_steward.worker.core import durable
from dsh_steward.worker.core.clock import iso, now_ms
from dsh_steward.worker.core.errors import MustWait, Refusal
from dsh_steward.worker.dsh import lease, paths
from dsh_steward.worker.dsh.damage import Fault
from dsh_steward.worker.dsh.paths import LogName
from dsh_steward.worker.dsh.registry import Registry, registry_file
from dsh_steward.worker.dsh.storage import UnreadableStorage
from dsh_steward.worker.host.change import Change, Placement
from dsh_steward.worker.operations.dispatch import operation
from dsh_steward.worker.operations.doctor import logs
from dsh_steward.worker.operations.doctor.findings import LEFT_ALONE
from dsh_steward.worker.operations.doctor.logs import Examined
from dsh_steward.worker.operations.doctor.survey import Copy, Survey
from dsh_steward.worker.requests.repairing import Repair
from dsh_steward.worker.state import last_seen
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction import families
from dsh_steward.worker.transaction.attempt import Attempt
from dsh_steward.worker.transaction.commit import Transaction, commit_now, transaction
from dsh_steward.worker.transaction.journal import Step, Unit

REGISTRY_ID = "workspace.json"


@operation
def repair(attempt: Attempt, _: Repair) -> None:
    """Session files come first and need nothing of dsh, which may be unable to start without them."""
    with attempt.alone("repair"):
        attempt.steward.host.require_leases()
        survey = Survey(attempt.home)
        shelf = attempt.home.quarantine / f"{iso(now_ms()).replace(':', '')}-{attempt.job}"
        faulty = [session_id for session_id, copies in survey.copies.items() if _needs_repair(copies)]
        linked = [each for each in faulty if any(copy.behind_link for copy in survey.copies[each])]
        # What only leaves the store goes first, in case it stands where another belongs.
        others = sorted(
            set(faulty) - set(linked), key=lambda each: (_best(survey.copies[each]) is not None, each)
        )
        for ids in families.in_batches(others):
            _repair_sessions(attempt, survey, ids, shelf, links=[])
        if linked:
            _repair_sessions(attempt, survey, linked, shelf, survey.linked_projects)
        _repair_registry(attempt, survey, shelf)


def _needs_repair(copies: list[Copy]) -> bool:
    findings = [finding for copy in copies for finding in copy.findings]
    kinds = {finding.kind for finding in findings}
    if kinds & LEFT_ALONE:
        return any(finding.severity == "fatal" for finding in findings) and Fault.UNREADABLE not in kinds
    return bool(kinds)


def _repair_sessions(attempt: Attempt, survey: Survey, ids: list[str], shelf: Path, links: list[str]) -> None:
    with attempt.locked(ids), transaction(attempt) as current:
        units = [
            Unit(
                [Result(link, "store.repaired", reason="linked")],
                [current.shelve(link, shelf / "links" / link)],
            )
            for link in links
        ]
        for bridge in () if attempt.dry_run else attempt.steward.host.bridges():
            with suppress(Refusal):  # the lease has the last word
                bridge.close(ids)
        for session_id in ids:
            with attempt.refusing(session_id):
                units.append(_unit(attempt, current, survey, session_id, shelf))
        current.commit(units)


def _unit(attempt: Attempt, current: Transaction, survey: Survey, session_id: str, shelf: Path) -> Unit:
    copies = survey.copies[session_id]
    folders = {(attempt.home.sessions / copy.folder).resolve() for copy in copies if copy.logs[-1].name}
    try:
        current.lease(folders)
    except MustWait:
        raise Refusal("it is open in dsh; stop dsh and run the doctor again") from None
    best = _best(copies)
    is_sound = best is not None and all(
        finding.kind in ("doubled", Fault.OVER_LIMIT) for finding in best.findings
    )
    leaving = [copy for copy in copies if not copy.behind_link and not (is_sound and copy is best)]
    steps = [current.shelve(copy.folder, shelf / copy.folder) for copy in leaving]
    if best and not is_sound:
        steps.append(_rebuilt(attempt, current, best, survey.compressed))
    kinds = ", ".join(sorted({finding.kind for copy in copies for finding in copy.findings}))
    event = "session.repaired" if best else "session.quarantined"
    after = steps[-1].target or (best.folder if best else str(shelf))
    return Unit([Result(session_id, event, reason=kinds, before=copies[0].folder, after=after)], steps)


def _best(copies: list[Copy]) -> Copy | None:
    """The longest that can be kept whole."""

    def length(copy: Copy) -> tuple[int, int, int]:
        newest = _kept_logs(copy)[-1]
        return (newest.header.version if newest.header else 0, newest.events, -len(copy.findings))

    return max(filter(_kept_logs, copies), key=length, default=None)


def _kept_logs(copy: Copy) -> list[Examined]:
    """One for each version. None if the newest is beyond mending: an older one would hide its loss."""
    present = [log for log in copy.logs if not log.is_empty]
    usable = [log for log in present if log.is_whole or Fault.OVER_LIMIT in log.faults]
    if not present or present[-1] not in usable:
        return []
    by_version = {
        log.header.version: log
        for log in sorted(usable, key=lambda log: log.events)
        if log.header and log.header.id == copy.id
    }
    return [by_version[version] for version in sorted(by_version)]


def _rebuilt(attempt: Attempt, current: Transaction, copy: Copy, compressed: bool) -> Step:
    identity = copy.header
    assert identity
    mended = [
        (LogName(log.header.version, compressed), logs.mended(log, identity, compressed))
        for log in _kept_logs(copy)
        if log.header
    ]
    step = current.build(paths.folder_for(identity.cwd, identity.id), mended)
    if copy.logs[-1].name:
        skip = {lease.LOCK_NAME, *(str(log.name) for log in copy.logs)}
        current.copy_into(step, attempt.home.sessions / copy.folder, skip)
    return step


def _repair_registry(attempt: Attempt, survey: Survey, shelf: Path) -> None:
    kinds = {finding.kind for finding in survey.general}
    is_broken = "registry" in kinds
    quarantined = {
        each for each, copies in survey.copies.items() if _needs_repair(copies) and not _best(copies)
    }
    gone = survey.stale_ids | quarantined
    if "registry-version" in kinds or not (is_broken or gone):
        return
    try:
        attempt.require_route()
    except MustWait as wait:
        if is_broken:
            raise MustWait(f"stop dsh, so that its registry can be mended ({wait})") from None
        return  # stale ids are harmless, and not worth a wait
    with attempt.locked(gone):
        attempt.catalog.refresh()
        stale = sorted(gone - attempt.catalog.with_ids(gone).keys())
        change = _mending(attempt, survey) if is_broken else Change()
        change.forget = stale
        results = [Result(REGISTRY_ID, "store.repaired", reason="registry")] if is_broken else []
        results += [
            Result(each, "session.forgotten", reason="stale-id", follower=each in quarantined)
            for each in stale
        ]
        path = registry_file(attempt.home.storages)
        if results and path.exists() and not attempt.dry_run:
            durable.replace_file(durable.make_directory(shelf) / REGISTRY_ID, path.read_bytes())
        commit_now(attempt, [Unit(results, change=change)] if results else [])


def _mending(attempt: Attempt, survey: Survey) -> Change:
    try:
        registry = Registry.read(attempt.home.storages)
    except UnreadableStorage:
        # dsh rebuilds the workspaces from the headers. What was archived, only we remember.
        return Change(mend=True, archive=sorted(last_seen.archive_times(attempt.steward.state)))
    listed = Counter(member for workspace in registry.workspaces.values() for member in workspace.session_ids)
    headers = [
        copy.header for each, count in listed.items() if count > 1 for copy in survey.copies.get(each, [])[:1]
    ]
    homes = [Placement(each.id, each.cwd) for each in headers if each and each.cwd in registry.workspace_at]
    return Change(mend=True, place=homes)
