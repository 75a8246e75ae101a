"""The watcher's table of folders."""

from hypothesis import given
from hypothesis import strategies as st

from dsh_steward.producers.folders import Folders


@given(st.lists(st.tuples(st.integers(1, 9), st.none() | st.text("/a项\udc80", max_size=6))))
def test_it_answers_as_a_dictionary_would(changes):
    folders, plain = Folders(), {}
    for watch, folder in changes:
        plain[watch] = folder
        folders.remove(watch) if folder is None else folders.put(watch, folder)
        assert [folders.get(each) for each in range(-1, 11)] == [plain.get(each) for each in range(-1, 11)]
