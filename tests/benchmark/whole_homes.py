"""Every feature on one home, first with dsh stopped and then beside it."""

import json
import os
import statistics
import sys
import time
from itertools import chain, zip_longest
from pathlib import Path

import psutil

from dsh_steward.worker.service.components import scan_seconds
from tests.benchmark import bare, corpus
from tests.benchmark.interfaces import Running
from tests.benchmark.measure import command, process, timed
from tests.support import homes, queues
from tests.support.dsh import Dsh
from tests.support.processes import until

BATCH = 1000
CREATIONS = 20
SIDEBAR = 50
QUIET_SECONDS = 10


def _cpu(processes):
    return sum(sum(each.cpu_times()[:2]) for each in processes)


class Cases:
    def __init__(self, table, steward, groups, model):
        self.table, self.steward, self.home, self.groups = table, steward, steward.home, groups
        self.logs = {log.parent.name: log for log in self.home.sessions.glob("*/*/*.zstd")}
        mixed = [each for each in chain(*zip_longest(*groups.values())) if each]
        size = min(BATCH, len(mixed) // 5)
        self.batch, self.dsh_batch, self.singles = (
            mixed[:size],
            mixed[size : 2 * size],
            iter(mixed[2 * size :]),
        )
        self.dsh = Dsh(
            self.home, model, [{"id": "baseline", "name": str(Path(__file__).with_name("baseline.mjs"))}]
        )
        self._folders = (self.home.project(f"target-{number}") for number in range(100))
        os.sync()

    def run(self, *, dsh_can_write=True):
        try:
            alone = self._alone()
            self.steward("bridge", "install")
            self.dsh.start()
            self._reading(alone)
            if dsh_can_write:
                self._beside_dsh()
        finally:
            self.dsh.stop()
            self.steward.close()

    def _alone(self):
        """With nothing else running. Returns the times whose baselines dsh has yet to give."""
        table, steward = self.table, self.steward
        python = process([sys.executable, "-c", "pass"], repeats=5)[0]
        table.costs("`--help`", "Python starting", command(steward, "--help", repeats=5), python)
        indexing = command(steward, "list", "--json")
        table.costs(
            "First index", "decoding", indexing, min(bare.decode(self.logs.values()) for _ in range(2))
        )
        table.costs("First index", "decoding and parsing", indexing, bare.parse(self.logs.values()))
        table.costs(
            "`status`", "Python starting", command(steward, "status", repeats=5, statuses=(1,)), python
        )
        grep = bare.grep(self.home.sessions, corpus.RARE_WORD)
        table.costs(
            "First `search`, which indexes", "`zstd` and `grep`", command(steward, "search", "first"), grep
        )
        for name, text in (
            ("an identifier", corpus.RARE_WORD),
            ("two Chinese characters", corpus.RARE_CHINESE),
        ):
            table.faster(
                f"`search`, {name}",
                "`zstd` and `grep`",
                command(steward, "search", text, "--json", repeats=5),
                grep,
            )
        self.grep = grep
        alone = {
            "list": command(steward, "list", "--json", repeats=5),
            "table": command(steward, "list", repeats=3),
            "doctor": command(steward, "doctor"),
        }
        batch = [self.logs[each] for each in self.batch]
        self.copying = statistics.median(bare.copy(batch, self.home.base / "copies") for _ in range(3))
        moving = self._command("move", "--to", next(self._folders))
        table.costs("Batch move, command alone", "copy, sync, rename", moving, self.copying)
        return alone | {"move": moving}

    def _reading(self, alone):
        table, ids = self.table, list(self.logs)
        self.listing = timed(self.dsh.rows, 3)
        table.faster("`list --json`", "`session/list`", alone["list"], self.listing)
        table.faster("`list`", "`session/list`", alone["table"], self.listing)
        if self.home.log(ids[0]).name == homes.log_name(4):
            reading = self._baseline("read", ids=ids)
            table.faster("`doctor`", "dsh reading", alone["doctor"], reading)
            self.moving = self._baseline("move", ids=self.dsh_batch, to=next(self._folders))
            table.faster("Batch move, command alone", "dsh moving", alone["move"], self.moving)
        else:  # this dsh scans the whole home for each older log that it reads
            table.costs(
                "`doctor`", "decoding", alone["doctor"], bare.decode(self.home.sessions.glob("*/*/*.zstd"))
            )

    def _beside_dsh(self):
        run = self.steward.serve("run", "--auto-archive", "--max-sessions", 10**6)
        self.running = running = Running(self.steward)
        self._idle(run)
        self.table.faster(
            "Panel's first page",
            "`session/list`",
            timed(lambda: running.fetch("/api/sessions"), 5),
            self.listing,
        )
        searching = timed(lambda: running.fetch("/api/search?text=" + corpus.RARE_WORD), 5)
        self.table.faster("Search, HTTP", "`zstd` and `grep`", searching, self.grep)
        self._batches()
        self._singles()
        self._auto_archive()
        peak = psutil.Process(run.pid).memory_info().rss / 1e6
        self.table.put("`run` after all of these", "", f"{peak:.0f} MB")

    def _idle(self, run):
        self._service = processes = [psutil.Process(run.pid), *psutil.Process(run.pid).children()]

        def cpu_during(act):
            before = _cpu(processes)
            act()
            return _cpu(processes) - before

        def scan():
            hint = queues.envelope("file-changed", everything=True)
            queues.push(self.running.redis, self.running.home.namespace, "file-changed", hint)
            time.sleep(QUIET_SECONDS / 2)

        until(lambda: cpu_during(lambda: time.sleep(6)) < 0.1, 600)
        quiet = cpu_during(lambda: time.sleep(QUIET_SECONDS)) / QUIET_SECONDS
        share = quiet + max(cpu_during(scan) - quiet * QUIET_SECONDS / 2, 0) / scan_seconds(self.running.home)
        megabytes = sum(each.memory_info().rss for each in processes) / 1e6
        self.table.put(
            "Idle `run`, its observer and its Redis", "", f"{share:.2%} of a core, {megabytes:.0f} MB"
        )

    def _auto_archive(self):
        """In a workspace that is at its limit, and stays so."""
        path = max(self.groups, key=lambda each: len(self.home.members(each)))
        limit = min(SIDEBAR, len(set(self.home.members(path)) - self.home.archived()))
        self.home.configure(f'spare_days = 0\n[workspaces."{path}"]\nmax_sessions = {limit}')
        self.steward("sweep", "--workspace", path)
        workspace, times = self.dsh.workspace(path), []

        def archived():
            text = self.home.registry_file.read_bytes()
            return text.partition(b"archivedSessionIds")[2].partition(b"]")[0].count(b"session-")

        for _ in range(CREATIONS):
            before = archived()
            created = self.dsh.call("session/create", request={"workspaceId": workspace})["sessionId"]
            until(lambda before=before: archived() > before, 60, pause=0.02)
            appeared = (self.home.sessions / homes.folder_of(path, created)).stat().st_mtime
            times.append(self.home.registry_file.stat().st_mtime - appeared)
            self.dsh.send(created, "a first prompt, without which it takes no place")
            self._settle()
        p95 = statistics.quantiles(times, n=20, method="inclusive")[-1]
        self.table.faster("New log to stored archive, p95", "`session/list`", p95, self.listing)

    def _batches(self):
        table, running, ids = self.table, self.running, self.batch
        archiving = self._baseline("archive", ids=self.dsh_batch)
        for via in ("command", "queue", "HTTP"):
            target = next(self._folders)
            moving = self._through(via, {"kind": "move", "ids": ids, "to": target}, "move", "--to", target)
            table.costs(f"Batch move, {via}", "copy, sync, rename", moving, self.copying)
            table.faster(f"Batch move, {via}", "dsh moving", moving, self.moving)
            table.faster(
                f"Batch archive, {via}",
                "dsh archiving",
                self._through(via, {"kind": "archive", "ids": ids}, "archive"),
                archiving,
            )
            deleting = self._through(via, {"kind": "delete", "ids": ids, "confirm": True}, "delete", "--yes")
            table.costs(f"Batch delete, {via}", "copy, sync, rename", deleting, self.copying)
            job = running.fetch("/api/jobs")[0]["id"]
            undoing = self._through(via, {"kind": "undo", "job": job}, "undo", job)
            table.costs(f"Undoing that, {via}", "copy, sync, rename", undoing, self.copying)
            running.http({"kind": "restore", "ids": ids})

    def _singles(self):
        table, source, place = self.table, next(self.singles), next(self._folders)
        seq = next(
            message["seq"] for message in self.steward.json("show", source) if message["role"] == "user"
        )
        renaming = timed(
            lambda: self.dsh.call(
                "session/rename", request={"sessionId": next(self.singles), "title": "new"}
            ),
            3,
        )
        for via in ("command", "queue", "HTTP"):
            one, other, picks = next(self.singles), next(self.singles), [{"session": source, "seq": seq}]
            for name, request, words in (
                ("Rename", {"kind": "rename", "id": one, "title": "new"}, ("rename", one, "new")),
                (
                    "Relocate",
                    {"kind": "relocate", "picks": picks, "into": other},
                    ("relocate", source, "--seq", seq, "--into", other),
                ),
                ("New", {"kind": "new", "directory": place}, ("new", place)),
            ):
                table.faster(
                    f"{name}, {via}", "`session/rename`", self._through(via, request, *words), renaming
                )

    def _through(self, via, request, *words):
        self._settle()
        if via == "command":
            return self._command(*words)
        return (self.running.queue if via == "queue" else self.running.http)(request)

    def _settle(self):
        """Lets what the last case set off come to its end."""
        os.sync()
        processes = [psutil.Process(self.dsh.process.pid), *self._service]

        def is_quiet():
            before = _cpu(processes)
            time.sleep(0.3)
            return _cpu(processes) - before < 0.025

        until(is_quiet, 600)

    def _command(self, *words):
        return command(self.steward, *words, "--json", stdin="\n".join(self.batch))

    def _baseline(self, task, **values):
        with self.dsh.http.open(
            f"{self.dsh.url}/baseline", json.dumps({"task": task} | values).encode()
        ) as response:
            reply = json.load(response)
        assert "error" not in reply, reply["error"]
        return reply["seconds"]
