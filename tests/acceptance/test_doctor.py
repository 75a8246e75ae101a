"""Each condition that takes dsh down, before and after `doctor --fix`."""

import pytest

from tests.support.damage import FATAL
from tests.support.dsh import DshError


@pytest.mark.parametrize("damage", FATAL.values(), ids=FATAL.keys())
def test_dsh_fails_before_the_fix_and_lists_the_sessions_after_it(home, steward, dsh, damage):
    healthy, victim = home.add(), home.add("beta", prompts=["the victim's words"])
    damage(home, victim)
    with pytest.raises(DshError):
        dsh.start().rows()
    dsh.stop()
    assert "fatal" in {finding["severity"] for finding in steward.json("doctor", status=1)}
    steward("doctor", "--fix")
    assert steward.json("doctor") == []
    assert set(dsh.start().rows()) == {healthy, victim}
    assert "the victim's words" in dsh.prompt(victim, "still there?")


def test_session_files_are_mended_beside_a_dsh_that_is_up_but_broken(home, steward, dsh):
    healthy, victim = home.add(), home.add("beta")
    FATAL["one id in two projects"](home, victim)
    steward("bridge", "install")
    with pytest.raises(DshError):
        dsh.start().rows()
    steward("doctor", "--fix")
    assert set(dsh.restart().rows()) == {healthy, victim}
