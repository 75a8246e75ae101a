"""Reading in several processes."""

import os
import signal

import psutil
import pytest

from dsh_steward.worker.core import parallel
from dsh_steward.worker.core.errors import StewardError


def test_only_many_files_or_many_bytes_are_shared_out_and_the_long_ones_evenly(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    long = parallel.MANY_BYTES
    assert parallel.shares([1, 2, long], int) == [[1, 2, long]]
    assert parallel.shares([long, 1, long, 2], int) == [[1, long], [2, long]]
    assert list(map(len, parallel.shares([1] * 2000, int))) == [1000, 1000]


def test_every_outcome_arrives_in_its_own_share_s_order():
    outcomes = list(parallel.merged(iter, [list(range(5000)), [], ["a" * 200_000, "b"]]))
    assert [each for each in outcomes if isinstance(each, int)] == list(range(5000))
    assert [each[0] for each in outcomes if isinstance(each, str)] == ["a", "b"]


def test_a_reader_that_is_killed_is_an_error_and_no_other_is_left_behind():
    before = set(psutil.Process().children())
    outcomes = parallel.merged(iter, [[bytes([n]) * 200_000 for n in range(5)]] * 2)
    next(outcomes)
    readers = set(psutil.Process().children()) - before
    next(iter(readers)).send_signal(signal.SIGKILL)
    with pytest.raises(StewardError, match="ended with status -9"):
        list(outcomes)
    assert len(readers) == 2 and not any(each.is_running() for each in readers)
