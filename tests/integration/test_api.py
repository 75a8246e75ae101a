import http.client
import json
from urllib.parse import urlsplit

import pytest


@pytest.fixture
def ask(steward):
    steward.serve("run")
    address = steward.json("panel")

    def request(path, body=None, **headers):
        connection = http.client.HTTPConnection(urlsplit(address["url"]).netloc)
        given = {"Authorization": f"Bearer {address['token']}"} | headers
        sent = body if body is None or isinstance(body, bytes) else json.dumps(body)
        connection.request(
            "POST" if body else "GET", path, sent, {key: value for key, value in given.items() if value}
        )
        response = connection.getresponse()
        return response.status, json.loads(response.read())

    assert urlsplit(address["url"]).hostname == "127.0.0.1"
    return request


def test_no_token_a_foreign_origin_and_a_foreign_host_are_refused(home, ask):
    change = {"kind": "archive", "ids": [home.add()]}
    for path in ("/", "/api/sessions", "/api/openapi.json", "/assets/wrong/main.js"):
        assert ask(path, Authorization=None)[0] == 401
    assert ask("/api/jobs", change, Authorization="Bearer wrong")[0] == 401
    for headers in (
        {"Origin": "http://example.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Host": "example.invalid"},
    ):
        assert ask("/api/jobs", change, **headers)[0] == 403
    assert home.archived() == set()
    assert ask("/api/jobs", change)[0] == 200 and home.archived() == set(change["ids"])


def test_a_refusal_is_a_4xx_with_a_message(home, ask):
    session = home.add()
    for path, body, status, message in (
        ("/api/jobs", {"kind": "move", "ids": [session], "to": "relative/path"}, 409, "not an absolute path"),
        ("/api/jobs", {"kind": "delete", "ids": [session]}, 409, "explicit confirmation"),
        ("/api/jobs", {"kind": "delete_part", "ids": [session]}, 400, "bad request"),
        ("/api/jobs", b"[" * 100_000, 400, "bad request"),
        ("/api/messages?session=absent", None, 409, "no session"),
        ("/api/sessions?limit=0", None, 422, "limit"),
        ("/api/jobs/absent", None, 409, "no job"),
    ):
        found = ask(path, body)
        assert found[0] == status and message in found[1]["error"]
    assert ask("/api/jobs", b"{}", **{"Content-Length": str(1 << 30)})[0] == 413


def test_pages_counts_sorting_and_the_description(home, request):
    ids = [home.add(title=title, days=days) for title, days in (("b", 1), ("C", 2), ("a", 3))]
    home.mark(archived=ids[:1])
    ask = request.getfixturevalue("ask")
    page = ask("/api/sessions?sort=title&ascending=true&offset=1&limit=1")[1]
    assert (page["total"], page["counts"]["archived"], page["counts"]["active"]) == (3, 1, 2)
    assert [(row["title"], row["blocked"]["delete"]) for row in page["rows"]] == [("b", None)]
    assert [hit["id"] for hit in ask("/api/search?text=hello")[1]] == ids
    preview = ask("/api/jobs?dry_run=true", {"kind": "sweep", "max_sessions": 1})[1]
    assert [result["id"] for result in preview["results"]] == ids[2:] and home.archived() == set(ids[:1])
    description = ask("/api/openapi.json")[1]
    assert "/api/jobs" in description["paths"] and "Relocate" in description["components"]["schemas"]


def test_a_repeated_job_runs_once_and_filters_can_stand_in_for_ids(home, request):
    old, recent = home.add(title="old", days=90, version=3), home.add()
    ask = request.getfixturevalue("ask")
    assert ask("/api/selection?action=archive&idle=60d")[1] == {
        "ids": [old],
        "titles": ["old"],
        "left_out": {},
    }
    assert ask("/api/jobs", {"kind": "archive", "filters": {"idle": "100d"}}) == (
        200,
        {"job": None, "results": []},
    )
    assert ask("/api/jobs", {"kind": "archive", "filters": {}})[0] == 400
    assert ask("/api/jobs", {"kind": "archive", "filters": {"idle": "60d"}})[0] == 200
    assert home.archived() == {old}

    made = [ask("/api/jobs?job=twice", {"kind": "new", "directory": home.project("beta")}) for _ in range(2)]
    assert made[0] == made[1] and len(home.members(home.project("beta"))) == 1
    first, second = ask("/api/jobs")[1]
    assert (first["id"], first["undoable"]) == ("twice", False)
    assert (second["subjects"], second["undoable"]) == ([{"id": old, "title": "old"}], True)

    assert "Tidy tab" in ask(f"/api/session?id={old}")[1]["blocked"]["collect"]
    assert ask(f"/api/session?id={recent}")[1]["blocked"]["collect"] is None

    def near(where):
        found = ask(f"/api/transcript?session={recent}&limit=1&{where}")[1]
        return found["has_earlier"], [message["seq"] for message in found["messages"]], found["has_later"]

    assert near("") == near("first=4") == near("around=4") == (True, [4], False)
    assert near("first=0") == near("last=3") == (False, [3], True)
    assert near("around=99") == (True, [], False)
