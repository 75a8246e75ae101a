"""Fills homes with sessions shaped like one that the real dsh wrote, each with its own text."""

import random
import uuid
from functools import cache
from itertools import accumulate, pairwise

from tests.support import homes
from tests.support.dsh import Dsh
from tests.support.model import REPLY

RARE_WORD, RARE_CHINESE = "zq_needle_7()", "鹈鹕"
# dsh opens every cache record at once, and does not start with more of them than it may have open files.
CACHED_SESSIONS = 10_000
PROMPT = "PROMPT-GOES-HERE"


class Prose:
    """Made-up words, identifiers and Chinese, with a natural spread of frequencies."""

    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        syllables = [
            one + other for one in "bcdfghklmnprstvw" for other in ("a", "e", "i", "o", "u", "er", "an")
        ]
        self._words = ["".join(chance.choices(syllables, k=chance.randint(1, 4))) for _ in range(20_000)]
        self._words += ["_".join(chance.sample(self._words, 2)) + "()" for _ in range(3000)]
        self._words += ["".join(chr(chance.randint(0x4E00, 0x5800)) for _ in range(2)) for _ in range(4000)]
        chance.shuffle(self._words)
        self._weights = list(accumulate(1 / rank for rank in range(1, len(self._words) + 1)))

    def __call__(self, words):
        return " ".join(self.chance.choices(self._words, cum_weights=self._weights, k=words))


class Template:
    def __init__(self, base, model):
        home = homes.ScratchHome(base)
        dsh = Dsh(home, model).start()
        try:
            self._id = dsh.create(home.project("TEMPLATE"), PROMPT, PROMPT)
        finally:
            dsh.stop()
        self._cwd, self._header, rows = home.project("TEMPLATE"), home.header(self._id), home.events(self._id)
        self._cache = home.cache_file(self._id).read_text()
        self._stamp = str(self._header["createdAt"])[:-5]
        # dsh flushes a frame at about these events.
        cuts = [
            row["seq"]
            for row in rows
            if row["type"].endswith(("turn/start", "system/message", "header", "context", "accepted"))
        ]
        cuts += [row["seq"] + 1 for row in rows if row["type"] == "system/message"]
        bounds = sorted({0, *cuts, len(rows)})
        self._frames = [homes.lines(rows[start:end]).decode() for start, end in pairwise(bounds)]

    def session(self, session_id, cwd, days, prompt, reply):
        """The log and the cache record."""
        stamp = str(int(self._stamp) - int(days * homes.DAY / 100_000))

        def filled(text):
            for old, new in ((self._id, session_id), (self._cwd, cwd), (self._stamp, stamp)):
                text = text.replace(old, new)
            return text.replace(f'"title":"{PROMPT}', f'"title":"{prompt[:24]}')

        frames = [homes.frame(filled(homes.lines([self._header]).decode()).encode())]
        for text in self._frames:
            is_fixed = '"request/header"' in text[:40] or '"system/message"' in text[:40]
            own = text if is_fixed else filled(text).replace(PROMPT, prompt).replace(REPLY, reply)
            frames.append(_fixed_frame(text) if is_fixed else homes.frame(own.encode()))
        return b"".join(frames), filled(self._cache).replace(PROMPT, prompt[:24])


@cache
def _fixed_frame(text):
    return homes.frame(text.encode())


def fill(home, template, sessions, workspaces):
    """Returns the ids of each workspace, newest first, by path."""
    prose, registry = Prose(sessions + workspaces), home.registry()
    groups = {home.project(f"project-{number}"): [] for number in range(workspaces)}
    places = list(groups)
    home.cache_file("any").parent.mkdir(parents=True)
    for number in range(sessions):
        session_id, cwd = (
            f"session-{uuid.UUID(int=prose.chance.getrandbits(128))}",
            places[number % workspaces],
        )
        rare = f" {RARE_WORD} {RARE_CHINESE}" * (number % max(sessions // 10, 1) == 3)
        log, record = template.session(
            session_id, cwd, 1 + 200 * number / sessions, prose(25) + rare, prose(90)
        )
        folder = home.sessions / f"{_key(cwd)}/{session_id}"
        folder.mkdir(parents=True)
        (folder / homes.log_name(4)).write_bytes(log)
        if number < CACHED_SESSIONS:
            home.cache_file(session_id).write_text(record)
        groups[cwd].append(session_id)
    for cwd, ids in groups.items():
        home.attach(cwd, ids, registry)
    home.save_registry(registry)
    return groups


def fill_version_0(home, sessions, workspaces):
    prose, registry = Prose(0), home.registry()
    groups = {home.project(f"project-{number}"): [] for number in range(workspaces)}
    for number in range(sessions):
        rare = f" {RARE_WORD} {RARE_CHINESE}" * (number % (sessions // 10) == 3)
        events = []
        for turn in range(1, 7):
            reply = prose(120)
            exchange = homes.turn(turn, prose(25) + rare, reply, version=0)
            chunk = {"turn": turn, "step": 1}
            chunks = [
                ("assistant/chunk", chunk | {"chunk": {"type": "text-delta", "index": 0, "text": word}})
                for word in reply.split()[:12]
            ]
            events += [*exchange[:4], *chunks, *exchange[4:]]  # before the reply, it would have to cite them
        cwd = list(groups)[number % workspaces]
        groups[cwd].append(
            home.add(cwd=cwd, events=events, version=0, days=1 + 200 * number / sessions, attach=False)
        )
    for cwd, ids in groups.items():
        home.attach(cwd, ids, registry)
    home.save_registry(registry)
    return groups


def long_log(home, frames, reply):
    """One session with a turn in each frame. `reply` gives each turn's text."""
    session_id = home.add(prompts=["the first prompt"])
    seq = len(home.events(session_id))
    with home.log(session_id).open("ab") as log:
        for number in range(2, frames):
            events = homes.turn(number, f"prompt {number}", reply())
            log.write(homes.frame(homes.lines(homes.rows(events, seq, homes.now()))))
            seq += len(events)
    return session_id


@cache
def _key(cwd):
    return homes.folder_of(cwd, "any").partition("/")[0]
