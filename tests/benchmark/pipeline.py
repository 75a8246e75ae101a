"""Throughput and latency of the queues, beside stock dramatiq with an empty actor."""

import os
import random
import statistics
import subprocess
import sys
import time

import dramatiq
from dramatiq.brokers.redis import RedisBroker

from tests.benchmark.interfaces import outcome
from tests.benchmark.measure import timed
from tests.support import homes, queues
from tests.support.processes import RedisServer, Steward, until

JOBS = 1000
EVENTS = 5000
IDLE_SAMPLES = 15

STOCK_WORKER = """
import sys, time, dramatiq
from dramatiq.brokers.redis import RedisBroker
broker = RedisBroker(url=sys.argv[1])
dramatiq.actor(lambda: None, actor_name="empty", broker=broker)
dramatiq.actor(lambda: print(time.time(), flush=True), actor_name="clock", broker=broker)
dramatiq.Worker(broker).start()
print("ready", flush=True)
sys.stdin.read()"""


def run(table, base, numbers_of_homes):
    server = RedisServer(base)
    try:
        rate, latency = _stock(server)
        for count in numbers_of_homes:
            table.column = f"{count} home{'s' * (count > 1)}"
            _ours(table, server, base / str(count), count, rate, latency)
    finally:
        server.kill()


def _when_idle(measure):
    chance, times = random.Random(1), []
    for _ in range(IDLE_SAMPLES):
        time.sleep(chance.uniform(2, 3))
        times.append(measure())
    return statistics.median(times)


def _stock(server):
    broker = RedisBroker(url=server.url)

    def send(actor):
        broker.enqueue(dramatiq.Message("default", actor, (), {}, {}))

    def latency():
        sent = time.time()
        send("clock")
        return float(worker.stdout.readline()) - sent

    def flood():
        for _ in range(EVENTS):
            send("empty")
        broker.join("default", interval=5)

    with subprocess.Popen(
        [sys.executable, "-c", STOCK_WORKER, server.url], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as worker:
        worker.stdout.readline()
        return EVENTS / timed(flood), _when_idle(latency)


def _ours(table, server, base, count, stock_rate, stock_latency):
    stewards = [Steward(homes.ScratchHome(base / str(number))) for number in range(count)]
    try:
        work = []
        for steward in stewards:
            steward.environment["DSH_STEWARD_REDIS_URL"] = server.url
            ids = [steward.home.add(attach=False) for _ in range(JOBS // count)]
            steward.serve("worker")
            work.append((steward.inside, ids))

        def submit(home, request):
            job = os.urandom(6).hex()
            queues.push(server.client, home.namespace, "jobs", queues.submission(home.id, job, request))
            return job

        def archive_each():
            jobs = [
                (home, submit(home, {"kind": "archive", "ids": [each]})) for home, ids in work for each in ids
            ]
            for home, job in jobs:
                assert until(lambda home=home, job=job: outcome(home.state, job), 600) == "done"

        def latency():
            home, sent = work[0][0], time.time()
            job = submit(home, {"kind": "archive", "ids": []})
            time.sleep(0.2)
            return (home.state.value("SELECT finished_at FROM jobs WHERE id = ?", job) + 1) / 1000 - sent

        _rate(table, "Jobs a second, each one archive", JOBS / timed(archive_each), stock_rate)
        if count == 1:
            table.faster(
                "Enqueue to the end of an empty job, idle",
                "stock dramatiq, to its start",
                _when_idle(latency),
                stock_latency,
            )
            _rate(table, "Appends a second, from disk to catalog", _events(stewards[0], *work[0]), stock_rate)
    finally:
        for steward in stewards:
            steward.close()


def _events(steward, home, ids):
    steward.serve("watch")
    time.sleep(1)
    logs, rounds = [steward.home.log(each) for each in ids], EVENTS // len(ids)
    frames = [
        homes.frame(homes.lines(homes.rows(homes.titled(f"title {n}"), 7 + n, homes.now())))
        for n in range(rounds)
    ]
    database = home.catalog.database

    def append_all():
        for frame in frames:
            for log in logs:
                with log.open("ab") as file:
                    file.write(frame)
        until(
            lambda: (
                database.value("SELECT count(*) FROM sessions WHERE title = ?", f"title {rounds - 1}")
                == len(ids)
            )
        )

    return rounds * len(ids) / timed(append_all)


def _rate(table, case, rate, stock_rate):
    table.put(
        case,
        "stock dramatiq's empty actor",
        f"{rate:,.0f}, **{rate / stock_rate:.2f}x** of {stock_rate:,.0f}",
    )
