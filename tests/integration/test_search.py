"""Search: what it finds, in which order, and what it leaves out."""

import os
import pty
import re
import sqlite3
import subprocess
import sys
import tempfile

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from dsh_steward.worker.catalog import lookups
from dsh_steward.worker.catalog.search import batches, index, terms, vocabulary, writing
from dsh_steward.worker.core import parallel
from dsh_steward.worker.core.errors import StewardError
from dsh_steward.worker.queries import finding
from dsh_steward.worker.queries.filters import Filters
from dsh_steward.worker.steward import Steward
from tests.support import homes
from tests.support.calls import tool_call
from tests.support.processes import COMMAND, bytes_read, stop, until, with_hook


class Searcher:
    """Searches in this process, as a long-running worker does."""

    def __init__(self, scratch):
        self.steward = Steward.open(str(scratch.root), {})

    def hits(self, text, filters=None, **options):
        self.steward.catalog.refresh()
        return finding.find(self.steward, finding.Search(text, **options), filters or Filters()).hits

    def __call__(self, *arguments, **options):
        """The conversations found, in order."""
        return list(dict.fromkeys(hit.id for hit in self.hits(*arguments, **options)))


@pytest.fixture
def search(home):
    return Searcher(home)


@pytest.fixture
def small_chunks(monkeypatch):
    """So that a short log spans chunks and transactions, as a long one does."""
    monkeypatch.setattr(batches, "CHUNK_CHARACTERS", 30)
    monkeypatch.setattr(batches, "BATCH_CHARACTERS", 100)
    monkeypatch.setattr(writing, "BATCHES_IN_TRANSACTION", 2)


def test_several_processes_build_an_index_that_finds_each_conversation_and_goes_on(home, search, monkeypatch):
    monkeypatch.setattr(parallel, "MANY_FILES", 2)
    monkeypatch.setattr(os, "cpu_count", lambda: 3)
    ids = [home.add(prompts=[f"heron{number} 鹭"]) for number in range(7)]
    assert [[hit.id for hit in search.hits(f"heron{number}", exact=True)] for number in range(7)] == [
        [each] for each in ids
    ]
    home.append(ids[2], homes.turn(2, "an egret"))
    assert [hit.id for hit in search.hits("egret heron2")][:1] == [ids[2]]


def test_text_is_found_as_typed_and_nothing_in_it_is_syntax(home, search):
    texts = ["请修复登录", "call get_user_id() now", 'a "quoted" 100% OR -x*', "ÉCOLE \ud83d", "get user id"]
    ids = [home.add(prompts=[text]) for text in texts]
    queries = {"登录": 0, "录": 0, "get_user_id()": 1, "()": 1, '"quoted"': 2, "0% OR -x*": 2, "école": 3}
    for query, number in queries.items():
        (hit,) = search.hits(query)
        assert (hit.id, hit.seq, hit.role, hit.match) == (ids[number], 3, "user", "exact")
        assert [hit.snippet[start:end].lower() for start, end in hit.marks] == [query.lower()]
    assert search("登修") == search("user_get") == search("--u") == search('" NEAR( title:') == []


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize(
    ("query", "match"),
    [
        ("timeout postgres pool", "words"),
        ("gres meou", "words"),
        ("pool, timeout?", "words"),
        ("connection-pool", "words"),
        ("the  connection pool", "exact"),
        ("postgers pool", "typo"),
        ("timout", "typo"),
        ("ostgres pxol", "typo"),
        ("retry_afetr", "typo"),
        ("backofff", "typo"),
        ("连接池 超时", "words"),
        ("连接池超时", "words"),
        ("postgres连接池", "words"),
        ("池", "exact"),
    ],
)
def test_a_conversation_is_found_by_what_one_remembers(home, search, query, match):
    said = ["We run Postgres here", "size the connection\n  pool", "a timeout again", "连接池经常超时"]
    target = home.add(prompts=[*said, "set retry_after and maxBackoffSeconds"])
    home.add(prompts=["postgres is fine", "连接正常"])
    hits = search.hits(query)
    assert {(hit.id, hit.match) for hit in hits} == {(target, match)} and all(hit.marks for hit in hits)
    assert search(query, exact=True) == [target] * (match == "exact")


def test_exact_matches_come_first_then_whole_words_titles_and_recent_ones(home, search):
    apart = home.add(days=0, prompts=["pool", "size"])
    part = home.add(days=0, prompts=["carpool sizes"])
    old, new = home.add(days=300, prompts=["pool size"]), home.add(days=2, prompts=["pool size"])
    titled = home.add(days=30, title="Pool size", prompts=["pool size"])
    assert search("pool size") == [titled, new, old, part, apart]


