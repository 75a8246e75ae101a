"""Rewrites a version 4 log in the form that each older dsh stored, without any of the product's code."""

import copy

SYSTEM_PROMPT = "@deepseek-ai/dsh-system-prompt"
PLUGINS = {"system-prompt": SYSTEM_PROMPT, "runtime-context": SYSTEM_PROMPT, "compact-checkpoint": "compact"}
DELIVERY = "session-log-deepseek/delivery-accepted"
ONLY_IN_4 = ("developer/message", "job/registered", "job/settled", "working-directory/change")
SINCE_3 = (
    "system/message",
    "subagent/catalog",
    "workspace/changes",
    "deliverables/presented",
    "image/offload",
)


def downgraded(rows, version):
    """`rows` begin with the header."""
    header, *events = copy.deepcopy(rows)
    for target, step in ((3, _to_3), (2, _to_2), (1, _to_1)):
        if version <= target:
            events = step(header, events)
    for event in events:
        if event["type"] == DELIVERY:
            event["data"]["sessionFormatVersion"] = version
            if not version:
                del event["data"]["sessionFormatVersion"]
    return [header | {"version": version}, *events]


def renumbered(events):
    """Closes the gaps in `seq`, and makes the references follow."""
    new = {event["seq"]: index for index, event in enumerate(events)}

    def follow(holder, *keys):
        for key in (key for key in keys if isinstance(holder, dict) and key in holder):
            old = holder[key]
            is_list = isinstance(old, list)
            holder[key] = [new[seq] for seq in _spelt_out(old) if seq in new] if is_list else new.get(old, 0)

    for event in events:
        follow(event, "seq", "sourceEventSeqs")
        follow(event.get("surfaceOp"), "start", "end", "startSeq", "endSeq")
        follow(event["data"], "messageSeqs", "shadowedSeqs", "sourceEventSeq", "throughSeq", "headerSeq")
        follow(event["data"].get("shadowedRange"), "start", "end")
    return events


def _spelt_out(seqs):
    return [
        seq for each in seqs for seq in (range(each[0], each[1] + 1) if isinstance(each, list) else [each])
    ]


def _to_3(header, events):
    for event in events:
        data = event["data"]
        for message in (data, data.get("message"), *data.get("inserted", ()), *data.get("messages", ())):
            if isinstance(message, dict) and "role" in message:
                _message_to_3(message)
    return renumbered([event for event in events if event["type"] not in ONLY_IN_4])


def _message_to_3(message):
    kind = message["source"]["kind"]
    if kind not in ("user", "model", "tool", "subagent-settled"):
        message["source"] |= {"kind": "plugin", "plugin": PLUGINS.get(kind, kind)}
    if message["role"] == "tool":
        wrapper = {key: message.pop(key) for key in ("toolCallId", "content", "isError") if key in message}
        message |= {"role": "user", "content": [{"type": "tool-result"} | wrapper]}


def _to_2(header, events):
    for event in events:
        data = event["data"]
        if event["type"] == "request/header":
            data["header"]["system"] = "You are helpful."
        data.pop("systemPromptUpdate", None)
        event["type"] = event["type"].replace("ptc-dispatch", "code-dispatch")
        if isinstance(replaced := event.get("surfaceOp"), dict):
            event["surfaceOp"] = {"op": "replace", "start": replaced["startSeq"], "end": replaced["endSeq"]}
    return renumbered([event for event in events if event["type"] not in SINCE_3])


def _to_1(header, events):
    """Each chunk becomes an event, numbered by a fraction until all are renumbered."""
    unfolded = []
    for event in events:
        data = event["data"]
        chunks = [
            {"type": "assistant/chunk", "seq": event["seq"] - 1 / (2 + index), "time": event["time"]}
            | {"data": {"turn": data["turn"], "step": data["step"], "chunk": chunk}}
            for index, chunk in enumerate(_chunks(data.pop("stream", ())))
        ]
        if event["type"] == "assistant/message":
            event["sourceEventSeqs"] = [chunk["seq"] for chunk in chunks]
        unfolded += chunks + [event] * (event["type"] != "assistant/attempt")
    del header["isSeeded"]
    for event in renumbered(unfolded):
        if event["data"].pop("inherited", None):
            header["seedLength"] = event["seq"]
    return list(map(_packed, unfolded))


def _chunks(stream):
    for record in stream:
        if record["type"] == "chunk":
            yield record["chunk"]
        elif record["type"] == "tool-call-chunks":
            call = {key: record[key] for key in ("index", "id", "name") if key in record}
            yield {"type": "tool-call-delta", "argumentsDelta": "".join(record["args"])} | call
        else:
            yield {"type": "text-delta", "index": record["index"], "text": "".join(record["texts"])}


def _packed(event):
    data = event["data"]
    if data.get("chunk", {}).get("type") != "text-delta":
        return event
    run = {"turn": data["turn"], "step": data["step"], "index": data["chunk"]["index"], "dt": []}
    run["texts"] = [data["chunk"]["text"]]
    return {"type": "text-chunks", "seq0": event["seq"], "time0": event["time"], "data": run}
