"""The events of a tool call."""

import json
import uuid

from tests.support import homes


def tool_call(name, arguments, output, turn=1):
    """The model's call, and the tool's result."""
    place, call_id = {"turn": turn, "step": 1}, f"call_{uuid.uuid4().hex[:12]}"
    call = {"name": name, "arguments": json.dumps(arguments, separators=(",", ":"))}
    asking = homes.message("assistant", "", {"kind": "model", "provider": "deepseek-official", "model": "m"})
    asking["content"] = [{"type": "tool-call", "id": call_id} | call]
    result = homes.message("tool", output, {"kind": "tool", "callId": call_id}) | {"toolCallId": call_id}
    return [
        ("assistant/message", place | {"message": asking, "stream": []}),
        ("tool/call", place | {"callId": call_id} | call),
        ("tool/result", place | {"message": result}),
    ]
