"""`show`, `search`, baskets, `relocate`, `new` and `rename`, with dsh stopped."""

import json
import os

import pytest

from tests.support import damage, homes
from tests.support.processes import COMMAND, bytes_read, peak_megabytes


def block_in(home, session):
    (event,) = [each for each in home.events(session) if "dsh-steward" in str(each["data"].get("source"))]
    return event["data"]["content"][0]["text"]


@pytest.mark.parametrize("version", range(5))
def test_show_labels_each_message(home, steward, version):
    output = [{"type": "text", "text": "tool output"}]
    result = {
        "message": {"content": output if version == 4 else [{"type": "tool-result", "content": output}]}
    }
    extra = [("user/message", homes.message("user", "injected", {"kind": "plugin"})), ("tool/result", result)]
    session = home.add(version=version, events=[*homes.turn(1, "asked \ud83d", "answered", version), *extra])
    shown = steward.json("show", session)
    assert [(each["role"], each["text"]) for each in shown] == [
        ("user", "asked \ufffd"),
        ("assistant", "answered"),
        ("context", "injected"),
        ("tool", "tool output"),
    ]
    assert steward.json("show", session, "--last", 2) == shown[2:]
    assert steward.json("show", session, "--from", shown[1]["seq"], "--to", shown[2]["seq"]) == shown[1:3]
    assert f"## tool · seq {shown[3]['seq']}" in steward("show", session, "--markdown", "--tools").stdout


def test_a_log_that_expands_past_memory_is_shown_and_moved_in_bounded_memory(home, steward):
    session = home.add(prompts=[f"{number} " + "word " * 100_000 for number in range(400)])
    for words in (
        ["show", session, "--last", 3],
        ["show", session],
        ["move", session, "--to", home.project("beta")],
    ):
        assert peak_megabytes([COMMAND, *words], env=steward.environment) < 100
    assert steward.json("show", session, "--last", 2)[0]["text"].startswith("399 ")
    assert home.header(session)["cwd"] == home.project("beta")


def test_a_small_log_of_millions_of_empty_parts_exhausts_no_memory(home, steward):
    session, other = home.add(prompts=["a needle"]), home.add()
    seq = len(home.events(session))
    start = f'{{"type":"user/message","seq":{seq},"time":1,"data":{{"source":{{"kind":"user"}},"content":['
    with home.log(session).open("ab") as log:
        log.write(homes.frame(start.encode() + b"{}," * 20_000_000 + b"{}]}}\n"))
    assert peak_megabytes([COMMAND, "search", "needle"], env=steward.environment) < 300
    assert [hit["id"] for hit in steward.json("search", "needle")] == [session]
    for words in (["show", session], ["relocate", session, "--seq", seq, "--into", other, "--dry-run"]):
        done = steward(*words, status=1)
        assert "limit of 100,000 parts" in done.stdout + done.stderr


def test_a_basket_gathers_from_several_sources_in_the_order_collected(home, steward):
    first, second = home.add(prompts=["see /old/path.py"]), home.add("beta", prompts=["第二个"])
    for source, seq in ((second, 3), (first, 3), (second, 4), (first, 4), (first, 3)):
        steward("basket", "take", source, seq, "--basket", "notes")
    left = steward.json("basket", "untake", first, 4, "--basket", "notes")
    assert (
        left == steward.json("basket", "show", "notes") and len(left["messages"]) == 3 and left["tokens"] > 0
    )

    target = steward.json("relocate", "--basket", "notes", "--to", home.project("gamma"))["results"][0]["id"]
    block = block_in(home, target)
    order = ["[dsh-steward]", second, "user: 第二个", "assistant: A reply.", first, "user: see /old/path.py"]
    assert sorted(order, key=block.index) == order and block.endswith(home.project("gamma"))
    assert steward.rows()[target]["kind"] == "conversation" and steward.rows()[target]["title"]
    assert steward.json("basket", "show", "notes")["messages"] == []


def test_a_conversation_has_its_own_basket_and_the_framing_can_be_chinese(home, steward):
    source, target = home.add(), home.add()
    steward("basket", "take", source[:16], 3)
    assert steward.json("basket", "drop", source[8:16])["basket"] == source
    assert "nothing is selected" in steward.error("relocate", source, "--into", target)
    steward("basket", "take", source, 3)
    steward("relocate", source, "--into", target, env={"DSH_STEWARD_LANGUAGE": "zh"})
    assert "现在的工作区" in block_in(home, target)


def test_each_refusal_writes_nothing(home, steward):
    source = home.add(prompts=["word " * 4000, "字" * 9000])
    fine, hidden, child, spoilt = home.add(), home.add(), home.add_child(source), home.add()
    damage.UNOPENABLE["bad-seq gap"](home, spoilt)
    home.mark(archived=[hidden])
    before = home.snapshot()
    for seq, target, reason in (
        (0, fine, "seq 0 of"),
        (999, fine, "not a message"),
        (9, fine, "tokens, and max_inject_tokens is 8000"),
        (3, hidden, "archived"),
        (3, child, "subagent"),
        (3, spoilt, "damaged"),
    ):
        assert reason in steward.error("relocate", source, "--seq", seq, "--into", target)
    assert "no session uses it" in steward.error("new", "alpha", "--preset", "standrad")
    assert "visible character" in steward.error("rename", fine, " \x1b[1m ")
    assert "not an existing directory" in steward.error("new", home.base / "absent")
    assert home.snapshot() == before
    steward("relocate", source, "--seq", 3, "--into", fine)  # twice the characters, and within the budget


@pytest.mark.parametrize(("version", "compressed"), [(0, True), (3, True), (4, False)])
def test_a_new_session_has_the_format_of_its_home(home, steward, version, compressed):
    assert "cannot be told" in steward.error("new", home.project("alpha"))
    home.compressed = compressed
    source = home.add(version=version)
    seq = steward.json("show", source)[0]["seq"]
    created = steward.json("relocate", source, "--seq", seq, "--to", "alpha", "--title", "题" * 40)[
        "results"
    ][0]["id"]
    assert home.log(created).name == home.log(source).name
    assert home.header(created).keys() == home.header(source).keys()
    assert ("system/message" in json.dumps(home.events(created))) is (version > 0)
    assert steward.rows()[created]["title"] == "题" * 26  # dsh's 80 bytes


def test_relocating_into_a_long_session_does_not_decode_it(home, steward):
    source, target = home.add(), home.add(prompts=[os.urandom(2000).hex() for _ in range(1000)])
    steward("list")
    steward("doctor")
    assert (
        bytes_read(steward, "relocate", source, "--seq", 3, "--into", target)
        < 50_000
        < len(home.body(target)) / 20
    )
