"""Puts raw messages on a home's queues, as another program would."""

import json
import uuid


def push(client, namespace, queue, body):
    """`body` is bytes, None for an id with no body, or a function of the message's id."""
    message_id = str(uuid.uuid4())
    if body is not None:
        client.hset(f"{namespace}:{queue}.msgs", message_id, body(message_id) if callable(body) else body)
    client.rpush(f"{namespace}:{queue}", message_id)


def envelope(actor, **fields):
    return lambda message_id: json.dumps(
        {"actor_name": actor, "kwargs": fields, "options": {"redis_message_id": message_id}}
    )


def submission(home_id, job, request):
    return envelope("submit", version=1, home=home_id, job=job, request=request)


MALFORMED = [
    ("jobs", b"\xff not json"),
    ("jobs", b"[]"),
    ("jobs", None),
    ("jobs", b"[" * 100_000),
    ("jobs", envelope("no-such-actor")),
    ("jobs", envelope("run-task", version=1, task="seven")),
    ("jobs", envelope("submit", version=2)),
    ("file-changed", envelope("file-changed", folders=7)),
    ("session-created", envelope("session-created", folders=["\ud83d/x"])),
]
