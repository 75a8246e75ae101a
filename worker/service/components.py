"""The watcher and the worker. `run` starts both; `watch` and `worker` start one each."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from dsh_steward.producers.messages import FILE_CHANGED, SESSION_CREATED, Hint, Roots
from dsh_steward.worker.core.home import STAGING_NAME
from dsh_steward.worker.jobs import presence
from dsh_steward.worker.jobs.connection import RedisConnection
from dsh_steward.worker.state import last_seen, projects, sweeps
from dsh_steward.worker.steward import Steward

SHORTEST_SCAN_SECONDS = 120
SCANNED_SESSIONS_A_SECOND = 200  # about a fifth of a percent of one core


def scan_seconds(steward: Steward) -> float:
    by_size = steward.catalog.count() / SCANNED_SESSIONS_A_SECOND
    return steward.settings.scan_seconds or max(SHORTEST_SCAN_SECONDS, by_size)


@contextmanager
def watching(steward: Steward, connection: RedisConnection) -> Iterator[None]:
    from dsh_steward.producers.watcher import Watcher
    from dsh_steward.worker.jobs.broker import Broker
    from dsh_steward.worker.operations.projects import layout

    home = steward.home

    def roots() -> Roots:
        presence.beat(home, "watcher")  # it asks every second
        presence.mark(home, "seeing", watcher.sees_everything)
        mirrors = {root: f"{root}/{layout.FOLDER_NAME}" for root in projects.roots(steward.state)}
        return Roots(str(home.sessions), STAGING_NAME, str(home.storages), mirrors)

    watcher = Watcher(roots, Broker(connection), connection.depth, partial(scan_seconds, steward))
    with (
        watcher,
        presence.announced(home, "watcher"),
    ):
        yield


@contextmanager
def working(steward: Steward, connection: RedisConnection) -> Iterator[None]:
    from dsh_steward.worker.jobs.worker import Worker
    from dsh_steward.worker.service.chores import Chores
    from dsh_steward.worker.service.reactions import Reactions

    settings, reactions, worker = steward.settings, Reactions(steward), Worker(steward, connection)
    for queue in (SESSION_CREATED, FILE_CHANGED):
        worker.declare(queue, queue, Hint, reactions.on_hint)
    worker.after_task = reactions.sweep_if_due
    chores = Chores(steward, connection, reactions)
    _catch_up(steward)
    chores.publish_rules()
    steward.drop_caches()
    with ExitStack() as stack:
        if settings.metrics_port is not None:
            from dsh_steward.worker.jobs import metrics

            stack.enter_context(metrics.serving(steward, settings.metrics_host, settings.metrics_port))
        stack.enter_context(worker)
        stack.enter_context(_in_thread(chores.run_quick_ones, joined=True))
        stack.enter_context(_in_thread(chores.run_slow_ones, joined=False))
        stack.enter_context(_in_thread(chores.check_logs, joined=False))
        if settings.webhook_url and settings.webhook_secret:
            from dsh_steward.worker.audit import webhook

            deliver = partial(
                webhook.deliver_until,
                home=steward.home,
                state=steward.state,
                url=settings.webhook_url,
                secret=settings.webhook_secret,
            )
            stack.enter_context(_in_thread(deliver, joined=False))
        stack.enter_context(presence.announced(steward.home, "worker"))
        yield


def _catch_up(steward: Steward) -> None:
    """What was created since the last worker leads to a sweep only if the rule was on under that one too."""
    from dsh_steward.worker.operations import observe

    observe.observe(steward)
    last = sweeps.rules(steward.state)
    if not (last and last.auto_archive):
        times = steward.catalog.creation_times(last_seen.new_ids(steward.state))
        last_seen.set_new(steward.state, [key for key, at in times.items() if at < steward.started_at], False)


@contextmanager
def _in_thread(target: Callable[[threading.Event], None], *, joined: bool) -> Iterator[None]:
    """A thread that is not `joined` does nothing that it would harm to cut short."""
    stop = threading.Event()
    thread = threading.Thread(target=target, args=(stop,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        if joined:
            thread.join()
