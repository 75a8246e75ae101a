"""Conversations of real prose and code, and queries as someone who half remembers one would type them.

The prose is Python's own reference and docstrings, and the code its standard library. Python ships
next to no Chinese, so that is made up from the commonest characters, and written without spaces.
"""

import ast
import json
import random
import re
import sysconfig
import uuid
from collections import Counter
from itertools import accumulate, cycle, islice
from pathlib import Path
from pydoc_data.topics import topics
from typing import NamedTuple

from tests.support import homes
from tests.support.calls import tool_call

QUERIES_IN_CLASS = 30
# A query has a known target if no more conversations than this fit what was remembered.
MOST_FITTING = 3
CHINESE_SHARE = 0.25
CODE_LINES = 30
WORKSPACES = 20
_WORD = re.compile("[a-z]+")
_CHINESE = re.compile("[\u4e00-\u9fff]+")


class Library:
    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        root = Path(sysconfig.get_path("stdlib"))
        left_out = {"site-packages", "test", "tests", "idle_test", "encodings", "pydoc_data", "lib2to3"}
        self.code, texts = [], list(topics.values())
        for path in sorted(root.rglob("*.py")):
            if left_out.isdisjoint(path.relative_to(root).parts):
                source = path.read_text("utf-8")
                lines, name = source.splitlines(), str(path.relative_to(root))
                self.code += [(name, lines[at : at + CODE_LINES]) for at in range(0, len(lines), CODE_LINES)]
                documented = (ast.Module, ast.ClassDef, ast.FunctionDef)
                nodes = (node for node in ast.walk(ast.parse(source)) if isinstance(node, documented))
                texts += filter(None, map(ast.get_docstring, nodes))
        self.prose = [each.strip() for text in texts for each in text.split("\n\n") if 80 < len(each) < 1500]
        # The first level of GB 2312 is the 3,755 characters in everyday use.
        common = [
            bytes([row, cell]).decode("gb2312") for row in range(0xB0, 0xD7) for cell in range(0xA1, 0xFF)
        ]
        chance.shuffle(common)
        spread = list(accumulate(1 / rank for rank in range(10, len(common) + 10)))
        lengths = chance.choices((1, 2, 3), (1, 7, 2), k=20_000)
        self._chinese = ["".join(chance.choices(common, cum_weights=spread, k=length)) for length in lengths]
        self._weights = list(accumulate(1 / rank for rank in range(1, len(self._chinese) + 1)))

    def english(self, paragraphs):
        return "\n\n".join(self.chance.sample(self.prose, paragraphs))

    def chinese(self, paragraphs):
        clauses = (
            self.chance.choices(self._chinese, cum_weights=self._weights, k=8) for _ in range(paragraphs * 5)
        )
        return "，".join(map("".join, clauses)) + "。"


class Conversation(NamedTuple):
    id: str
    path: str
    said: list[str]
    text: str  # everything, in lower case and with single spaces


def fill(home, template, library, sessions):
    """Each has the template's two turns and two more, in one of which the agent reads a file."""
    chance, registry, made, first_seq = library.chance, home.registry(), [], None
    groups = {home.project(f"project-{number}"): [] for number in range(WORKSPACES)}
    for cwd in islice(cycle(groups), sessions):
        session_id, days = f"session-{uuid.UUID(int=chance.getrandbits(128))}", 1 + 200 * chance.random()
        write = library.chinese if chance.random() < CHINESE_SHARE else library.english
        said = [" ".join(re.findall(r"\w+", write(1))), *map(write, (2, 1, 2, 1, 3))]
        name, lines = chance.choice(library.code)
        path, code = f"/src/branch{len(made)}/{name}", "\n".join(lines)
        log = home.sessions / homes.folder_of(cwd, session_id) / homes.log_name(4)
        log.parent.mkdir(parents=True)
        reply = json.dumps(said[1], ensure_ascii=False)[1:-1]
        log.write_bytes(template.session(session_id, cwd, days, said[0], reply)[0])
        first_seq = first_seq or len(homes.read_rows(log)) - 1
        events = [*homes.turn(3, *said[2:4]), *homes.turn(4, *said[4:])]
        events[3:3] = tool_call("read", {"file_path": path}, code, turn=3)
        with log.open("ab") as file:
            file.write(
                homes.frame(homes.lines(homes.rows(events, first_seq, homes.now() - int(days * homes.DAY))))
            )
        groups[cwd].append(session_id)
        text = " ".join(" ".join([*said, path, code]).lower().split())
        made.append(Conversation(session_id, path, said, text))
    for cwd, ids in groups.items():
        home.attach(cwd, ids, registry)
    home.save_registry(registry)
    return made


