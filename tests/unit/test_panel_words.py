"""The panel has no build step that would notice a missing word."""

import re
from pathlib import Path
from typing import get_args

from dsh_steward.worker import web
from dsh_steward.worker.queries.usage import KINDS
from dsh_steward.worker.requests import codec

STATIC = Path(web.__file__).with_name("static")
STRING = r"""(?:'([^'\n]*)'|"([^"\n]*)")"""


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
