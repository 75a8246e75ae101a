"""Carries picked messages into a new or an existing conversation, as one block of text."""

from dsh_steward.worker.catalog.session import Session
from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.dsh import compose
from dsh_steward.worker.dsh.compose import Draft
from dsh_steward.worker.dsh.summary import Summary
from dsh_steward.worker.operations import append, create
from dsh_steward.worker.queries import excerpts, naming, rules
from dsh_steward.worker.queries.excerpts import Excerpt
from dsh_steward.worker.requests.writing import Relocate
from dsh_steward.worker.state import baskets
from dsh_steward.worker.state.results import Result
from dsh_steward.worker.transaction.attempt import Attempt


def relocate(attempt: Attempt, request: Relocate) -> None:
    if (request.to is None) == (request.into is None):
        raise Refusal("give one target: a workspace for a new conversation, or an existing conversation")
    if not request.picks:
        raise Refusal("nothing is selected; name messages by their seq, or fill the basket first")
    if not attempt.has_succeeded():
        chosen = excerpts.gather(attempt.steward, request.picks)
        if request.to:
            _into_new(attempt, request, chosen, naming.directory_named(attempt.registry(), request.to))
        for target in attempt.resolve([request.into] if request.into else []):
            with attempt.refusing(target.id):
                _into_existing(attempt, request, chosen, target)
    if request.basket and attempt.has_succeeded():
        baskets.remove(attempt.steward.state, request.basket, request.picks)


def _into_new(attempt: Attempt, request: Relocate, chosen: list[Excerpt], cwd: str) -> None:
    block, source = _block(attempt, request, chosen, cwd), chosen[0].session
    default_title = excerpts.FRAMINGS[_language(attempt, request)].title.format(
        title=source.title or source.id
    )
    title = compose.title(compose.clean_title(request.title or default_title))

    def events(version: int) -> list[Draft]:
        return [*compose.delivering(version, Summary(), compose.context_message(version, block)), title]

    create.create(attempt, _result(create.id_for(attempt), chosen, cwd), cwd, events, preset=None)


def _into_existing(attempt: Attempt, request: Relocate, chosen: list[Excerpt], target: Session) -> None:
    def composer(session: Session, summary: Summary) -> tuple[Draft, list[Draft]]:
        if reason := rules.why_not_receive(session, archived=session.id in attempt.registry().archived):
            raise Refusal(reason)
        version = session.log_name.version
        message = compose.context_message(version, _block(attempt, request, chosen, session.cwd))
        drafts = compose.delivering(version, summary, message)
        if request.title:
            drafts.append(compose.title(compose.clean_title(request.title)))
        return message, drafts

    append.append(attempt, _result(target.id, chosen, target.cwd), composer)


def _block(attempt: Attempt, request: Relocate, chosen: list[Excerpt], cwd: str | None) -> str:
    block = excerpts.render(chosen, cwd, _language(attempt, request))
    tokens, budget = (
        excerpts.estimate_tokens(block),
        request.max_tokens or attempt.steward.settings.max_inject_tokens,
    )
    if tokens > budget:
        raise Refusal(f"the selection is about {tokens} tokens, and max_inject_tokens is {budget}")
    return block


def _language(attempt: Attempt, request: Relocate) -> str:
    return request.language or attempt.steward.settings.language


def _result(session_id: str, chosen: list[Excerpt], cwd: str | None) -> Result:
    count = f"{len(chosen)} message{'s' * (len(chosen) != 1)}"
    return Result(session_id, "context.relocated", reason=count, before=chosen[0].session.id, after=cwd)
