"""What the upgrade requires of each event of versions 0 to 2. It allows no field that it does not know."""

from datetime import datetime
from functools import cache
from typing import Annotated, Any

from msgspec import Meta

from dsh_steward.worker.dsh.validation.current import ADAPTER_DEFAULTS, IMAGE_TYPES, REQUEST_REASONS
from dsh_steward.worker.dsh.validation.shapes import (
    Array,
    Count,
    Integer,
    Object,
    Positive,
    Shape,
    Text,
    either,
    exactly,
    having,
    list_of,
    one_of,
    optional,
    variant,
)
from dsh_steward.worker.dsh.validation.views import DESCRIPTOR, SANDBOX_MODES, TODO_STATES
from dsh_steward.worker.dsh.validation.vocabulary import DELIVERY, END_OF_SEED

_TRUE = optional(one_of(True))
_ONE = one_of(1)
_STEP = {"turn": Count, "step": Count}
_ROUTE = {"provider": Text, "model": Text}
_SIZE = {"width": Positive, "height": Positive}
_IMAGE = exactly(
    attachmentId=Text,
    mediaType=IMAGE_TYPES,
    bytes=Count,
    name=optional(str),
    originalDimensions=optional(exactly(**_SIZE)),
    **_SIZE,
)
_PLAIN_BLOCKS = (
    variant("type", "text", text=str),
    variant("type", "reasoning", text=str),
    variant("type", "image", attachment=_IMAGE),
    variant("type", "file", attachment=exactly(attachmentId=Text, name=str, bytes=Count)),
    variant("type", "tool-call", id=Text, name=Text, arguments=str),
)
_RESULT_BLOCK = variant(
    "type", "tool-result", toolCallId=Text, content=list_of(either(*_PLAIN_BLOCKS)), isError=optional(bool)
)
BLOCK = either(*_PLAIN_BLOCKS, _RESULT_BLOCK)
_CONTENT = list_of(BLOCK)
_USAGE = exactly(
    inputTokens=Count,
    outputTokens=Count,
    **dict.fromkeys(
        ("totalTokens", "cacheReadTokens", "cacheWriteTokens", "reasoningTokens"), optional(Count)
    ),
)
_FAILURE = exactly(
    message=Text,
    code=Text,
    status=optional(Annotated[int, Meta(ge=100, le=599)]),
    providerRetryAfterMs=optional(Annotated[float, Meta(gt=0)]),
    requestId=optional(Text),
)

# Where a message came from.


def _is_whole_plugin_source(source: Any) -> bool:
    has_compaction = source.compactionId is not None
    if has_compaction != (source.plugin == "compact") or (source.sourceCommandId and not has_compaction):
        return False
    return source.form is None or (
        (source.form == "snapshot") == (source.sections is not None)
        and (source.form == "notice") == (source.summary is not None)
    )


def _counts_agree(reference: Any) -> bool:
    omitted = reference.originalMessages - reference.retainedMessages
    return bool(
        reference.omittedMessages == omitted
        and reference.truncated == bool(omitted or reference.omittedBytes)
    )


def _references_are_in_order(source: Any) -> bool:
    count = len({each.sessionId for each in source.references})
    return [each.inputIndex for each in source.references] == list(range(count))


_MODEL_SOURCE = variant("kind", "model", replayState=optional(Any), **_ROUTE)
_TOOL_SOURCE = variant("kind", "tool", callId=Text)
PLUGIN_SOURCE = variant(
    "kind",
    "plugin",
    _is_whole_plugin_source,
    plugin=Text,
    form=optional(one_of("instructions", "catalog", "snapshot", "notice", "relay", "recall")),
    sections=optional(list_of(exactly(name=Text, text=str))),
    summary=optional(str),
    compactionId=optional(Text),
    sourceCommandId=optional(Text),
)
_SOURCE = either(
    _MODEL_SOURCE,
    _TOOL_SOURCE,
    PLUGIN_SOURCE,
    variant("kind", "user", rpcId=optional(Text), clientTimeZone=optional(Text)),
    variant(
        "kind",
        "agent-instructions",
        form=one_of("instructions"),
        changes=list_of(
            exactly(action=one_of("set", "replace", "remove"), scope=str, path=str, digest=optional(str))
        ),
        baseline=_TRUE,
        baselineIdentity=optional(Text),
    ),
    variant(
        "kind",
        "session-reference",
        _references_are_in_order,
        form=one_of("recall"),
        version=_ONE,
        references=list_of(
            exactly(
                _counts_agree,
                sessionId=Text,
                label=str,
                capturedThroughSeq=either(Count, None),
                capturedFormatVersion=optional(one_of(1, 2)),
                compacted=bool,
                truncated=bool,
                **dict.fromkeys(
                    ("originalMessages", "retainedMessages", "omittedMessages", "omittedBytes", "inputIndex"),
                    Count,
                ),
            ),
            at_least=1,
        ),
    ),
    variant("kind", "team-message", teamId=Text, messageId=Text, senderId=Text, senderName=str),
    variant("kind", "goal", goalId=Text, revision=Positive, round=Positive),
    variant("kind", "skill-invocation", name=Text, form=one_of("instructions")),
    variant(
        "kind",
        "skill-catalog",
        form=one_of("catalog"),
        entries=list_of(exactly(name=Text, description=str)),
        update=_TRUE,
    ),
    *(
        variant("kind", kind, form=one_of("relay"), senderSessionId=Text)
        for kind in ("coordinator", "subagent-report", "agent-message")
    ),
    variant("kind", "subagent-settled", form=one_of("notice"), summary=str, senderSessionId=Text),
    variant(
        "kind",
        "webhook",
        form=one_of("notice"),
        summary=str,
        **dict.fromkeys(("provider", "source", "deliveryId", "ruleId"), Text),
    ),
)


