"""Runs requests inside the test's own process, for the many rules of carrying that need no queue."""

import itertools
import json
import zipfile
from contextlib import nullcontext

from dsh_steward.worker.core.errors import StewardError
from dsh_steward.worker.core.home import Home
from dsh_steward.worker.core.settings import Settings
from dsh_steward.worker.operations import dispatch
from dsh_steward.worker.requests import codec
from dsh_steward.worker.state import results
from dsh_steward.worker.steward import Steward
from dsh_steward.worker.transaction.attempt import Attempt
from tests.support import homes

_numbers = itertools.count(1)


class _Alone:
    """With one thread there is nobody to lock out."""

    def hold(self, names):
        return nullcontext()

    def confirm(self):
        pass


class Machine:
    """One home, with no dsh running."""

    def __init__(self, base, **options):
        self.home = homes.ScratchHome(base, **options)
        self.steward = Steward(Home.locate(str(self.home.root)), Settings(processes_visible=True))

    def __call__(self, kind, cause="command", **fields):
        """The job's results, by id."""
        job, tasks = f"job-{next(_numbers)}", [self._request(kind, fields)]
        columns = "id, kind, request, cause, created_at, finished_at, outcome"
        self.steward.state.run(
            f"INSERT INTO jobs ({columns}) VALUES (?, ?, '', ?, 0, 0, 'done')", job, kind, cause
        )
        for task in tasks:
            attempt = Attempt(self.steward, kind, job, next(_numbers), cause, _Alone())
            dispatch.perform(attempt, task)
            assert not any(each.waiting_for for each in attempt.follow_ups), attempt.follow_ups
            tasks += [each.task for each in attempt.follow_ups]
        return {result.id: result for result in results.of_job(self.steward.state, job)}

    def do(self, kind, **fields):
        """Each result's event, by id. All must have succeeded."""
        found = self(kind, **fields)
        assert all(result.ok for result in found.values()), found
        return {key: result.event for key, result in found.items()}

    def refusal(self, kind, **fields):
        """Why the job, or its one unsuccessful result, was refused."""
        try:
            (reason,) = [result.reason for result in self(kind, **fields).values() if not result.ok]
        except StewardError as error:
            return str(error)
        return reason

    def rehearse(self, kind, **fields):
        found, error = dispatch.rehearse(self.steward, self._request(kind, fields))
        assert error is None
        return {result.id: result for result in found}

    def refusal_foreseen(self, kind, **fields):
        found, error = dispatch.rehearse(self.steward, self._request(kind, fields))
        return error or next(result.reason for result in found if not result.ok)

    def say(self, session_id, prompt):
        turns = sum(event["type"] == "turn/start" for event in self.home.events(session_id))
        version = self.home.header(session_id)["version"]
        self.home.append(session_id, homes.turn(turns + 1, prompt, version=version))

    def prompts(self, session_id):
        messages = [each["data"] for each in self.home.events(session_id) if each["type"] == "user/message"]
        return [each["content"][0]["text"] for each in messages if each["source"]["kind"] == "user"]

    def last(self, session_id, kind):
        return [each["data"] for each in self.home.events(session_id) if each["type"] == kind][-1]

    def title(self, session_id):
        return self.last(session_id, "session/title")["title"]

    def children(self, session_id):
        headers = map(self.home.header, self.home.assert_dsh_would_accept())
        return [each["id"] for each in headers if "origin" in each and each["parentSession"] == session_id]

    def add_subagent(self, parent, prompt="help"):
        """As dsh 0.2.1 does, the parent lists it."""
        child = self.home.add_child(parent, cwd=self.home.header(parent)["cwd"], prompts=[prompt])
        listed = {"childId": child, "childCreatedAt": self.home.header(child)["createdAt"], "label": prompt}
        self.home.append(parent, [("subagent/catalog", {"version": 0, "mode": "one-shot"} | listed)])
        return child

    @staticmethod
    def _request(kind, fields):
        return codec.parse(json.dumps({"kind": kind} | fields, default=str))


def repack(path, edit, folder="", method=zipfile.ZIP_DEFLATED):
    """Packs a ZIP anew, after `edit` has changed its entries, a dict."""
    with zipfile.ZipFile(path) as packed:
        entries = {name: packed.read(name) for name in packed.namelist()}
    edit(entries)
    with zipfile.ZipFile(path, "w", method) as packed:
        for name, content in entries.items():
            packed.writestr(folder + name, content)
