"""Gives a conversation a title that dsh will not replace."""

from worker.catalog.session import Session
from worker.core.errors import Refusal
from worker.dsh import compose
from worker.dsh.compose import Draft
from worker.dsh.summary import Summary
from worker.operations import append, rules
from worker.operations.requests import Rename
from worker.operations.results import Result
from worker.operations.work import Work


def rename(work: Work, request: Rename) -> None:
    def composer(session: Session, _: Summary) -> tuple[Draft, list[Draft]]:
        if reason := rules.why_not_write(session):
            raise Refusal(reason)
        title = compose.title(compose.clean_title(request.title))
        return title, [title]

    for session in work.resolve([request.id]):
        with work.refusing(session.id):
            append.append(work, Result(session.id, "session.renamed"), composer)
