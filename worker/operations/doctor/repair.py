"""Makes the repairs that lose nothing. Every original goes to the quarantine."""

from collections import Counter
from contextlib import suppress
from pathlib import Path

from worker.core import durable
from worker.core.clock import iso, now_ms
from worker.core.errors import MustWait, Refusal
from worker.dsh import lease, paths
from worker.dsh.damage import Fault
from worker.dsh.paths import LogName
from worker.dsh.registry import Registry, registry_file
from worker.dsh.storage import UnreadableStorage
from worker.host.change import Change, Placement
from worker.operations import families, known
from worker.operations.doctor import logs
from worker.operations.doctor.findings import LEFT_ALONE
from worker.operations.doctor.logs import Examined
from worker.operations.doctor.survey import Copy, Survey
from worker.operations.journal import Step, Unit
from worker.operations.requests import Repair
from worker.operations.results import Result
from worker.operations.transaction import Transaction, commit_now, transaction
from worker.operations.work import Work

REGISTRY_ID = "workspace.json"


def repair(work: Work, _: Repair) -> None:
    """Session files come first and need nothing of dsh, which may be unable to start without them."""
    with work.alone("repair"):
        work.steward.door.require_leases()
        survey = Survey(work.home)
        shelf = work.home.quarantine / f"{iso(now_ms()).replace(':', '')}-{work.job}"
        faulty = [session_id for session_id, copies in survey.copies.items() if _needs_repair(copies)]
        linked = [each for each in faulty if any(copy.behind_link for copy in survey.copies[each])]
        # What only leaves the store goes first, in case it stands where another belongs.
        others = sorted(
            set(faulty) - set(linked), key=lambda each: (_best(survey.copies[each]) is not None, each)
        )
        for ids in families.in_parts(others):
            _repair_sessions(work, survey, ids, shelf, links=[])
        if linked:
            _repair_sessions(work, survey, linked, shelf, survey.linked_projects)
        _repair_registry(work, survey, shelf)


def _needs_repair(copies: list[Copy]) -> bool:
    findings = [finding for copy in copies for finding in copy.findings]
    kinds = {finding.kind for finding in findings}
    if kinds & LEFT_ALONE:
        return any(finding.severity == "fatal" for finding in findings) and Fault.UNREADABLE not in kinds
    return bool(kinds)


def _repair_sessions(work: Work, survey: Survey, ids: list[str], shelf: Path, links: list[str]) -> None:
    with work.locked(ids), transaction(work) as current:
        units = [
            Unit(
                [Result(link, "store.repaired", reason="linked")],
                [current.shelve(link, shelf / "links" / link)],
            )
            for link in links
        ]
        for bridge in () if work.dry_run else work.steward.door.bridges():
            with suppress(Refusal):  # the lease has the last word
                bridge.close(ids)
        for session_id in ids:
            with work.refusing(session_id):
                units.append(_unit(work, current, survey, session_id, shelf))
        current.commit(units)


def _unit(work: Work, current: Transaction, survey: Survey, session_id: str, shelf: Path) -> Unit:
    copies = survey.copies[session_id]
    folders = {(work.home.sessions / copy.folder).resolve() for copy in copies if copy.logs[-1].name}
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
        steps.append(_rebuilt(work, current, best, survey.compressed))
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


def _rebuilt(work: Work, current: Transaction, copy: Copy, compressed: bool) -> Step:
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
        current.copy_into(step, work.home.sessions / copy.folder, skip)
    return step


def _repair_registry(work: Work, survey: Survey, shelf: Path) -> None:
    kinds = {finding.kind for finding in survey.general}
    is_broken = "registry" in kinds
    quarantined = {
        each for each, copies in survey.copies.items() if _needs_repair(copies) and not _best(copies)
    }
    gone = survey.stale_ids | quarantined
    if "registry-version" in kinds or not (is_broken or gone):
        return
    try:
        work.require_door()
    except MustWait as wait:
        if is_broken:
            raise MustWait(f"stop dsh, so that its registry can be mended ({wait})") from None
        return  # stale ids are harmless, and not worth a wait
    with work.locked(gone):
        work.catalog.refresh()
        stale = sorted(gone - work.catalog.with_ids(gone).keys())
        change = _mending(work, survey) if is_broken else Change()
        change.forget = stale
        results = [Result(REGISTRY_ID, "store.repaired", reason="registry")] if is_broken else []
        results += [
            Result(each, "session.forgotten", reason="stale-id", follower=each in quarantined)
            for each in stale
        ]
        path = registry_file(work.home.storages)
        if results and path.exists() and not work.dry_run:
            durable.replace_file(durable.make_directory(shelf) / REGISTRY_ID, path.read_bytes())
        commit_now(work, [Unit(results, change=change)] if results else [])


def _mending(work: Work, survey: Survey) -> Change:
    try:
        registry = Registry.read(work.home.storages)
    except UnreadableStorage:
        # dsh rebuilds the workspaces from the headers. What was archived, only we remember.
        return Change(mend=True, archive=sorted(known.archive_times(work.steward.state)))
    listed = Counter(member for workspace in registry.workspaces.values() for member in workspace.session_ids)
    headers = [
        copy.header for each, count in listed.items() if count > 1 for copy in survey.copies.get(each, [])[:1]
    ]
    homes = [Placement(each.id, each.cwd) for each in headers if each and each.cwd in registry.workspace_at]
    return Change(mend=True, place=homes)
