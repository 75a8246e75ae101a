"""A version 4 log with the events that a short real conversation does not have."""

import json

from tests.support import homes

STEP = {"turn": 2, "step": 1}
ROUTE = {"provider": "deepseek-official", "model": "deepseek-flash"}
TEAM = {"version": 1, "teamId": "team"}
TOOL = {"name": "run", "description": "Runs.", "parameters": {"type": "object"}}
CALL = {"name": "run", "arguments": "{}"}
NESTED = {
    "rootCallId": "c1",
    "parentCallId": "c1",
    "subCallId": "c1:1",
    "name": "read",
    "arguments": {"n": 1},
}
RETRY = {"retryId": "r", "retry": 1} | STEP
FAILURE = {"message": "busy", "code": "RATE_LIMIT", "status": 429}
GOAL = {"id": "g", "revision": 1, "objective": "finish", "phase": "paused", "maxGoalRounds": 3}
TEXT = [{"type": "text", "text": "words"}]


def result(text):
    message = homes.message("tool", text, {"kind": "tool", "callId": "c1"})
    return STEP | {"message": message | {"id": "result", "toolCallId": "c1", "isError": False}}


def _in_a_step():
    reply = homes.message("assistant", "I will run it.", {"kind": "model"} | ROUTE)
    reply["content"].append({"type": "tool-call", "id": "c1"} | CALL)
    failed = {
        "type": "chunk",
        "time": 1,
        "chunk": {"type": "finish", "reason": {"kind": "error", "failure": FAILURE}},
    }
    policy = {
        "provider": ROUTE["provider"],
        "mode": "normal",
        "policyKey": "p",
        "maxRetries": 2,
        "delayMs": 1.5,
    }
    added = homes.message("developer", "", {"kind": "tools"})
    added["content"] = [{"type": "tool-addition", "toolName": "run"}]
    hook = {"turn": 2, "point": "PreToolUse", "handlerId": "h"}
    return [
        ("user/message", homes.message("user", "try the rare things", {"kind": "user"})),
        ("request/header", {"header": {"config": ROUTE, "tools": [TOOL]}, "reason": "initial"}),
        ("developer/message", STEP | {"message": added, "headerSeq": 10}),
        ("assistant/attempt", STEP | {"stream": [failed]}),
        ("llm/retry", RETRY | policy | {"failure": FAILURE}),
        ("llm/retry-started", RETRY),
        ("assistant/message", STEP | {"message": reply, "stream": []}),
        ("tool/call", STEP | {"callId": "c1"} | CALL),
        ("hook/invoked", hook | {"dialect": "codex"}),
        ("hook/result", hook | {"decision": "pass", "durationMs": 2}),
        ("approval/asked", {"id": "a", "toolName": "run", "callId": "c1"}),
        ("approval/decided", {"id": "a", "outcome": "allowed-once"}),
        ("tool/ptc-dispatch-start", NESTED),
        ("tool/ptc-dispatch", NESTED | {"isError": False, "content": TEXT}),
        ("tool/result", result("a long result")),
        (
            "compaction/prune",
            {"shadowedRange": {"start": 23, "end": 23}, "shadowedSeqs": [23], "shadowedTokenCount": 4},
        ),
        ("tool/result", result("pruned")),
    ]


def _between_turns():
    asking = homes.message("user", "name it", {"kind": "dsh-session-title-llm"})
    request = {"titleProvider": "llm", "messageSeqs": [3], "route": ROUTE, "system": "", "maxTokens": 9}
    task = {"id": "t", "revision": 1, "subject": "s", "description": "", "status": "pending"}
    mate = {
        "id": "m",
        "name": "m",
        "description": "",
        "provider": "spawn",
        "context": "fresh",
        "phase": "active",
    }
    note = {
        "id": "n",
        "senderId": "m",
        "senderName": "m",
        "targetId": "l",
        "delivery": "quiet",
        "content": TEXT,
    }
    reminder = {"id": "s", "kind": "at", "prompt": "wake", "scheduledAt": "2031-01-01T00:00:00.000Z"}
    change = {"kind": "goal/change", "version": 1, "operation": "create", "roundsStarted": 0}
    return [
        ("session/title-llm-request", request | {"messages": [asking]}),
        (
            "session/title",
            {"title": "Rare", "messageSeqs": [3], "source": {"kind": "provider", "provider": "llm"}},
        ),
        ("command/run", {"commandId": "k", "name": "plan", "args": "off", "source": {"kind": "user"}}),
        ("plan/mode", {"active": False}),
        ("command/done", {"commandId": "k", "kind": "success", "sourceEventSeq": 31}),
        ("model/selection", ROUTE),
        ("agent-preset/selected", {"agentPreset": "standard"}),
        ("subagent/model-selection-policy", {"allowedModels": [ROUTE]}),
        ("feedback/record", {"text": "good"}),
        ("goal/change", change | {"goal": GOAL | {"phase": "active"}, "createdAt": 1, "updatedAt": 1}),
        (
            "goal/change",
            change | {"operation": "pause", "goal": GOAL | {"revision": 2}, "createdAt": 1, "updatedAt": 2},
        ),
        ("schedule/change", {"version": 1, "operation": "create", "schedule": reminder}),
        ("schedule/change", {"version": 1, "operation": "delete", "id": "s"}),
        ("team/member", TEAM | {"member": mate}),
        ("team/task", TEAM | {"task": task | {"blockedBy": [], "writeScopes": []}}),
        ("team/message/queued", TEAM | {"message": note}),
        ("team/message/delivered", TEAM | {"messageId": "n", "targetId": "l"}),
        ("tool-workflow/run-start", {"runId": "w", "name": "w"}),
        ("tool-workflow/agent-start", {"runId": "w", "seq": 1, "label": "a", "childId": "c"}),
        ("tool-workflow/agent-end", {"runId": "w", "seq": 1, "outcome": "completed"}),
        ("tool-workflow/run-end", {"runId": "w", "stopReason": "completed"}),
        ("todo/write", {"todos": [{"content": "rest", "status": "pending"}]}),
    ]


def log():
    """Its header and its events."""
    stopped = {"turn": 2, "reason": {"kind": "aborted", "reason": {"kind": "user"}}}
    events = [*homes.turn(1, "hello"), ("turn/start", {"turn": 2}), ("step/start", STEP), *_in_a_step()]
    rows = homes.rows([*events, ("step/end", STEP), ("turn/end", stopped), *_between_turns()], 0, 1000)
    rows[11]["surfaceOp"] = "append"
    rows[25] |= {"surfaceOp": {"op": "replace", "startSeq": 23, "endSeq": 23}, "sourceEventSeqs": [23]}
    header = {"type": "session", "version": 4, "id": "session-rare", "createdAt": 1000, "cwd": "/project"}
    return json.loads(json.dumps([header | {"isSeeded": False, "delegationDepth": 0}, *rows]))  # none shared
