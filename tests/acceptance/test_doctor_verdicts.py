"""Spoils real logs of each version, and holds the doctor's verdicts and repairs against the real dsh.

The long form also takes the logs of the homes under $DOCTOR_SAMPLES, such as those of an older dsh.
"""

import json
import os
import random
import shutil
import uuid
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support import belongings, homes, mutants, older, rarities
from tests.support.dsh import DshError
from tests.support.model import REPLY, texts
from tests.support.processes import until

SLICE = 40  # dsh lists the whole home for each older log that it opens


class Case(NamedTuple):
    id: str
    name: str
    header: dict
    content: bytes
    rows: list


def real_families(home, dsh):
    """Each is a list of logs, a parent before its subagent."""
    project = home.project("alpha")
    Path(project, "notes.txt").write_text("第一行\n")
    todos = {"todos": [{"content": "look", "status": "pending"}]}
    tools = dsh.create(
        project,
        'read it\nCALL read {"file_path": "notes.txt"}',
        f"列个单子\nCALL todo_write {json.dumps(todos)}",
    )
    compacted = dsh.create(project, "one " * 3000, "two")
    assert dsh.command(compacted, "/compact")["kind"] == "success"
    dsh.prompt(compacted, "three")
    fork = dsh.fork(tools)
    dsh.prompt(fork, "in the fork")
    family = belongings.make_conversation(dsh, project)
    groups = [[tools], [compacted], [fork], [family.id, family.child]]
    return [[_with_distinct_replies(homes.read_rows(home.log(each))) for each in group] for group in groups]


def _with_distinct_replies(rows):
    return [json.loads(json.dumps(row).replace(REPLY, f"Reply {index}.")) for index, row in enumerate(rows)]


def sample_families():
    root = os.environ.get("DOCTOR_SAMPLES")
    logs = list(map(homes.read_rows, sorted(Path(root).glob("*/sessions/*/*/*.zstd")))) if root else []
    for log in (log for log in logs if "origin" not in log[0]):
        kin = (log[0]["id"], log[0]["version"], "subagent")
        yield [
            log,
            *(
                each
                for each in logs
                if tuple(map(each[0].get, ("parentSession", "version", "origin"))) == kin
            ),
        ]


def plant(home, family, chance):
    """The family under new ids, with one of its logs spoilt."""
    text = json.dumps(family)
    for log in family:
        text = text.replace(log[0]["id"], str(uuid.UUID(int=chance.getrandbits(128))))
    family = json.loads(text)
    victim = chance.choice(family)
    for log in family:
        header = log[0] = log[0] | {"cwd": home.project("alpha")}
        whole = homes.frame(homes.lines(log[:1])) + homes.frame(homes.lines(log[1:]))
        spoilt = mutants.mutant(log, chance) if log is victim else mutants.Mutant("", whole, log[1:])
        folder = home.sessions / homes.folder_of(header["cwd"], header["id"])
        folder.mkdir()
        (folder / homes.log_name(header["version"])).write_bytes(spoilt.content)
        yield Case(header["id"], spoilt.name, header, spoilt.content, spoilt.rows)


def refusal(dsh, address):
    try:
        dsh.call("session/page", request={"address": address, "throughSeq": -1})
    except DshError as error:
        return error.args[0]
    return None


def dsh_verdict(dsh, case):
    """Asked for as a subagent, dsh also works out all that its page and a prompt need."""
    parent = case.header.get("parentSession", "none")
    as_child = {"kind": "subagent", "parentSessionId": parent, "childSessionId": case.id, "mode": "unknown"}
    error = refusal(dsh, as_child)
    if not error or ("origin" not in case.header and error["code"] == "subagent/unauthorized"):
        return "opens", None
    is_stuck = "origin" not in case.header and not refusal(dsh, {"kind": "session", "sessionId": case.id})
    return "stuck" if is_stuck else "refused", error["message"][:300]


def our_verdict(findings):
    kinds = [finding["kind"] for finding in findings if finding["severity"] != "notice"]
    if not kinds:
        return "opens"
    return "stuck" if kinds[0] in ("cannot-continue", "missing-attachment", "missing-preset") else "refused"


def survives_a_prompt(home, dsh, case):
    """dsh keeps a prompted session in memory, so it is shown the log again under another id."""
    if history_sent(home, dsh, case.id) is None:
        return False
    twin = case._replace(id=f"twin-{case.id}")
    first, *rows = json.loads(json.dumps(homes.read_rows(home.log(case.id))).replace(case.id, twin.id))
    folder = home.folder(case.id).with_name(twin.id)
    folder.mkdir()
    (folder / homes.log_name(4)).write_bytes(
        homes.frame(homes.lines([first])) + homes.frame(homes.lines(rows))
    )
    verdict, _ = dsh_verdict(dsh, twin)
    shutil.rmtree(folder)
    return verdict == "opens"


