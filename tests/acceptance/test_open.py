"""From a search to that message on the real dsh's page."""

from playwright.sync_api import expect

from tests.support import homes
from tests.support.pages import open_dsh


def test_a_hit_in_an_archived_conversation_is_restored_and_opened_at_its_message(home, steward, dsh, page):
    prompts = [f"question number {number}" for number in range(60)]
    prompts[2] = "where does the heron nest"
    long, other = home.add(title="Birds", prompts=prompts), home.add(title="Other", days=0)
    child = home.add_child(other, events=homes.turn(1, "a child's task"))
    home.mark(archived=[long])
    assert "no dsh with the bridge" in steward("open", long, "--yes", status=1).stderr

    steward("bridge", "install")
    dsh.start()
    dsh.prompt(live := dsh.create(home.project("alpha")), "hello")
    assert steward.json("search", "runtime context snapshot") == []  # dsh has just written one
    assert [hit["id"] for hit in steward.json("search", "hello", "--state", "open")] == [live]

    (hit,) = steward.json("search", "nest hreon")
    assert "Birds is archived" in steward("open", hit["id"], stdin="n\n", status=1).stderr
    assert "ends before" in steward("open", long, "--seq", 9999, status=1).stderr
    assert home.archived() == {long}

    open_dsh(page, dsh)
    opened = steward.json("open", hit["id"], "--seq", hit["seq"], stdin="y\n")
    assert (opened["id"], opened["seq"], home.archived()) == (long, hit["seq"], set())
    expect(page.get_by_text(prompts[2], exact=True)).to_be_in_viewport()

    assert steward.json("open", child)["id"] == other
    expect(page.get_by_text(prompts[2], exact=True)).to_have_count(0)
