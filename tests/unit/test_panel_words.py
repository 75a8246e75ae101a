"""The panel has no build step that would notice a missing word."""

import ast
import json
import re
import subprocess
from pathlib import Path
from typing import get_args

import playwright

from dsh_steward.worker import web
from dsh_steward.worker.queries.usage import KINDS
from dsh_steward.worker.requests import codec

STATIC = Path(web.__file__).with_name("static")
STRING = r"""(?:'([^'\n]*)'|"([^"\n]*)")"""
NODE = Path(playwright.__file__).parent / "driver/node"
WORKER = STATIC.parents[1]
PROSE = re.compile(r"[a-zA-Z}] [a-z]{2}|[a-z]{2} \{")
QUERY_OR_SCRIPT = re.compile(r"\b(SELECT|INTO|UPDATE|DELETE|PRAGMA|CREATE|BEGIN|WHERE|AND|ORDER|KEYS)\b")
# Calls whose text goes to a log, a pattern, a database or the model.
NOT_FOR_THE_PAGE = re.compile(r"^(log|logger|logging|re)\.|execute|^Meta$")
# Text that no page translates: for the terminal, for other programs, or written into a conversation.
OTHER_READERS = (
    "cli/",
    "dsh/repair/writer.py",
    "dsh/validation/vocabulary.py",
    "jobs/metrics.py",
    "queries/excerpts.py",
    "queries/markdown.py",
    "service/scratch.py",
)
NO_MESSAGES = {
    " (fork {})",
    "No redis-server is on PATH. Installing conda-forge's into {}, once.",
    "The tool call was interrupted before the Harness recorded it as started. "
    "Retry it if it is still needed.",
    'Your parent agent id is "',
    "[An image stood here. Its file is lost.]",
    "[calls {}] {}",
    "[masked {}]",
    "deepseek harness",
    "no such key",
    "{} logs",
    "{} sessions",
}
# Text that the source joins to other text, each with a whole message that holds it.
PIECES = {
    " and more": "1 is ambiguous: it begins 12, 13 and more",
    " and {} more": "dropped a repeated row, an unreadable line (2 times) and 3 more",
    " at line {}": "cordis.patch.yml is not valid YAML at line 3",
    ", unless in {}, which {}": "it is not in the trash, unless in 1, which has no 2",
    ", which does not exist": "the workspace is now at /1, which does not exist",
    '; a name with more than ASCII letters, digits, - and _ needs quotes, as in [workspaces."笔记"]': (
        '1; a name with more than ASCII letters, digits, - and _ needs quotes, as in [workspaces."笔记"]'
    ),
    "; did you mean {}?": "the new settings: unknown setting 1; did you mean 2?",
    "; docs/settings.md lists them": "/1: unknown setting 2; docs/settings.md lists them",
    "; its user needs the keys ~{}*": "Redis at 0 cannot be used: 1; its user needs the keys ~2*",
    "; so is its mirror": "the workspace is now at /1; so is its mirror",
    "This link leads nowhere": "This link leads nowhere: /1",
    "a bad frame": "kept what was readable of a bad frame; dropped a reply",
    "a lost image": "put a note in place of a lost image",
    "a row with no valid seq": "event 1: a row with no valid seq stands where 1 belongs",
    "an attachment stays": "an attachment stays for a session in the trash",
    "cordis.patch.yml is not valid YAML{}": "cordis.patch.yml is not valid YAML",
    "event {}{}: {}": "dsh cannot continue its subagent 1: event 2 (3): 4 holds a chunk that dsh cannot read",
    "from event {} on": "renumbered from event 4 on",
    "it {}": "it has no valid table 1",
    "its prompts, replies and settings": "rebuilt from its prompts, replies and settings",
    "kept what was readable of": "kept what was readable of a bad frame",
    "more than one": "1 begins more than one job's id",
    "put a note in place of": "put a note in place of a lost image",
    "rebuilt from": "rebuilt from its prompts, replies and settings",
    "the header has no valid value for seedLength": "the header has no valid value for seedLength",
    "the registry {}": "the registry lists a session twice",
    "{} attachments stay": "2 attachments stay for a session in the quarantine",
    "{} begins {} job's id": "1 begins no job's id",
    "{} is ambiguous: it begins {}, {}{}": "1 is ambiguous: it begins 12, 13",
    "{} message{}": "2 messages",
    "{} stands where {} belongs": "event 1 (2): seq 3 stands where 1 belongs",
    "{} {}; it is left as it is (see `dsh-steward doctor`)": (
        "/1 is not valid JSON; it is left as it is (see `dsh-steward doctor`)"
    ),
    "{}: not in a git repository": "/1: not in a git repository",
    "{}: rebuilt {}": "1: rebuilt 2",
}
# Names of programs, files and fields, which Chinese keeps.
NAMES = re.compile(r"dsh|ASCII|workspaces\.|Redis|JSON|YAML|git|seedLength|cordis.patch.yml|docs/settings.md")