def _message(role: str, source: Shape = _SOURCE, content: Shape = _CONTENT) -> Shape:
    return exactly(id=Text, role=one_of(role), source=source, content=content)


_USER_MESSAGE = _message("user")
SYSTEM_MESSAGE = exactly(
    turn=Positive, step=Positive, message=_message("system", PLUGIN_SOURCE, list_of(having(type=Text)))
)

# Why a turn ended. The upgrade lets a kind that it does not know pass.
_ABORTED_BY = either(
    variant("kind", "hook", reason=str),
    *(variant("kind", kind) for kind in ("user", "parent", "disposed", "legacy")),
)
TURN_ENDINGS = {
    **dict.fromkeys(("completed", "blocked", "max-tokens", "interrupted"), exactly(kind=Any)),
    "aborted": exactly(kind=Any, reason=_ABORTED_BY),
    "error": exactly(kind=Any, error=_FAILURE),
}


def _conversation() -> dict[str, Shape]:
    config = exactly(
        reasoningEffort=optional(Text),
        temperature=optional(float),
        maxTokens=optional(Positive),
        stop=optional(list_of(str)),
        **_ROUTE,
    )
    call = {"rootCallId": Text, "parentCallId": Text, "subCallId": Text, "name": Text, "arguments": Any}
    return {
        "turn/start": exactly(turn=Count),
        "turn/end": exactly(turn=Count, reason=having(kind=Text)),
        "step/start": exactly(**_STEP),
        "step/end": exactly(**_STEP),
        "user/message": _USER_MESSAGE,
        "agent/inbox/spliced": exactly(
            target=one_of("next-turn", "next-step"),
            start=Count,
            inserted=list_of(_USER_MESSAGE),
            removedCount=optional(Count),
            outcome=optional(one_of("canceled")),
        ),
        "tool/call": exactly(callId=Text, name=Text, arguments=str, **_STEP),
        "tool/result": exactly(
            message=_message("user", _TOOL_SOURCE, list_of(_RESULT_BLOCK, 1, 1)),
            error=optional(exactly(name=Text, code=Text)),
            meta=optional(Any),
            **_STEP,
        ),
        "tool/code-dispatch-start": exactly(**call),
        "tool/code-dispatch": exactly(isError=bool, content=_CONTENT, **call),
        "request/header": exactly(
            header=exactly(
                config=config,
                adapterDefaults=optional(ADAPTER_DEFAULTS),
                system=optional(str),
                tools=optional(list_of(exactly(name=Text, description=str, parameters=Object))),
            ),
            reason=REQUEST_REASONS,
            startsSeries=_TRUE,
        ),
        "request/context": exactly(contextWindow=optional(Positive), **_ROUTE),
        "llm/retry": exactly(
            lambda it: it.retry <= (it.maxRetries or 0) if it.mode == "normal" else it.maxRetries is None,
            retryId=Text,
            provider=Text,
            mode=one_of("normal", "always"),
            policyKey=Text,
            retry=Positive,
            maxRetries=optional(Positive),
            delayMs=Annotated[float, Meta(ge=0, le=2**31 - 1)],
            failure=_FAILURE,
            **_STEP,
        ),
        "llm/retry-started": exactly(retryId=Text, retry=Positive, **_STEP),
        "session/title": exactly(
            title=Text,
            messageSeqs=list_of(Count),
            source=either(
                variant("kind", "provider", provider=Text, model=optional(exactly(**_ROUTE))),
                variant("kind", "fallback"),
                variant("kind", "user"),
            ),
        ),
        "session/title-llm-request": exactly(
            titleProvider=Text,
            messageSeqs=list_of(Count),
            route=exactly(**_ROUTE),
            system=str,
            messages=list_of(_USER_MESSAGE),
            maxTokens=Positive,
        ),
    }