def said(rows, only_shown=False):
    """The text of each prompt and reply. `only_shown` leaves out those before the last compaction."""
    found = []
    for row in rows:
        data = row["data"] if isinstance(row.get("data"), dict) else {}
        message = data.get("message", data)
        if row.get("type") == "compaction/summary" and only_shown:
            found.clear()
        if row.get("type") in ("user/message", "assistant/message") and isinstance(message, dict):
            source, content = message.get("source"), message.get("content")
            if (
                isinstance(source, dict)
                and source.get("kind") in ("user", "model")
                and isinstance(content, list)
            ):
                blocks = (
                    block for block in content if isinstance(block, dict) and block.get("type") == "text"
                )
                found += [block["text"] for block in blocks if isinstance(block.get("text"), str)]
    return set(found)


def history_sent(home, dsh, session_id):
    """What the model is shown with one more prompt, or None if the turn does not complete."""
    word, turns = f"go on {session_id}", len(home.events(session_id))
    try:
        dsh.send(session_id, word)
    except DshError:
        return None

    def ending():
        new = home.events(session_id)[turns:]
        prompted = next((index for index, row in enumerate(new) if word in said([row])), None)
        ends = [row["data"]["reason"]["kind"] for row in new[prompted or 0 :] if row["type"] == "turn/end"]
        return "error" if "error" in ends else prompted is not None and ends and ends[0]

    if until(ending) != "completed":
        return None
    return "\n".join(texts(dsh.model.requests[-1]))


class Trial:
    def __init__(self, home, steward, dsh, prompts):
        self.home, self.steward, self.dsh, self.prompts = home, steward, dsh, prompts
        self.counts = Counter()
        self.failures = []

    def run(self, cases):
        findings = self.steward.json("doctor", status=None)
        verdicts = {
            case.id: self._compare(case, [each for each in findings if each["session_id"] == case.id])
            for case in cases
        }
        results = {each["id"]: each for each in self.steward.json("doctor", "--fix", status=None)["results"]}
        for case in cases:
            self._judge_repair(case, verdicts[case.id], results.get(case.id, {}).get("reason", "ungrouped"))
        for case in cases:
            if case.header["version"] < 4:
                shutil.rmtree(self.home.folder(case.id))

    def _compare(self, case, findings):
        (theirs, why), ours = dsh_verdict(self.dsh, case), our_verdict(findings)
        if (theirs, ours) == ("opens", "stuck"):  # which only a prompt can show
            if case.header["version"] < 4 or "origin" in case.header:
                theirs = "untried"  # the wheel resumes no older log, and a subagent takes no prompt
            elif not survives_a_prompt(self.home, self.dsh, case):
                theirs = "stuck"
        self.counts[f"{theirs} v{case.header['version']}"] += bool(case.name)
        if theirs not in (ours, "untried"):
            self._fail(f"disagreed (dsh: {theirs}, doctor: {ours})", case, (why, findings))
        return ours

    def _judge_repair(self, case, ours, repair):
        verdict, why = dsh_verdict(self.dsh, case)
        if verdict != "opens":
            self._fail("does not open", case, (why, repair))
            return
        if ours == "opens" and repair == "ungrouped":
            if self.home.log(case.id).read_bytes() != case.content:
                self._fail("was changed", case, repair)
        elif lost := said(case.rows) - said(self.home.events(case.id)):
            self._fail("lost messages", case, (lost, repair))
        if case.header["version"] == 4 and "origin" not in case.header and self.prompts(ours):
            self.counts[f"prompted {'as it was' if ours == 'opens' else 'after repair'}"] += 1
            expected = said(self.home.events(case.id), only_shown=True)
            shown = history_sent(self.home, self.dsh, case.id)
            if shown is None or any(text not in shown for text in expected):
                self._fail("does not continue", case, (self.home.events(case.id)[-1], repair))

    def _fail(self, what, case, story):
        self.failures.append(f"{what}: v{case.header['version']} {case.id} {case.name}: {story}")
        print(self.failures[-1][:1200], flush=True)


def try_mutants(home, steward, dsh, families, each_version, seed, prompts):
    trial, chance = Trial(home, steward, dsh, prompts), random.Random(seed)
    real = [*real_families(home, dsh), [rarities.log()]]
    chosen = []
    for version in range(5):
        pool = [[older.downgraded(log, version) for log in family] for family in real]
        pool += [family for family in families if family[0][0]["version"] == version]
        chosen += chance.choices(pool, k=each_version)
    for start in range(0, len(chosen), SLICE):
        trial.run([case for family in chosen[start : start + SLICE] for case in plant(home, family, chance)])
    print(sorted(trial.counts.items()))
    assert trial.failures == []
    return trial.counts


def test_the_doctor_agrees_with_dsh_and_reopens_what_it_refuses(home, steward, bridged):
    counts = try_mutants(home, steward, bridged, [], 16, 1, prompts=lambda verdict: verdict != "opens")
    assert all(counts[f"refused v{version}"] for version in range(5)) and counts["prompted after repair"]


@pytest.mark.long
def test_the_same_over_thousands_of_mutants(home, steward, bridged):
    count, seed = int(os.environ.get("DOCTOR_MUTANTS", "2100")), int(os.environ.get("DOCTOR_SEED", "2"))
    try_mutants(home, steward, bridged, list(sample_families()), count // 5, seed, prompts=lambda _: True)
