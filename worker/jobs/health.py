"""How the services of a home are doing."""

from collections import Counter

from msgspec import Struct

from dsh_steward.worker.core import sockets
from dsh_steward.worker.host import install
from dsh_steward.worker.jobs import presence, records
from dsh_steward.worker.jobs.records import Job
from dsh_steward.worker.steward import Steward

PARTS = ("redis", "worker", "watcher", "bridge")


class Health(Struct):
    home: str
    home_id: str
    namespace: str
    redis: str | None  # where it is, if it answers
    redis_problem: str | None
    workers: int
    watchers: int
    bridge: str  # "connected", "installed" or "not installed"
    queues: dict[str, int]
    jobs: dict[str, int]  # how many have not ended, by state
    waiting: list[Job]

    def failing(self) -> set[str]:
        working = (self.redis, self.workers, self.watchers, self.bridge == "connected")
        return {part for part, works in zip(PARTS, working, strict=True) if not works}


def check(steward: Steward) -> Health:
    home, unfinished = steward.home, records.unfinished(steward.home)
    installed = "installed" if install.is_installed(home) else "not installed"
    address, problem, queues = _ask_redis(steward)
    return Health(
        str(home.root),
        home.id,
        home.namespace,
        address,
        problem,
        presence.count(home, "worker"),
        presence.count(home, "watcher"),
        "connected" if steward.host.bridges() else installed,
        queues,
        dict(Counter(job.state for job in unfinished)),
        [job for job in unfinished if job.waiting_for],
    )


def _ask_redis(steward: Steward) -> tuple[str | None, str | None, dict[str, int]]:
    if not steward.settings.redis_url and not sockets.locate(steward.home.redis_socket):
        return None, "the private Redis is not running", {}
    from dsh_steward.worker.jobs.connection import QUEUES, RedisConnection

    connection = RedisConnection(steward.home, steward.settings.redis_url)
    if problem := connection.problem():
        return None, problem, {}
    return connection.address, None, {queue: connection.depth(queue) for queue in QUEUES}