def test_an_old_conversation_with_the_word_in_its_title_beats_hundreds_of_newer_mentions(home, search):
    for _ in range(320):
        home.add(prompts=["a refactor in passing"], attach=False)
    titled = home.add(days=400, title="The big refactor")
    assert [(hit.id, hit.role) for hit in search.hits("refactor", limit=1)] == [(titled, "title")]
    assert len(search("refactor", limit=None)) == len(search("efacto passin", limit=None)) + 1 == 321


def test_one_conversation_with_many_matches_does_not_crowd_out_the_others(home, search):
    chatty, quiet = home.add(prompts=["needle"] * 20), home.add(days=9, prompts=["needle"])
    assert [hit.id for hit in search.hits("needle", limit=4)] == [chatty] * 3 + [quiet]


def test_a_number_is_never_taken_for_a_typo_and_guesses_stay_out_of_a_list_of_ids(home, search):
    flask, flash = home.add(prompts=["flask, ticket4711"]), home.add(prompts=["flash"])
    assert search("ticket4712") == []
    assert search("flask") == [flask, flash] and search("flask", ids_only=True) == [flask]


def test_titles_attachments_and_tool_calls_are_covered(home, search):
    renamed = home.add(title="first name")
    search("first")
    home.append(renamed, homes.titled("Spring plan"))
    prompt = homes.message("user", "see this", {"kind": "user"})
    prompt["content"].append({"type": "file", "attachment": {"attachmentId": "x", "name": "预算-q3.xlsx"}})
    attached = home.add(events=[("user/message", prompt)])
    edited = home.add(events=tool_call("write", {"path": "C:\\app\\新.py", "text": 'a\nprint("hi")'}, "ok"))
    assert search("spring") == [renamed] and search("first name") == []
    assert search("预算-q3.xlsx", exact=True) == [attached]
    assert search("app\\新.py", exact=True) == search('a print("hi")', exact=True) == [edited]


def test_boilerplate_copies_for_the_model_and_searches_are_not_found(home, steward, search):
    sources = [
        {"kind": "runtime-context", "form": "snapshot"},
        {"kind": "plugin", "plugin": "time-context"},
        {"kind": "session-reference", "form": "recall"},
    ]
    context = [("user/message", homes.message("user", "the needle", source)) for source in sources]
    call, _, result = tool_call("search_sessions", {"text": "needle"}, "a needle elsewhere")
    by_shell = tool_call("bash", {"command": "dsh-steward search needle"}, "a needle elsewhere")
    session = home.add(events=[*homes.turn(1, "hello"), *context, *by_shell, call])
    assert search("needle") == []  # the tool indexes its own call before its result is written
    home.append(session, [result])
    copies = [(kind, data) for kind, data in homes.turn(2, "a needle", "a needle") if "message" in kind]
    rows = homes.rows(copies, len(home.events(session)), homes.now())
    replace = {"surfaceOp": {"op": "replace", "startSeq": 3, "endSeq": 4}}
    with home.log(session).open("ab") as log:
        log.write(homes.frame(homes.lines([row | replace for row in rows])))
    assert search("needle") == [] and search("hello") == [session]
    assert not {row["seq"] for row in rows} & {each["seq"] for each in steward.json("show", session)}
    assert steward.rows()[session]["messages"] == 2 + 2  # the exchange, and the two calls


@pytest.mark.parametrize("version", [0, 4])
def test_what_a_fork_inherited_is_found_in_its_source_for_as_long_as_that_is_searched(home, search, version):
    shared = [*homes.turn(1, "inherited needle", version=version), *homes.titled("Needle work")]
    source = home.add(events=shared, version=version, days=2)
    seeded = {"isSeeded": True} if version else {"seedLength": len(shared)}
    own = [("session/end-seed", {"inherited": True} if version else {}), *homes.turn(2, "its own thread")]
    at = home.header(source)["createdAt"]
    fork = home.add("beta", events=[], version=version, parentSession=source, **seeded)
    with home.log(fork).open("ab") as log:
        log.write(homes.frame(homes.lines(homes.rows(shared, 0, at) + homes.rows(own, len(shared), at + 9))))
    assert search("needle") == search("needle inherited") == [source]
    assert search("needle thread") == search("needle", Filters(workspace="beta")) == [fork]
    home.append(source, homes.titled("Renamed"))
    assert search("needle work", exact=True) == [fork]
    home.log(source).unlink()
    assert search("needle") == [fork]


