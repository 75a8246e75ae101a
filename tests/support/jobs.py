"""Runs jobs in the test's own process, for tests that need many; and waits for a worker to come to rest."""

from dsh_steward.worker.core.home import Home
from dsh_steward.worker.core.settings import Settings
from dsh_steward.worker.jobs import queue, runner
from dsh_steward.worker.jobs.connection import RedisConnection
from dsh_steward.worker.requests.archiving import Archive, Restore, Sweep
from dsh_steward.worker.requests.deleting import Delete, RestoreTrash
from dsh_steward.worker.requests.moving import Move
from dsh_steward.worker.requests.writing import Pick, Relocate, Rename
from dsh_steward.worker.state import jobs, last_seen, results
from dsh_steward.worker.steward import Steward
from tests.support.processes import until


class Jobs:
    def __init__(self, home, redis_server, **settings):
        self.steward = Steward(
            Home(home.root), Settings(processes_visible=True, redis_url=redis_server.url, **settings)
        )
        self._connection = RedisConnection(self.steward)

    def submit(self, request, cause="test"):
        return queue.submit(self.steward, request, cause)

    def work(self):
        """Runs tasks until none is ready."""
        while ready := queue.ready(self.steward):
            runner.run_task(self.steward, self._connection, ready[0].id)

    def run(self, request, cause="test"):
        job = self.submit(request, cause)
        self.work()
        return self.get(job)

    def get(self, job_id):
        return jobs.get(self.steward.state, job_id)

    def changed(self, job):
        return {each.id for each in results.of_job(self.steward.state, job.id) if each.ok and each.event}


def come_to_rest(steward, *created):
    """Returns once the worker has seen these new sessions, and has done all that they led to."""
    state = steward.inside.state
    until(lambda: last_seen.ids(state, created) == set(created))
    # In this order, since a sweep is submitted before its sessions stop being new.
    until(lambda: not last_seen.new_ids(state) and not jobs.unfinished(state))


def random_request(chance, ids, places):
    some, one = chance.sample(ids, chance.randint(1, 4)), chance.choice(ids)
    return chance.choice(
        [
            Archive(some),
            Restore(some),
            Restore(some),
            Move(some, chance.choice(places)),
            Move(some, chance.choice(places)),
            Delete(some, confirm=True),
            RestoreTrash(some),
            Rename(one, "renamed"),
            Relocate([Pick(chance.choice(ids), 3)], into=one),
            Sweep(max_sessions=15),
        ]
    )
