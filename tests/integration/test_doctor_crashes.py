"""A repair and its undoing, through a kill and an I/O error at each file-system call."""

import pytest

from dsh_steward.worker.requests.deleting import Undo
from dsh_steward.worker.requests.repairing import Repair
from tests.support import damage
from tests.support.faults import Scenario, drive, samples


@samples
@pytest.mark.parametrize("is_undone", [False, True], ids=["repair", "undo"])
def test_the_original_is_never_lost(home, steward, redis_server, is_undone, sample):
    session = home.add(title="kept")
    damage.edit_rows(home, session, lambda events: events.pop(1))
    request = Undo(steward.json("doctor", "--fix")["job"]) if is_undone else Repair()
    assert drive(home, redis_server, Scenario(request, is_atomic=False), sample) >= 10
