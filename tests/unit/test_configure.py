import re
import tomllib

import pytest

from dsh_steward.worker.core.errors import Refusal, UsageError
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.core.settings import WorkspaceLimits
from dsh_steward.worker.operations import configure

TABLES = """# Mine
max_sessions = 50  # plenty

# The shop
[workspaces."/code/shop"]  # busy
max_sessions = 10

# 笔记
[workspaces.notes]
exclude = true  # never
"""
FORMS = [
    TABLES,
    "\ufeff" + TABLES.replace("\n", "\r\n"),
    TABLES.replace("\n", "\r"),
    '[workspaces]\n"/code/shop" = { max_sessions = 10 }  # busy\nnotes = { exclude = true }  # never',
    "# Mine\nworkspaces = { '/code/shop' = { max_sessions = 10 }, notes = { exclude = true } }\n",
    '# Mine\nworkspaces."/code/shop".max_sessions = 10  # busy\nworkspaces.notes.exclude = true\n',
    '[workspaces]\n"/code/shop".max_sessions = 10  # busy\nnotes.exclude = true  # never\n',
]


def saved(home, text):
    home.configure("")
    found = Home(home.root)
    found.settings_file.write_bytes(text.encode())
    return found


def content(home):
    text = home.settings_file.read_text("utf-8-sig")
    return tomllib.loads(text), re.findall("#.*", text)


def test_a_change_touches_only_its_own_lines(home):
    found = saved(home, TABLES)
    configure.set_values(found, {"max_sessions": 5, "idle_days": None})
    configure.rename_workspace(found, "/code/shop", "/code/商店")
    assert found.settings_file.read_text() == TABLES.replace("50", "5").replace("code/shop", "code/商店")


@pytest.mark.parametrize("text", FORMS)
def test_every_way_of_writing_workspaces_can_be_edited_and_keeps_its_comments(home, text):
    found = saved(home, text)
    comments = content(found)[1]
    configure.set_values(found, {"auto_archive": True, "max_sessions": None})
    for _ in range(2):
        configure.rename_workspace(found, "/code/shop", 'C:\\a "b"')
    configure.set_workspace(found, "notes", WorkspaceLimits(idle_days=7.0, exclude=True))
    configure.set_workspace(found, "new.one", WorkspaceLimits(max_sessions=3))
    workspaces = {
        'C:\\a "b"': {"max_sessions": 10},
        "notes": {"idle_days": 7, "exclude": True},
        "new.one": {"max_sessions": 3},
    }
    kept = [comment for comment in comments if comment != "# plenty"]
    assert content(found) == ({"auto_archive": True, "workspaces": workspaces}, kept)
    configure.set_workspace(found, "notes", None)
    assert set(content(found)[0]["workspaces"]) == set(workspaces) - {"notes"}


def test_a_bad_value_or_a_bad_file_is_named_and_nothing_is_written(home):
    found = saved(home, TABLES)
    with pytest.raises(UsageError, match="max_sessions"):
        configure.set_values(found, {"max_sessions": 0})
    with pytest.raises(Refusal, match="both"):
        configure.rename_workspace(found, "notes", "/code/shop")
    assert found.settings_file.read_text() == TABLES
    with pytest.raises(UsageError, match="not valid TOML"):
        configure.set_values(saved(home, "max_sessions ="), {"auto_archive": True})
