"""Carries picked messages into a new or an existing conversation, as one block of text."""

from worker.catalog.session import Session
from worker.core.errors import Refusal
from worker.dsh import compose
from worker.dsh.compose import Draft
from worker.dsh.summary import Summary
from worker.operations import append, basket, create, excerpts, naming, rules
from worker.operations.excerpts import Excerpt
from worker.operations.requests import Relocate
from worker.operations.results import Result
from worker.operations.work import Work


def relocate(work: Work, request: Relocate) -> None:
    if (request.to is None) == (request.into is None):
        raise Refusal("give one target: a workspace for a new conversation, or an existing conversation")
    if not request.picks:
        raise Refusal("nothing is selected; name messages by their seq, or fill the basket first")
    if not work.has_succeeded():
        chosen = excerpts.gather(work.steward, request.picks)
        if request.to:
            _into_new(work, request, chosen, naming.directory_named(work.registry(), request.to))
        for target in work.resolve([request.into] if request.into else []):
            with work.refusing(target.id):
                _into_existing(work, request, chosen, target)
    if request.basket and work.has_succeeded():
        basket.remove(work.steward.state, request.basket, request.picks)


def _into_new(work: Work, request: Relocate, chosen: list[Excerpt], cwd: str) -> None:
    block, source = _block(work, request, chosen, cwd), chosen[0].session
    default_title = excerpts.FRAMINGS[_language(work, request)].title.format(title=source.title or source.id)
    title = compose.title(compose.clean_title(request.title or default_title))

    def events(version: int) -> list[Draft]:
        return [*compose.delivering(version, Summary(), compose.context_message(version, block)), title]

    create.create(work, _result(create.id_for(work), chosen, cwd), cwd, events, preset=None)


def _into_existing(work: Work, request: Relocate, chosen: list[Excerpt], target: Session) -> None:
    def composer(session: Session, summary: Summary) -> tuple[Draft, list[Draft]]:
        if reason := rules.why_not_receive(session, archived=session.id in work.registry().archived):
            raise Refusal(reason)
        version = session.log_name.version
        message = compose.context_message(version, _block(work, request, chosen, session.cwd))
        drafts = compose.delivering(version, summary, message)
        if request.title:
            drafts.append(compose.title(compose.clean_title(request.title)))
        return message, drafts

    append.append(work, _result(target.id, chosen, target.cwd), composer)


def _block(work: Work, request: Relocate, chosen: list[Excerpt], cwd: str | None) -> str:
    block = excerpts.render(chosen, cwd, _language(work, request))
    tokens, budget = (
        excerpts.estimate_tokens(block),
        request.max_tokens or work.steward.settings.max_inject_tokens,
    )
    if tokens > budget:
        raise Refusal(f"the selection is about {tokens} tokens, and max_inject_tokens is {budget}")
    return block


def _language(work: Work, request: Relocate) -> str:
    return request.language or work.steward.settings.language


def _result(session_id: str, chosen: list[Excerpt], cwd: str | None) -> Result:
    count = f"{len(chosen)} message{'s' * (len(chosen) != 1)}"
    return Result(session_id, "context.relocated", reason=count, before=chosen[0].session.id, after=cwd)
