"""`doctor --fix`. What stops dsh comes first, since dsh must be running or stopped cleanly for the rest."""

from dsh_steward.worker.core.errors import MustWait, Refusal
from dsh_steward.worker.dsh.damage import Fault
from dsh_steward.worker.operations.doctor import sessions, shelves, sidebar
from dsh_steward.worker.operations.doctor.rewriting import changes_events
from dsh_steward.worker.operations.doctor.survey import Survey
from dsh_steward.worker.requests.repairing import Repair
from dsh_steward.worker.transaction.attempt import Attempt


def repair(attempt: Attempt, request: Repair) -> None:
    with attempt.alone("repair"):
        attempt.steward.host.require_leases()
        if not attempt.dry_run:
            attempt.finish_earlier()  # or the survey would see an earlier attempt half done
        survey = Survey(attempt.steward, names=request.ids, is_upgrading=request.upgrade)
        attempt.reject(survey.unclear_names())
        unread = (each for each in survey.findings if each.kind == Fault.UNREADABLE)
        attempt.reject(
            (each.session_id or each.file, Refusal(f"it cannot be read: {each.cause}")) for each in unread
        )
        shelf = shelves.new_shelf(attempt)
        faulty = attempt.without_result(
            filter(lambda each: sessions.needs_repair(survey.copies[each]), survey.copies)
        )
        # dsh caches what it has worked out from a session's events, and must be told when they change.
        later = {
            each
            for each in faulty
            if any(map(changes_events, survey.copies[each]))
            and sessions.worst(survey.copies[each]) != "fatal"
        }
        first = [each for each in faulty if each not in later]
        unannounced = sessions.repair(attempt, survey, first, shelf, tells_dsh=False)
        is_registry_sound = sidebar.mend_registry(attempt, survey, shelf)
        try:
            attempt.require_route()
        except (MustWait, Refusal) as obstacle:
            is_asked_for = request.ids and (later or survey.storages.findings)
            if is_asked_for or any(sessions.worst(survey.copies[each]) == "damage" for each in later):
                raise type(obstacle)(
                    f"dsh must be told of the other repairs, or stopped: {obstacle}"
                ) from None
            return  # what is left are notices, which are not worth a wait
        if not is_registry_sound:
            attempt.reject((each, Refusal("dsh's registry must be mended first")) for each in later)
            return
        sessions.repair(attempt, survey, sorted(later), shelf, tells_dsh=True)
        sidebar.tidy(attempt, survey, unannounced)
