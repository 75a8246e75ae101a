"""The sweep's promises, after any history of creations, prompts, moves, restores, undos and sweeps."""

import random

import pytest

from dsh_steward.worker.operations import observe, sweep
from dsh_steward.worker.requests.archiving import Restore, Sweep
from dsh_steward.worker.requests.deleting import Undo
from dsh_steward.worker.requests.moving import Move, MoveProject
from tests.support import homes
from tests.support.jobs import Jobs

LIMIT = 3
STEPS = 40


class History:
    """Keeps its own account of when each session was last used, and which are spared."""

    def __init__(self, home, redis_server, seed):
        self.home, self.chance = home, random.Random(seed)
        self.jobs = Jobs(home, redis_server, max_sessions=LIMIT)
        self.places = [home.project(name) for name in "ab"]
        self.active_at, self.spared, self.undoable, self.checked = {}, set(), [], 0
        self.days = 1000  # each step is a day later, and the last is long ago
        for _ in range(8):
            self.add(self.chance.choice(self.places))

    def add(self, place):
        self.days -= 1
        session = self.home.add(cwd=place, days=self.days)
        self.active_at[session] = -self.days
        observe.observe(self.jobs.steward)
        return session

    def visible(self):
        return sorted(self.active_at.keys() - self.home.archived(), key=self.active_at.get)

    def create(self):
        place = self.chance.choice(self.places)
        foreseen = {each.id for each in sweep.preview(self.jobs.steward, Sweep(workspace=place))}
        self.sweep(Sweep(created=[self.add(place)]), foreseen)

    def prompt(self):
        session, self.days = self.chance.choice(self.visible()), self.days - 1
        turns = sum(event["type"] == "turn/start" for event in self.home.events(session))
        self.home.append(session, homes.turn(turns + 1, "again"), days=self.days)
        self.active_at[session] = -self.days

    def move(self):
        self.spared |= self.jobs.changed(
            self.jobs.run(Move([self.chance.choice(self.visible())], self.chance.choice(self.places)))
        )

    def move_project(self):
        index = self.chance.randrange(2)
        old, self.places[index] = (
            self.places[index],
            self.home.project(f"renamed-{self.days}-{self.chance.random()}"),
        )
        self.jobs.run(MoveProject(old, self.places[index]))

    def restore(self):
        if archived := sorted(self.home.archived(), key=self.active_at.get):
            self.spared |= self.jobs.changed(self.jobs.run(Restore([self.chance.choice(archived)])))

    def undo(self):
        if self.undoable:
            self.spared |= self.jobs.changed(self.jobs.run(Undo(self.undoable.pop())))

    def sweep_all(self):
        self.sweep(
            Sweep(), {each.id for each in sweep.preview(self.jobs.steward, Sweep()) if each.when == "now"}
        )

    def sweep(self, request, foreseen):
        job = self.jobs.run(request)
        gone = self.jobs.changed(job)
        assert job.state == "done" and gone == foreseen and not gone & self.spared
        for members in map(self.home.members, self.places):
            kept = [each for each in members if each in self.visible() and each not in self.spared]
            for session in gone.intersection(members):
                assert len(kept) == LIMIT and all(
                    self.active_at[session] < self.active_at[each] for each in kept
                )
        self.checked += len(gone)
        self.undoable += [job.id] * bool(gone)


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.long) for seed in range(3, 60))]
)
def test_a_sweep_is_its_preview_and_never_archives_a_newer_one_than_it_keeps(home, redis_server, seed):
    history = History(home, redis_server, seed)
    steps = [history.create] * 4 + [history.prompt] * 2
    steps += [history.move, history.move_project, history.restore, history.undo, history.sweep_all]
    for _ in range(STEPS):
        history.chance.choice(steps)()
    assert history.checked
