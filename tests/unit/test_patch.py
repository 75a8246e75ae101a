import pytest
from ruamel.yaml import YAML

from dsh_steward.worker.core.errors import Refusal
from dsh_steward.worker.host import patch

PLUGIN = '/home/a b/"项目": #1/index.mjs'
FILES = [
    "",
    "[]\n",
    "# mine\n- id: a\n  config:\n    root: !!js dshHomePath('x')  # why\n\n# the end\n",
    "- id: a\n  disabled: true",
    "\ufeff- id: 甲\r\n  disabled: true\r\n",
    "---\n  - id: a\n...\n",
    "[{id: a}, {id: b}] # flow\n",
    "- id: a\n  text: |\n    - not an entry\n",
]


@pytest.mark.parametrize("text", FILES)
def test_one_entry_is_added_and_removing_it_restores_every_byte(text):
    added = patch.with_entry(text, PLUGIN)
    entries = YAML().load(added.removeprefix("\ufeff"))
    assert [entry["insert"][0]["name"] for entry in entries if "insert" in entry] == [PLUGIN]
    assert len(entries) == len(YAML().load(text.removeprefix("\ufeff")) or []) + 1
    assert patch.with_entry(added, PLUGIN) == added
    assert patch.without_entry(added) == text


def test_an_entry_that_was_reformatted_or_points_at_an_old_home_is_replaced():
    text = "- insert:\n    - id: dsh-steward-bridge\n      name: /old.mjs\n# about b\n- id: b\n"
    assert patch.without_entry(text) == "# about b\n- id: b\n"
    assert "/old.mjs" not in patch.with_entry(text, PLUGIN)


def test_comments_are_not_left_alone_in_the_file_since_dsh_would_not_start():
    assert patch.without_entry(patch.with_entry("# nothing yet\n", PLUGIN)) == "# nothing yet\n[]\n"


@pytest.mark.parametrize("text", ["id: a\n", "- [unclosed\n"])
def test_a_file_that_dsh_cannot_read_is_refused(text):
    with pytest.raises(Refusal, match=r"cordis\.patch\.yml"):
        patch.with_entry(text, PLUGIN)
