import pytest
from hypothesis import given
from hypothesis import strategies as st

from dsh_steward.worker.dsh import paths
from tests.support import homes


@pytest.mark.parametrize(
    ("cwd", "key"),
    [
        ("/srv/app", "--srv-app--"),
        ("/a/目 😀", "--a-~76EE~0020~D83D~DE00--"),
        ("C:\\p\\q", "--C-p-q--"),
        ("/", "--root--"),
        ("/x~y", "--x~007Ey--"),
        ("/" + "a" * 300, f"--{'a' * 251}--"),
        (None, "_no-cwd"),
    ],
)
def test_project_keys(cwd, key):
    assert paths.project_key(cwd) == key


@given(st.text(min_size=1), st.text(min_size=1) | st.sampled_from([".", "..", "../x", "a/b"]))
def test_any_id_names_one_folder_inside_its_project_and_can_be_read_back(cwd, session_id):
    folder = paths.folder_for(cwd, session_id)
    assert folder == homes.folder_of(cwd, session_id)
    _, name = folder.split("/")
    assert name not in (".", "..") and paths.unescape(name) == session_id


@pytest.mark.parametrize(
    "name", ["session.v0.jsonl", "session.v04.jsonl", "session.v4.jsonl.zstd.1.tmp", "session.lock"]
)
def test_other_files_are_not_logs(name):
    assert paths.parse_log_name(name) is None
