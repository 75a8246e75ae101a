"""Submits the same request through the queue and through HTTP, and times it to its end."""

import json
import os
import urllib.request

from tests.benchmark.measure import timed
from tests.support import queues
from tests.support.processes import until

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def outcome(state, job):
    return state.value("SELECT outcome FROM jobs WHERE id = ?", job)


class Running:
    """For a home in which `run` is going."""

    def __init__(self, steward):
        self.home = steward.inside
        self.redis = steward.redis()
        address = steward.json("panel")
        self._url, self._token = address["url"].partition("/?")[0], address["token"]

    def fetch(self, path, body=None):
        request = urllib.request.Request(self._url + path, body and json.dumps(body).encode())
        request.add_header("Authorization", f"Bearer {self._token}")
        with _direct.open(request) as response:
            return json.load(response)

    def http(self, request):
        def act():
            results = self.fetch("/api/jobs?wait=60", request)["results"]
            assert results and all(result["ok"] for result in results)

        return timed(act)

    def queue(self, request):
        job = os.urandom(6).hex()

        def act():
            queues.push(
                self.redis, self.home.namespace, "jobs", queues.submission(self.home.id, job, request)
            )
            assert until(lambda: outcome(self.home.state, job), 600, pause=0.002) == "done"

        return timed(act)
