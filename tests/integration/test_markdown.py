from tests.support import belongings, homes

KEY = "hf_" + "a1B2" * 9


def test_markdown_holds_what_was_said_and_more_only_when_asked(home, steward):
    turn = homes.turn(1, f"密钥{KEY}，看这个", "Like so:\n```py\nprint(1)")
    turn[3][1]["content"].append(belongings.store_file(home, b"figures", "report.pdf"))
    call = {"type": "tool-call", "id": "call", "name": "bash", "arguments": f'{{"command": "env\\n{KEY}"}}'}
    turn[4][1]["message"]["content"] += [{"type": "reasoning", "text": "private thought"}, call]
    result = homes.message("tool", f"```\nOUTPUT {KEY}", {"kind": "tool", "callId": "call"})
    context = homes.message("user", "runtime context", {"kind": "runtime-context"})
    turn[5:5] = [("tool/result", {"turn": 1, "step": 1, "message": result}), ("user/message", context)]
    session = home.add(title=f"<b> {KEY}", events=turn)

    shared = steward("show", session, "--markdown").stdout
    assert shared.startswith("# \\<b\\> ") and "密钥[masked Hugging Face token]，看这个" in shared
    assert "report.pdf" in shared and shared.endswith("print(1)\n```\n")
    assert not [word for word in (KEY, "bash", "OUTPUT", "runtime", "thought") if word in shared]
    assert "Like so" in steward("show", session, "--markdown", "--last", 1).stdout

    everything = steward("show", session, "--markdown", "--tools", "--context").stdout
    assert "print(1)\n```\n\nCalls bash" in everything and "````\n```\nOUTPUT [masked" in everything
    assert "runtime context" in everything and KEY not in everything
