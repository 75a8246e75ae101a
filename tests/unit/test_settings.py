import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_steward.worker.core import settings
from dsh_steward.worker.core.errors import UsageError
from dsh_steward.worker.core.settings import Settings


def load(content, **flags):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "config.toml")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return settings.load(path, flags)


def test_nothing_is_hidden_or_removed_by_default():
    found = load("")
    assert (found.max_sessions, found.max_age_days) == (30, 30)
    assert not any(
        (found.auto_archive, found.idle_days, found.delete_archived_after_days, found.empty_trash_after_days)
    )
    assert not found.model_tools


def test_flags_win_over_the_environment_which_wins_over_the_file(monkeypatch):
    monkeypatch.setenv("DSH_STEWARD_MAX_SESSIONS", "2")
    monkeypatch.setenv("DSH_STEWARD_MAX_AGE_DAYS", "2")
    monkeypatch.setenv("DSH_STEWARD_AUTO_ARCHIVE", "Yes")
    found = load("max_sessions = 1\nmax_age_days = 1\nidle_days = 1", max_sessions="3", idle_days=None)
    assert (found.max_sessions, found.max_age_days, found.idle_days, found.auto_archive) == (3, 2, 1, True)


def test_a_file_saved_on_windows_reads_the_same():
    assert load(b'\xef\xbb\xbf# mine\r\nmax_sessions = "5"\r\n') == load("max_sessions = 5")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("max_session = 5", "did you mean 'max_sessions'"),
        ("max_sessions = 0", "max_sessions"),
        ("max_age_days = nan", "max_age_days"),
        ("auto_archive = 'maybe'", "auto_archive"),
        ("[workspaces.alpha]\nexclued = true", "exclued"),
        ("max_sessions: 5", "line 1"),
        ("version = 2", "version"),
        ("max_sessions = 5".encode("utf-16"), "save it as UTF-8"),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * (2 << 20), "limit of 1 MiB"),
        ("webhook_url = 'http://127.0.0.1/'", "webhook_secret"),
    ],
    ids=range(11),
)
def test_a_bad_setting_is_named(content, message):
    with pytest.raises(UsageError, match=message):
        load(content)


VALUES = st.sampled_from(
    ["1", "-1", "1e999", "inf", "true", "[]", "{}", "{a = {}}", "''", "'x'", "2027-01-01", "9" * 5000]
)
LINES = st.lists(
    st.tuples(st.sampled_from(Settings.__struct_fields__), VALUES | st.text(max_size=9)).map(" = ".join)
)


@given(st.binary(max_size=60) | LINES.map("\n".join))
def test_any_file_gives_settings_or_one_line(content):
    try:
        assert load(content).max_sessions >= 1
    except UsageError as error:
        assert "\n" not in str(error)
