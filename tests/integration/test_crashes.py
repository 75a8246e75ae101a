"""Every kind of transaction, and its recovery, through a kill and an I/O error at each file-system call.

Each run tries a seeded sample of the calls, and `pytest -m long` tries them all.
"""

import pytest

from dsh_steward.worker.requests.archiving import Archive, Restore, Sweep
from dsh_steward.worker.requests.deleting import Delete, EmptyTrash, RestoreTrash
from dsh_steward.worker.requests.moving import Move
from dsh_steward.worker.requests.writing import New, Pick, Relocate, Rename
from tests.support.faults import Scenario, drive, samples


def family(home):
    """A parent with two generations of its log, and its child."""
    parent = home.add(version=3, prompts=["before the upgrade"])
    home.add(id=parent, attach=False, title="parent", prompts=["after it"])
    home.add_child(parent, prompts=["the child's task"])
    return parent


def archived(home):
    parent = family(home)
    home.mark(archived=[parent])
    return parent


def deleted(home, steward):
    parent = archived(home)
    steward("delete", parent, "--yes")
    return parent


def over_the_limit(home):
    home.add(days=9), home.add()
    return Sweep(max_sessions=1)


def picks(home):
    return [Pick(home.add(prompts=["the fact"]), 3)]


SCENARIOS = {
    "archive": lambda home, _: Scenario(Archive([family(home)])),
    "restore": lambda home, _: Scenario(Restore([archived(home)])),
    "sweep": lambda home, _: Scenario(over_the_limit(home)),
    "move": lambda home, _: Scenario(Move([family(home)], home.project("beta"))),
    "delete": lambda home, _: Scenario(Delete([archived(home)], confirm=True)),
    "trash restore": lambda home, steward: Scenario(RestoreTrash([deleted(home, steward)])),
    "trash empty": lambda home, steward: Scenario(
        EmptyTrash([deleted(home, steward)], confirm=True), erases=True
    ),
    "new": lambda home, _: Scenario(New(home.header(home.add())["cwd"], "a title")),
    "rename": lambda home, _: Scenario(Rename(home.add(), "a title")),
    "relocate to": lambda home, _: Scenario(Relocate(picks(home), to=home.project("beta"))),
    "relocate into": lambda home, _: Scenario(Relocate(picks(home), into=home.add("beta"))),
}


@samples
@pytest.mark.parametrize("kind", SCENARIOS)
def test_every_session_stays_whole_and_the_report_and_the_audit_match_the_disk(
    home, steward, redis_server, kind, sample
):
    assert drive(home, redis_server, SCENARIOS[kind](home, steward), sample) >= 10