def strings(pattern, *files):
    return {"".join(found) for file in files for found in re.findall(pattern, file.read_text(), re.MULTILINE)}


def keys_of(name):
    return strings(rf"^  (?:{STRING}|(\w+)):", STATIC / name)


def test_each_word_has_a_translation():
    used = strings(rf"\bt\({STRING}", *STATIC.rglob("*.js")) | strings(rf": {STRING}", STATIC / "names.js")
    assert len(used) > 100 and used - keys_of("zh.js") == set()


def test_each_kind_of_job_and_of_stored_data_has_a_name():
    jobs = {request.__struct_config__.tag for request in get_args(codec.Request)}
    assert "archive" in jobs and {*jobs, *KINDS} - keys_of("names.js") == set()


def texts_in(node):
    """With `{}` for each value. It leaves out docstrings, and what is written in both languages."""
    match node:
        case ast.Expr(value=ast.Constant()):
            return
        case ast.Call(func=ast.Name(id="_Words")):
            return
        case ast.Call(func=ast.Name() | ast.Attribute() as called) if NOT_FOR_THE_PAGE.search(
            name_of(called)
        ):
            return
        case ast.Constant(value=str(text)):
            yield text
        case ast.JoinedStr(values=values):
            yield "".join(each.value if isinstance(each, ast.Constant) else "{}" for each in values)
            for each in values:
                if isinstance(each, ast.FormattedValue):
                    yield from texts_in(each.value)
        case _:
            for child in ast.iter_child_nodes(node):
                yield from texts_in(child)


def name_of(called):
    return called.id if isinstance(called, ast.Name) else f"{getattr(called.value, 'id', '')}.{called.attr}"


def outline(text):
    return re.sub(r"(\{\d?\})+", "{}", text)


def test_each_message_in_the_source_has_a_translation():
    files = [
        file for file in WORKER.rglob("*.py") if not str(file.relative_to(WORKER)).startswith(OTHER_READERS)
    ]
    found = {
        text: file.name
        for file in files
        for text in texts_in(ast.parse(file.read_text()))
        if PROSE.search(text) and not text.startswith("<") and not QUERY_OR_SCRIPT.search(text)
    }
    translated = {outline(key) for key in keys_of("zh-messages.js") | keys_of("zh-damage.js")}
    missing = {
        text: file
        for text, file in found.items()
        if text not in NO_MESSAGES | PIECES.keys()
        # A flaw follows its field, and a repair's verb comes before its subject.
        and not translated & {outline(text), outline(f"{{}} {text}"), outline(f"{text} {{}}")}
    }
    assert len(found) > 400
    assert not missing, "\n".join(f"{file}: {text}" for text, file in missing.items())


def test_a_message_that_is_joined_from_pieces_is_translated_whole():
    script = f"""
        globalThis.document = {{ documentElement: {{ lang: 'zh' }} }}
        const {{ said }} = await import({json.dumps((STATIC / "words.js").as_uri())})
        console.log({json.dumps(list(PIECES.values()))}.map(said).join('\\n'))
    """
    command = [NODE, "--input-type=module", "--eval", script]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert len(lines) == len(PIECES)
    assert [line for line in lines if re.search("[a-zA-Z]", NAMES.sub("", line))] == []
