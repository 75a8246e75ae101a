"""The panel in real Chromium, with the real dsh showing the results."""

import pytest
from playwright.sync_api import expect

from tests.support.processes import until


@pytest.fixture
def open_panel(steward, page):
    problems = []

    def start():
        steward.serve("run")
        url = steward.json("panel")["url"]
        page.on("pageerror", problems.append)
        page.on(
            "request",
            lambda request: request.url.startswith(url.partition("?")[0]) or problems.append(request),
        )
        page.goto(url)

    yield start
    assert problems == []


def row(page, title):
    return page.get_by_role("row").filter(has=page.get_by_role("button", name=title, exact=True))


def test_a_batch_move_gives_a_result_for_each_row(home, bridged, page, open_panel):
    dsh, alpha, beta = bridged, home.project("alpha"), home.project("beta")
    one, two, hidden = (dsh.create(alpha, title) for title in ("one", "two", "hidden"))
    dsh.call("workspace/archiveSession", request={"sessionId": hidden})
    target = dsh.workspace(beta)
    open_panel()
    expect(row(page, "hidden").get_by_role("button", name="Move")).to_have_attribute(
        "title", "it is archived; restore it first"
    )
    expect(row(page, "hidden").get_by_role("button", name="Move")).to_be_disabled()

    page.get_by_label("Select this page").check()
    page.get_by_role("toolbar").get_by_role("button", name="Move").click()
    page.get_by_label("Target workspace").select_option(target)
    page.get_by_role("dialog").get_by_role("button", name="Move").click()
    expect(page.get_by_role("status")).to_contain_text("2 done, 1 not done")
    expect(page.get_by_role("status")).to_contain_text("hidden it is archived")
    expect(row(page, "one")).to_contain_text("beta")
    assert [dsh.rows()[each]["cwd"] for each in (one, two, hidden)] == [beta, beta, alpha]


def test_a_delete_asks_again_and_can_be_undone(home, bridged, page, open_panel):
    dsh = bridged
    session = dsh.create(home.project("alpha"), "doomed")
    open_panel()
    row(page, "doomed").get_by_role("button", name="Archive").click()
    for answer in ("Cancel", "Delete"):
        assert session in dsh.rows()
        row(page, "doomed").get_by_role("button", name="Delete").click()
        page.get_by_role("dialog").get_by_role("button", name=answer).click()
    expect(row(page, "doomed")).to_have_count(0)
    assert session not in dsh.rows()

    page.get_by_role("button", name="Undo").click()
    expect(row(page, "doomed")).to_contain_text("archived")
    until(lambda: dsh.title(session) == "doomed")


def test_picked_messages_are_relocated_into_a_conversation_chosen_by_name(home, bridged, page, open_panel):
    dsh, beta = bridged, home.project("beta")
    target = dsh.create(beta, "the target")
    dsh.create(beta)  # blank, so not offered
    source = dsh.create(home.project("alpha"), "the heron nests here")
    open_panel()
    page.get_by_role("tab", name="Tidy").click()
    page.get_by_role("combobox", name="Conversation", exact=True).select_option(source)
    page.get_by_role("button", name="the heron nests here").click()
    expect(page.locator("pre")).to_have_text("the heron nests here")
    expect(page.get_by_role("button", name="Relocate")).to_be_disabled()
    row(page, "the heron nests here").get_by_role("checkbox").check()
    expect(page.get_by_role("toolbar")).not_to_contain_text("about 0 of")

    page.get_by_label("Target workspace").select_option(dsh.workspace(beta))
    expect(page.get_by_label("Target conversation").get_by_role("option")).to_have_text(
        ["New conversation", "the target"]
    )
    page.get_by_label("Target conversation").select_option(label="the target")
    page.get_by_role("button", name="Relocate").click()
    expect(page.get_by_role("status")).to_contain_text("1 done")
    assert "user: the heron nests here" in dsh.prompt(target, "where?")


def test_it_shows_markup_as_text_updates_live_and_works_by_keyboard_and_in_chinese(home, page, open_panel):
    markup = '<img src=x onerror="document.title=1"><b>bold</b>'
    session = home.add(title=markup, prompts=[markup])
    open_panel()
    expect(row(page, markup)).to_be_visible()
    home.add(title="arrived later")
    expect(row(page, "arrived later")).to_be_visible()

    row(page, markup).get_by_role("checkbox").focus()
    for key in ("Space", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text(session)).to_be_visible()
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("status")).to_contain_text(markup)
    assert home.archived() == {session}

    page.get_by_role("tab", name="Workspace").press("ArrowRight")
    page.get_by_role("combobox", name="Conversation", exact=True).select_option(session)
    expect(page.get_by_role("button", name=markup)).to_be_visible()
    page.get_by_role("tab", name="Tidy").press("ArrowRight")
    expect(page.get_by_role("region", name="Audit")).to_contain_text("session.archived")
    expect(page.get_by_role("region", name="Disk use")).to_contain_text("alpha")
    assert page.locator("img, b").count() == 0 and page.title() == "dsh-steward"
    page.get_by_role("button", name="中文").click()
    expect(page.get_by_role("region", name="任务")).to_contain_text("已完成")
