"""Prometheus metrics, read from the home's records at each scrape, so all its workers agree."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import prometheus_client
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector, CollectorRegistry

from dsh_steward.worker.jobs import health
from dsh_steward.worker.state import jobs
from dsh_steward.worker.steward import Steward


class _HomeCollector(Collector):
    def __init__(self, steward: Steward) -> None:
        self._steward = steward

    def collect(self) -> Iterator[Metric]:
        steward, found = self._steward, health.check(self._steward)
        ended = jobs.counts_by_outcome(steward.state)
        kinds = steward.catalog.database.rows("SELECT kind, count(*) FROM sessions GROUP BY kind")
        up = {name: int(name not in found.failing()) for name in health.COMPONENTS}
        yield _gauge("up", "Whether each part works", "part", up)
        yield _gauge("queue_depth", "Messages that wait in Redis", "queue", found.queues)
        yield _gauge("jobs", "Job records", "state", Counter(ended) + Counter(found.jobs))
        yield _gauge("sessions", "Stored sessions", "kind", dict(kinds))
        yield CounterMetricFamily(
            "dsh_steward_audit_records", "Audit records written", steward.audit.last_seq()
        )


def _gauge(name: str, description: str, label: str, values: dict[str, int]) -> Metric:
    family = GaugeMetricFamily(f"dsh_steward_{name}", description, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


@contextmanager
def serving(steward: Steward, host: str, port: int) -> Iterator[int]:
    registry = CollectorRegistry()
    registry.register(_HomeCollector(steward))
    server, _ = prometheus_client.start_http_server(port, host, registry)
    try:
        yield server.server_port
    finally:
        server.shutdown()
