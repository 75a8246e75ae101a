"""How the services of a home are doing."""

from collections import Counter

from msgspec import Struct

from dsh_steward.worker.core import sockets
from dsh_steward.worker.core.errors import StewardError
from dsh_steward.worker.dsh.registry import Registry
from dsh_steward.worker.host import install
from dsh_steward.worker.jobs import presence
from dsh_steward.worker.queries import groups, store
from dsh_steward.worker.state import jobs, sweeps
from dsh_steward.worker.state.jobs import Job
from dsh_steward.worker.state.sweeps import LastSweep, Rules
from dsh_steward.worker.steward import Steward

COMPONENTS = ("redis", "worker", "watcher", "bridge")


class Health(Struct):
    home: str
    home_id: str
    namespace: str
    redis: str | None  # where it is, if it answers
    redis_problem: str | None
    workers: int  # that answer
    watchers: int
    bridge: str  # "connected", "installed" or "not installed"
    queues: dict[str, int]
    jobs: dict[str, int]  # how many have not ended, by state
    waiting: list[Job]
    rules: Rules  # the worker's; with none, those that one would start with
    last_sweep: LastSweep | None
    obstacles: list[str]  # all that is stopping sweeps or other changes

    def failing(self) -> set[str]:
        working = (self.redis, self.workers, self.watchers, self.bridge == "connected")
        return {name for name, works in zip(COMPONENTS, working, strict=True) if not works}


def check(steward: Steward) -> Health:
    home, unfinished = steward.home, jobs.unfinished(steward.state)
    installed = "installed" if install.is_installed(home) else "not installed"
    address, problem, queues = _ask_redis(steward)
    workers, watchers = presence.count(home, "worker"), presence.count(home, "watcher")
    rules = (sweeps.rules(steward.state) if workers else None) or Rules.of(steward.settings)
    obstacles = _obstacles(steward, rules)
    if workers and not presence.worker_answers(home):
        workers, obstacles = 0, [presence.SILENT_WORKER, *obstacles]
    return Health(
        str(home.root),
        steward.id,
        steward.namespace,
        address,
        problem,
        workers,
        0 if presence.is_silent(home, "watcher") else watchers,
        "connected" if steward.host.bridges() else installed,
        queues,
        dict(Counter(job.state for job in unfinished)),
        [job for job in unfinished if job.waiting_for],
        rules,
        sweeps.last(steward.state),
        obstacles,
    )


def _obstacles(steward: Steward, rules: Rules) -> list[str]:
    found = []
    for require in (
        lambda: store.require_in_sight(steward.home),
        lambda: groups.own_limits(Registry.read_sound(steward.home.storages), rules.workspaces),
        lambda: _require_dsh_in_reach(steward),
    ):
        try:
            require()
        except StewardError as error:
            found.append(str(error))
    if problem := steward.settings_problem:
        found.append(problem)
    return found


def _require_dsh_in_reach(steward: Steward) -> None:
    if unknown := sum(use == "unknown" for use in steward.host.glance().values()):
        raise StewardError(
            f"{unknown} loaded sessions may be on screen in a page that is older than the bridge, "
            "and are not swept; reload dsh's pages"
        )


def _ask_redis(steward: Steward) -> tuple[str | None, str | None, dict[str, int]]:
    if not steward.settings.redis_url and not sockets.locate(steward.home.redis_socket):
        return None, "the private Redis is not running", {}
    from dsh_steward.worker.jobs.connection import QUEUES, RedisConnection

    connection = RedisConnection(steward)
    if problem := connection.problem():
        return None, problem, {}
    return connection.address, None, {queue: connection.depth(queue) for queue in QUEUES}
