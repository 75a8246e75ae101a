"""The event types that each format version has."""

SURFACE = frozenset(
    {"system/message", "developer/message", "user/message", "assistant/message", "tool/result"}
)
DELIVERY = "session-log-deepseek/delivery-accepted"
END_OF_SEED = "session/end-seed"
# Versions 0 and 1 store a run of deltas as one such row.
PACKED = frozenset({"text-chunks", "reasoning-chunks", "tool-call-chunks"})
CHUNKS = PACKED | {"assistant/chunk"}
BLOCK_TYPES = ("text", "reasoning", "image", "file", "tool-call", "tool-result")  # before version 4
RENAMED_IN_VERSION_3 = {
    "tool/code-dispatch": "tool/ptc-dispatch",
    "tool/code-dispatch-start": "tool/ptc-dispatch-start",
}


def _types(**families: str) -> frozenset[str]:
    return frozenset(
        f"{family.replace('_', '-')}/{name}" for family, names in families.items() for name in names.split()
    )


_IN_EVERY_VERSION = {DELIVERY} | _types(
    agent="inbox/spliced",
    agent_preset="selected",
    approval="asked decided policy",
    assistant="message",
    command="run done",
    compaction="start summary prune end",
    feedback="record",
    goal="change",
    hook="invoked result",
    llm="retry retry-started",
    model="selection",
    permission="preset",
    plan="mode",
    request="header context",
    sandbox="mode",
    schedule="change",
    session="end-seed title title-llm-request",
    step="start end",
    subagent="descriptor model-selection-policy",
    team="member task message/queued message/delivered",
    todo="write",
    tool="call result",
    tool_workflow="run-start run-end agent-start agent-end",
    turn="start end",
    user="message",
    web="deepseek-search-llm-request",
)
_SINCE_2 = _IN_EVERY_VERSION | _types(assistant="attempt", feedback="message-put message-delete")
# Version 3 began with these. It takes a fault in one of the later ones more gravely.
FIRST_IN_VERSION_3 = frozenset({*_SINCE_2, *RENAMED_IN_VERSION_3.values(), "system/message"})
_VERSION_0 = frozenset({*_IN_EVERY_VERSION, *RENAMED_IN_VERSION_3, "assistant/chunk"})
_VERSION_3 = FIRST_IN_VERSION_3 | _types(
    deliverables="presented", image="offload", subagent="catalog", workspace="changes"
)

TYPES = (
    _VERSION_0,
    _VERSION_0,
    frozenset({*_SINCE_2, *RENAMED_IN_VERSION_3}),
    _VERSION_3,
    _VERSION_3 | _types(developer="message", job="registered settled", working_directory="change"),
)