def test_the_index_follows_a_torn_tail_an_edit_and_a_bad_line(home, search):
    home.compressed = False
    session = home.add(prompts=["aaaa", "x" * 500])
    whole = homes.lines(homes.rows(homes.turn(3, "needle"), len(home.events(session)), homes.now()))
    before = home.log(session).read_bytes()
    for content in (before + whole[:-9], before + whole):
        home.log(session).write_bytes(content)
        assert len(search.hits("needle")) == 1
    home.log(session).write_bytes(
        b"\n".join([*content.split(b"\n", 1)[:1], b"junk", content.split(b"\n", 1)[1]])
    )
    assert search("needle") == search("aaaa") == [session]
    home.log(session).write_bytes(home.log(session).read_bytes().replace(b"aaaa", b"bbbb"))
    assert search("bbbb") == [session] and search("aaaa") == []


def test_a_log_that_could_not_be_read_is_tried_again(home, search):
    session = home.add(prompts=["needle"])
    search.steward.catalog.refresh()
    folder = home.folder(session)
    folder.rename(home.base / "away")
    search.steward.search.catch_up()
    (home.base / "away").rename(folder)
    assert search("needle") == [session]


def test_a_part_of_a_word_too_long_for_sqlite_is_found(home, search):
    session = home.add(prompts=["0f" * 30_000 + "needle00"])
    assert search("needle") == [session]
    search.steward.search.erase([])  # which lists the words anew, from the index
    assert search("needle") == [session]


# Case that changes length, scripts without spaces, symbols, odd white space and FTS5's syntax.
_PIECES = st.sampled_from(
    [*'abAB1_ \n\t.("*-İıſKΣςσßéÉ连接池，😀\u3000\xa0\x1c\0', "ab", "pool", "spool", "pools", " the ", "OR"]
)
_TEXTS = st.lists(_PIECES, min_size=1, max_size=14).map("".join)


def _plain(text):
    """Written apart from the product: one character at a time."""
    lower = "".join({"İ": "i", "ς": "σ"}.get(letter, letter.lower()) for letter in text)
    return re.sub(r"\s+", " ", lower)


