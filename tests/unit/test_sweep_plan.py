from hypothesis import given
from hypothesis import strategies as st

from dsh_steward.worker.core.clock import DAY_MS
from dsh_steward.worker.operations.sweep_plan import Limits, Member, plan

NOW = 1000 * DAY_MS


def planned(ages, limits, staying=()):
    members = [Member(NOW - age * DAY_MS, f"d{age}") for age in ages]
    return plan(members, limits, lambda session_id: session_id in staying, NOW)


def test_at_the_limit_nothing_goes_however_old():
    assert planned([400, 500], Limits(2, 30, None)) == {}


def test_the_expired_go_first_and_then_the_oldest():
    assert planned([1, 2, 29, 31], Limits(2, 30, None)) == {"d31": "expired", "d29": "over-limit"}


def test_one_that_must_stay_holds_its_place():
    assert planned([1, 2, 3], Limits(2, 30, None), staying={"d3"}) == {"d2": "over-limit"}


def test_the_idle_rule_ignores_the_count():
    assert planned([1, 8, 9], Limits(30, 30, 7), staying={"d9"}) == {"d8": "idle"}


@given(st.sets(st.integers(0, 99)), st.integers(1, 20), st.sets(st.integers(0, 99)))
def test_it_archives_down_to_exactly_the_limit_and_never_a_newer_one_first(ages, limit, staying):
    gone = {int(name[1:]) for name in planned(ages, Limits(limit, 30, None), {f"d{age}" for age in staying})}
    assert len(ages - gone) == max(min(limit, len(ages)), len(ages & staying))
    assert not gone & staying
    assert all(kept < age for kept in ages - gone - staying for age in gone)
