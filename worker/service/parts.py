"""The long-running parts. `run` starts all three; `worker` and `watch` start one each."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from producers.messages import FILE_CHANGED, SESSION_CREATED, Hint, Roots
from worker.core.errors import StewardError
from worker.core.home import STAGING_NAME
from worker.jobs import presence
from worker.jobs.connection import RedisConnection
from worker.operations.steward import Steward


@contextmanager
def watching(steward: Steward, connection: RedisConnection) -> Iterator[None]:
    from producers.watcher import Watcher
    from worker.jobs.broker import Broker
    from worker.operations.projects import layout, manage

    home = steward.home

    def roots() -> Roots:
        projects = {root: f"{root}/{layout.FOLDER_NAME}" for root in manage.roots(steward)}
        return Roots(str(home.sessions), STAGING_NAME, str(home.storages), projects)

    with (
        Watcher(roots, Broker(connection), steward.settings.scan_seconds),
        presence.announced(home, "watcher"),
    ):
        yield


@contextmanager
def working(steward: Steward, connection: RedisConnection) -> Iterator[None]:
    from worker.jobs.reactions import Reactions
    from worker.jobs.worker import Worker

    settings, reactions, worker = steward.settings, Reactions(steward), Worker(steward, connection)
    for queue in (SESSION_CREATED, FILE_CHANGED):
        worker.declare(queue, queue, Hint, reactions.on_hint)
    worker.on_tick = reactions.sweep_if_owed
    with ExitStack() as stack:
        if settings.metrics_port is not None:
            from worker.jobs import metrics

            stack.enter_context(metrics.serving(steward, settings.metrics_host, settings.metrics_port))
        stack.enter_context(worker)
        stack.enter_context(_in_thread(reactions.do_chores, joined=True))
        stack.enter_context(_in_thread(reactions.keep_search_current, joined=False))
        if settings.webhook_url and settings.webhook_secret:
            from worker.audit import webhook

            deliver = partial(
                webhook.deliver_until,
                home=steward.home,
                url=settings.webhook_url,
                secret=settings.webhook_secret,
            )
            stack.enter_context(_in_thread(deliver, joined=False))
        stack.enter_context(presence.announced(steward.home, "worker"))
        yield


@contextmanager
def showing_panel(steward: Steward) -> Iterator[None]:
    from worker.host import install
    from worker.web import server, tools

    if install.is_installed(steward.home):
        install.offer_tools(steward.home, tools.definitions() if steward.settings.model_tools else [])
        for bridge in steward.door.bridges():
            with suppress(StewardError):  # it reads them at its next start
                bridge.reload_tools()
    with server.serving(steward):
        yield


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