def queries(conversations, chance):
    """By class, pairs of a query and its target's id."""
    spread = Counter(word for each in conversations for word in set(_WORD.findall(each.text)))
    # What one remembers of a conversation is not in every other one.
    telling = {word for word, count in spread.items() if len(word) > 4 and count < len(conversations) / 20}
    found = {name: [] for name in _CLASSES}
    for name, make in _CLASSES.items():
        for _ in range(100_000):
            target = chance.choice(conversations)
            words = sorted(telling.intersection(_WORD.findall(" ".join(target.said).lower())))
            if len(found[name]) < QUERIES_IN_CLASS and (made := make(target, words, chance)):
                query, remembered = made
                fitting = conversations
                for part in remembered:
                    fitting = [each for each in fitting if part in each.text]
                found[name] += [(query, target.id)] * (len(fitting) <= MOST_FITTING)
            if len(found[name]) == QUERIES_IN_CLASS:
                break
    return found


def _three_words(target, words, chance):
    return len(words) > 2 and (" ".join(chosen := chance.sample(words, 3)), chosen)


def _parts_of_words(target, words, chance):
    long = [word for word in words if len(word) > 7]
    parts = [word[chance.randint(1, 2) : -1] for word in chance.sample(long, 3)] if len(long) > 2 else None
    return parts and (" ".join(parts), parts)


def _with_typo(slip):
    def make(target, words, chance):
        if len(words) > 2:
            first, *others = chosen = chance.sample(words, 3)
            typed = slip(first, chance.randrange(len(first) - 1), chance)
            return typed != first and (" ".join([typed, *others]), chosen)
        return None

    return make


def _wrong_letter(word, at, chance):
    letter = chance.choice("abcdefghijklmnopqrstuvwxyz")
    return word[:at] + chance.choice([letter, "", letter + word[at]]) + word[at + 1 :]


def _swapped_letters(word, at, chance):
    return word[:at] + word[at + 1] + word[at] + word[at + 2 :]


def _across_a_line_break(target, words, chance):
    """Each paragraph is in many conversations, so the break is the one between two."""
    before, *after = target.said[-1].lower().split("\n\n")
    phrase = after and " ".join(before.split()[-3:] + after[0].split()[:3])
    return phrase and (phrase, [phrase])


def _path(target, words, chance):
    return (path := target.path.removeprefix("/src/")), [path.lower()]


def _chinese_words(target, words, chance):
    clauses = _CHINESE.findall(" ".join(target.said))
    parts = clauses and [
        clause[3 : 3 + size] for clause, size in zip(chance.sample(clauses, 2), (3, 2), strict=True)
    ]
    return parts and (" ".join(parts), parts)


def _chinese_characters(target, words, chance):
    characters = sorted(set("".join(_CHINESE.findall(" ".join(target.said)))))
    return characters and (" ".join(chosen := chance.sample(characters, 3)), chosen)


_CLASSES = {
    "three scattered words": _three_words,
    "parts of three words": _parts_of_words,
    "three words, one with a typo": _with_typo(_wrong_letter),
    "three words, one with swapped letters": _with_typo(_swapped_letters),
    "a phrase across a line break": _across_a_line_break,
    "a path in a tool call": _path,
    "two Chinese words": _chinese_words,
    "three single Chinese characters": _chinese_characters,
}