def _compactions() -> dict[str, Shape]:
    owner = {"compactionId": Text, "sourceCommandId": optional(Text)}
    span = {
        "shadowedRange": exactly(start=Count, end=Count),
        "shadowedSeqs": list_of(Count),
        "shadowedTokenCount": Count,
    }
    return {
        "compaction/start": exactly(turn=either(Count, None), **owner),
        "compaction/end": exactly(turn=either(Count, None), error=optional(str), **owner),
        "compaction/prune": exactly(**span),
        "compaction/summary": exactly(
            lambda it: not it.llmStreamCall or it.rawOutput is not None,
            summary=_CONTENT,
            maxTokens=optional(Count),
            usage=optional(_USAGE),
            rawOutput=optional(_CONTENT),
            llmStreamCall=_TRUE,
            **owner | span | _ROUTE,
        ),
    }


def _settings() -> dict[str, Shape]:
    delegated = optional(one_of("delegation"))
    hook = {"turn": Count, "point": Text, "handlerId": Text}
    search = exactly(
        model=Text,
        max_tokens=Positive,
        messages=list_of(exactly(role=one_of("user"), content=list_of(_PLAIN_BLOCKS[0], 1, 1)), 1, 1),
        tools=list_of(
            exactly(type=one_of("web_search_20250305"), name=one_of("web_search"), max_uses=Positive), 1, 1
        ),
    )
    return {
        "agent-preset/selected": exactly(agentPreset=str),
        "permission/preset": exactly(preset=Text),
        "sandbox/mode": exactly(mode=one_of(*SANDBOX_MODES), source=delegated),
        "approval/policy": exactly(policy=one_of("ask", "never"), source=delegated),
        "approval/asked": exactly(id=Text, toolName=Text, callId=optional(Text), reason=optional(str)),
        "approval/decided": exactly(
            id=Text, outcome=one_of("allowed-once", "rejected", "cancelled", "unavailable")
        ),
        "model/selection": exactly(reasoningEffort=optional(Text), **_ROUTE),
        "plan/mode": exactly(active=bool),
        "todo/write": exactly(todos=list_of(exactly(content=str, status=TODO_STATES))),
        "feedback/record": exactly(text=Text),
        "command/run": exactly(
            commandId=Text, name=Text, source=exactly(kind=one_of("user")), args=optional(str)
        ),
        "command/done": exactly(
            commandId=Text,
            kind=one_of("success", "error"),
            text=optional(str),
            sourceEventSeq=optional(Count),
        ),
        "hook/invoked": exactly(dialect=one_of("claude-code", "codex"), matcher=optional(str), **hook),
        "hook/result": exactly(
            decision=Text,
            durationMs=Annotated[float, Meta(ge=0)],
            exitCode=optional(Integer),
            stderrSummary=optional(str),
            **hook,
        ),
        "web/deepseek-search-llm-request": exactly(endpoint=Text, apiVersion=Text, body=search),
    }


def _is_real_instant(schedule: Any) -> bool:
    instant = datetime.fromisoformat(schedule.scheduledAt)
    return bool(instant.isoformat(timespec="milliseconds").replace("+00:00", "Z") == schedule.scheduledAt)


