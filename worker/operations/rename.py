"""Gives a conversation a title that dsh will not replace."""

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import compose
from dsh_steward.worker.dsh.compose import Draft
from dsh_steward.worker.dsh.summary import Summary
from dsh_steward.worker.operations import append
from dsh_steward.worker.queries import rules
from dsh_steward.worker.requests.writing import Rename
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction.attempt import Attempt


def rename(attempt: Attempt, request: Rename) -> None:
    def composer(session: Session, _: Summary) -> tuple[Draft, list[Draft]]:
        if reason := rules.why_not_write(session):
            raise Refusal(reason)
        title = compose.title(compose.clean_title(request.title))
        return title, [title]

    for session in attempt.resolve([request.id]):
        with attempt.refusing(session.id):
            append.append(attempt, Result(session.id, "session.renamed"), composer)
