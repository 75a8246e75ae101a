"""A conversation travels between two clones, with real git and a real dsh for each."""

import pytest

from tests.support.clones import assert_settled, carry, commit, git, make_pair
from tests.support.dsh import Dsh


@pytest.fixture
def second_dsh(second, model):
    second("bridge", "install")
    host = Dsh(second.home, model)
    yield host.start()
    host.stop()


def test_a_conversation_goes_there_and_back_and_both_sides_of_a_divergence_open(
    steward, bridged, second, second_dsh
):
    clone_a, clone_b = make_pair(steward, second)
    steward.home.project("shop/src")
    session = bridged.create(clone_a, "said in A", 'CALL working_directory {"cd": "src"}')
    carry(steward, clone_a, second, clone_b)
    assert second_dsh.title(session) == "said in A" and second.home.members(clone_b) == [session]
    assert_settled(second, clone_b)
    assert git(clone_b, "status", "--porcelain") == ""
    shown = second_dsh.prompt(session, "said in B")
    assert "said in A" in shown and f'Current working directory: "{clone_b}"' in shown

    carry(second, clone_b, steward, clone_a)
    assert_settled(steward, clone_a)
    assert git(clone_a, "status", "--porcelain") == ""
    assert "said in B" in bridged.prompt(session, "only in A")

    second_dsh.prompt(session, "only in B")
    second("project", "sync", clone_b)
    commit(clone_b)
    carry(steward, clone_a, second, clone_b)
    (record,) = second.audit("--event", "session.diverged")
    fork = record["after"]
    assert_settled(second, clone_b)
    carry(second, clone_b, steward, clone_a)
    for dsh in (second_dsh, bridged.restart()):
        theirs, ours = dsh.prompt(session, "which side?"), dsh.prompt(fork, "which side?")
        assert ("only in A" in theirs, "only in B" in theirs) == (True, False)
        assert ("only in A" in ours, "only in B" in ours) == (False, True)