def _plans() -> dict[str, Shape]:
    change = {"kind": one_of("goal/change"), "version": _ONE}
    goal = exactly(
        lambda it: (it.phase == "blocked") == (it.blockedReason is not None),
        id=Text,
        revision=Positive,
        objective=Text,
        phase=one_of("active", "paused", "blocked", "complete"),
        maxGoalRounds=Positive,
        blockedReason=optional(exactly(code=Text, message=Text)),
    )
    state = {"goal": goal, "roundsStarted": Count, "createdAt": Count, "updatedAt": Count}
    trimmed = Annotated[str, Meta(pattern=r"(?s)\A\S(.*\S)?\Z")]
    instant = Annotated[str, Meta(pattern=r"\A[\d-]{10}T[\d:]{8}\.\d{3}Z\Z")]
    task = {"id": trimmed, "prompt": Text, "scheduledAt": instant}
    schedule = either(
        variant("kind", "after", _is_real_instant, afterSeconds=Positive, **task),
        variant("kind", "at", _is_real_instant, **task),
        variant("kind", "every", _is_real_instant, everySeconds=Annotated[int, Meta(ge=300)], **task),
    )
    return {
        "goal/change": either(
            variant(
                "operation", "clear", cleared=exactly(id=Text, revision=Positive), clearedAt=Count, **change
            ),
            *(
                variant("operation", name, **change, **state)
                for name in ("create", "edit", "pause", "resume", "complete", "block")
            ),
        ),
        "schedule/change": either(
            variant("operation", "create", version=_ONE, schedule=schedule),
            variant("operation", "delete", version=_ONE, id=trimmed),
            variant("operation", "dispatch", version=_ONE, id=trimmed, acceptedAt=optional(instant)),
        ),
    }


def _other_agents() -> dict[str, Shape]:
    names = optional(list_of(Text))
    team = {"version": _ONE, "teamId": Text}
    agent = {"runId": Text, "seq": Positive}
    return {
        DESCRIPTOR: either(
            variant("mode", "one-shot", version=one_of(3), provider=Text, label=optional(str)),
            variant(
                "mode",
                "continuable",
                lambda it: (it.agentProvider is None) == (it.agentModel is None),
                version=one_of(3),
                provider=Text,
                label=Text,
                toolFilter=optional(
                    exactly(lambda it: (it.allow, it.deny) != (None, None), allow=names, deny=names)
                ),
                **dict.fromkeys(
                    ("agentProvider", "agentModel", "agentReasoningEffort", "persona"), optional(Text)
                ),
            ),
        ),
        "subagent/model-selection-policy": exactly(
            lambda it: (
                len({(each.provider, each.model) for each in it.allowedModels}) == len(it.allowedModels)
            ),
            allowedModels=list_of(exactly(**_ROUTE), at_least=1),
        ),
        "team/member": exactly(
            member=exactly(
                id=Text,
                name=str,
                description=str,
                provider=str,
                context=one_of("fresh", "fork"),
                phase=one_of("provisioning", "active", "failed"),
                error=optional(str),
            ),
            **team,
        ),
        "team/task": exactly(
            task=exactly(
                id=Text,
                revision=Positive,
                subject=str,
                description=str,
                status=one_of("pending", "in_progress", "completed", "deleted"),
                blockedBy=list_of(Text),
                writeScopes=list_of(str),
                ownerId=optional(Text),
            ),
            **team,
        ),
        "team/message/queued": exactly(
            message=exactly(
                id=Text,
                senderId=Text,
                senderName=str,
                targetId=Text,
                delivery=one_of("quiet", "wakeup"),
                content=_CONTENT,
            ),
            **team,
        ),
        "team/message/delivered": exactly(messageId=Text, targetId=Text, **team),
        "tool-workflow/run-start": exactly(runId=Text, name=Text),
        "tool-workflow/run-end": exactly(runId=Text, stopReason=one_of("completed", "cancelled", "error")),
        "tool-workflow/agent-start": exactly(label=str, childId=Text, phase=optional(str), **agent),
        "tool-workflow/agent-end": exactly(outcome=one_of("completed", "failed", "cancelled"), **agent),
    }


@cache
def shapes(version: int) -> dict[str, Shape]:
    """The shape of each event's data, by its type."""
    reply = {"message": _message("assistant", _MODEL_SOURCE), "usage": optional(_USAGE), "interrupted": _TRUE}
    delivery = {"sessionId": Any, "throughSeq": Any} | (
        {"sessionFormatVersion": optional(Any)} if version else {}
    )
    common = _conversation() | _compactions() | _settings() | _plans() | _other_agents()
    common[DELIVERY] = exactly(**delivery)
    if version < 2:
        return common | {"assistant/message": exactly(**reply, **_STEP), END_OF_SEED: exactly()}
    rating = exactly(
        messageId=str,
        rating=one_of("positive", "negative"),
        version=str,
        createdAt=Count,
        updatedAt=Count,
        note=optional(str),
    )
    return common | {
        "assistant/message": exactly(stream=Array, **reply, **_STEP),
        "assistant/attempt": exactly(stream=Array, **_STEP),
        "feedback/message-put": exactly(sessionId=str, item=rating),
        "feedback/message-delete": exactly(sessionId=str, messageId=str),
        END_OF_SEED: exactly(inherited=_TRUE),
    }