@settings(max_examples=settings().max_examples // 3)
@given(st.lists(st.lists(_TEXTS, min_size=2, max_size=5), min_size=1, max_size=4), st.data())
def test_exact_equals_a_brute_force_scan_and_scattered_words_are_never_missed(conversations, data):
    with tempfile.TemporaryDirectory() as base, pytest.MonkeyPatch.context() as patch:
        for module, name, small in (
            (batches, "CHUNK_CHARACTERS", 25),
            (writing, "BULK_BYTES", 0),
            (writing, "BULK_SHARE_OF_INDEX", 0),
            (index, "LATEST_CHANGES", 0),
            (lookups, "PAGE_IDS", 2),
            (terms, "MAX_ALTERNATIVES", 2),
            (vocabulary, "MAX_LISTS", 2),
        ):
            if data.draw(st.booleans(), label=name):
                patch.setattr(module, name, small)
        home = homes.ScratchHome(base)
        search = Searcher(home)
        ids = [home.add(prompts=prompts[:-1]) for prompts in conversations]
        search("warm")
        for session, prompts in zip(ids, conversations, strict=True):
            home.append(session, homes.turn(len(prompts), prompts[-1]))
        said = {
            (session, event["seq"]): event["data"].get("message", event["data"])["content"][0]["text"]
            for session in ids
            for event in home.events(session)
            if event["type"] in ("user/message", "assistant/message")
        }
        wholes = {each: _plain(" ".join(said[key] for key in said if key[0] == each)) for each in ids}
        texts = [text for prompts in conversations for text in prompts]
        parts = st.builds(
            lambda text, at, size: text[at % len(text) :][:size],
            st.sampled_from(texts),
            st.integers(0, 40),
            st.integers(1, 16),
        )
        for query in data.draw(st.lists(parts | _TEXTS, min_size=25, max_size=25)):
            if query.strip() and "\0" not in query:
                expected = sorted(key for key, text in said.items() if _plain(query) in _plain(text))
                exact = [(hit.id, hit.seq) for hit in search.hits(query, exact=True, limit=None)]
                assert sorted(exact) == expected
                loose = [(hit.id, hit.seq) for hit in search.hits(query, limit=None)]
                assert loose[: len(exact)] == exact
                words = _plain(query).split()
                having = {key for key, text in wholes.items() if all(word in text for word in words)}
                assert having <= {session for session, _ in loose}


def _index_holds(home, word):
    """In any page, live or not: as a word of the index, or inside anything compressed."""
    # By another process, since closing the file here would drop this one's SQLite locks.
    files = (home.root / "steward/cache").glob("search.db*")
    stored = subprocess.check_output(["cat", os.devnull, *files])
    texts = [stored]
    for found in re.finditer(re.escape(zstandard.FRAME_HEADER), stored):
        try:
            texts.append(zstandard.ZstdDecompressor().decompressobj().decompress(stored[found.start() :]))
        except zstandard.ZstdError:
            continue
    return any(word.encode() in text for text in texts)


_READER = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1])
connection.execute("BEGIN")
print(connection.execute("SELECT count(*) FROM texts").fetchone(), flush=True)
sys.stdin.read()"""


@pytest.mark.parametrize("hindrance", [None, "a reader", "a full disk"])
def test_erasure_leaves_no_trace(home, search, monkeypatch, hindrance):
    monkeypatch.setattr(index, "READER_PATIENCE_SECONDS", 0.05)
    secret, kept = home.add(prompts=["qzsecretqz " * 9]), home.add(prompts=["needle"])
    elsewhere = Searcher(home)
    assert search("qzsecretqz") == [secret]
    home.append(secret, homes.turn(2, "wxanotherwx"))
    assert elsewhere("wxanotherwx") == [secret] and _index_holds(home, "zsecretqz")
    home.log(secret).unlink()
    assert search("qzsecretqz") == []  # dropped, as when it went to the trash
    path = home.root / "steward/cache/search.db"
    with subprocess.Popen(
        [sys.executable, "-c", _READER if hindrance == "a reader" else "print()", path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as reader:
        reader.stdout.readline()
        if hindrance == "a full disk":
            monkeypatch.setattr(vocabulary, "rebuild", _fail_for_want_of_space)
        search.steward.search.erase([secret])
        monkeypatch.undo()
        assert not _index_holds(home, "zsecretqz") and not _index_holds(home, "xanotherwx")
        assert path.exists() == (hindrance is None)
        assert elsewhere("needle") == search("needle") == [kept]


def _fail_for_want_of_space(database):
    database.run("PRAGMA max_page_count = 1")
    database.run("INSERT INTO texts VALUES (NULL, zeroblob(9000000))")


def test_a_spoilt_byte_in_a_stored_text_heals(home, search):
    session = home.add(prompts=["needle"])
    search("needle")
    with sqlite3.connect(home.root / "steward/cache/search.db") as connection:
        connection.execute("UPDATE texts SET packed = CAST(substr(packed, 1, 20) || zeroblob(60) AS BLOB)")
    assert search("needle") == [session]


def test_an_sqlite_that_lacks_what_search_needs_is_named(monkeypatch):
    monkeypatch.setattr(index, "_NEEDED_FUNCTIONS", "fts9_source_id()")
    with pytest.raises(StewardError, match=f"SQLite {sqlite3.sqlite_version} was built without"):
        index.require_sqlite.__wrapped__()


def test_the_command_filters_follows_changes_and_reads_only_what_is_new(home, steward):
    old = home.add(days=30, prompts=["needle", os.urandom(50_000).hex()])
    new = home.add("beta", events=homes.turn(1, "hay", "a needle"))

    def found(*words):
        return steward("search", "needle", "--ids", *words).stdout.split()

    assert found() == [new, old]
    assert found("--role", "user") == found("--workspace", "alpha") == found("--until", "7d") == [old]
    assert found("--since", "7d") == found("--limit", 1) == [new]
    home.append(old, homes.turn(3, "another needle"))
    assert bytes_read(steward, "search", "needle") < 10_000
    home.log(new).unlink()
    hits = steward.json("search", "needle", "--idle", "0s")
    assert [hit["id"] for hit in hits] == [old, old]
    assert hits[0].keys() >= {"id", "seq", "role", "time", "snippet", "title"}


def test_the_command_leaves_the_scan_to_run_only_while_that_keeps_up(home, steward):
    no_scan = with_hook("from dsh_steward.worker.catalog import scan; scan.differences = None")
    run = steward.serve("run", "--no-bridge")
    first = home.add(prompts=["needle"])
    until(
        lambda: (
            subprocess.run(
                [*no_scan, "search", "needle"], env=steward.environment, capture_output=True
            ).stdout
        )
    )
    stop(run)
    second = home.add(prompts=["needle"])
    assert set(steward("search", "needle", "--ids").stdout.split()) == {first, second}


def test_a_terminal_gets_highlights_and_none_of_the_texts_control_sequences(home, steward):
    home.add(title="A \x1b[2J title", prompts=["before \x1b[2J the Needle\nafter"])
    screen, terminal = pty.openpty()
    environment = steward.environment | {"TERM": "xterm", "NO_COLOR": ""}
    subprocess.run([COMMAND, "search", "after", "needle"], env=environment, stdout=terminal, check=True)
    shown = os.read(screen, 4096).decode()
    os.close(terminal)
    os.close(screen)
    assert "\x1b[1;31mNeedle\x1b[0m \x1b[1;31mafter\x1b[0m" in shown and "\x1b[2J" not in shown
