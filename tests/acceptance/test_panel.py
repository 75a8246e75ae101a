"""The panel on its own page, in real Chromium, with dsh stopped."""

import os
import zipfile

import pytest
from playwright.sync_api import expect

from tests.support import homes
from tests.support.pages import button, confirm, notice, row, tab
from tests.support.processes import stop


@pytest.fixture
def open_panel(steward, page):
    problems = []
    page.on("pageerror", lambda event: problems.append(event))
    page.on("request", lambda request: "//127.0.0.1:" in request.url or problems.append(request))

    def start(*flags, **options):
        run = steward.serve("run", *flags, **options)
        page.goto(steward.json("panel")["url"])
        return run

    yield start
    assert problems == []


def test_changes_name_what_they_touch_run_once_and_can_be_undone(home, steward, page, open_panel):
    long_title = "A title that goes on " * 3 + "to its end"
    ids = {title: home.add(title=title, days=days) for days, title in enumerate((long_title, "b", "c", "d"))}
    many = [home.add("many", days=40) for _ in range(101)]
    home.mark(archived=[ids["d"]])
    page.set_viewport_size({"width": 800, "height": 600})
    open_panel(env={"HOME": str(home.base)})
    expect(button(row(page, long_title), "Delete")).to_be_in_viewport(ratio=1)
    expect(button(row(page, "d"), "Move")).to_have_attribute("title", "it is archived; restore it first")

    pane = page.locator(".pane")
    pane.evaluate("pane => pane.scrollTo(0, 400)")
    home.append(ids["d"], homes.titled("e"))
    expect(row(page, "e")).to_have_count(1)
    expect(pane).to_have_js_property("scrollTop", 400)

    # The second click lands on the next row, once the first has gone.
    page.get_by_role("button", name="active").first.click()
    expect(row(page, "e")).to_have_count(0)
    button(row(page, "b"), "Archive").click()
    expect(row(page, "b")).to_have_count(0)
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    notice(page).press("Tab")
    page.keyboard.press("Enter")
    expect(notice(page)).to_contain_text("Undo: 1 done")
    assert [job["kind"] for job in steward.json("jobs")] == ["undo", "archive"]

    toolbar = page.get_by_role("toolbar")
    for title in ("b", "c"):
        row(page, title).get_by_role("checkbox").check()
    for folder, result in (("~/absent", "Move: 2 not done"), ("~/alpha", "Move: 2 unchanged")):
        expect(toolbar).to_contain_text("2 selected")
        button(toolbar, "Move").click()
        page.get_by_label("Target workspace").select_option(label="Another folder…")
        page.get_by_label("Folder", exact=True).fill(folder)
        confirm(page, "Move")
        expect(notice(page)).to_contain_text(result)

    row(page, "c").get_by_role("checkbox").check()
    page.get_by_label("Show").select_option(label="Idle for 30 days")
    expect(toolbar).to_contain_text("0 selected")
    page.get_by_label("Select this page").check()
    button(toolbar, "Select all 101").click()
    button(toolbar, "Archive").click()
    expect(page.get_by_role("dialog")).to_contain_text("Archive 101 conversations?")
    confirm(page, "Archive")
    expect(notice(page)).to_contain_text("Archive: 101 done")
    assert home.archived() == {*many, ids["d"]}


def test_a_basket_survives_a_deleted_source_a_moved_target_and_a_damaged_conversation(
    home, steward, page, open_panel
):
    source = home.add(title="source", prompts=[f"question {number}" for number in range(150)])
    doomed, broken = home.add(title="doomed"), home.add(title="broken")
    target = home.add("beta", "target", attach=False)
    home.log(broken).write_bytes(home.log(broken).read_bytes()[:-70] + b"junk" * 20)
    steward("basket", "take", doomed, 3, "--basket", "panel")
    open_panel()

    def choose(chooser, title):
        chooser.click()
        page.get_by_role("dialog").get_by_role("button", name=title).click()

    tab(page, "Tidy")
    source_chooser, picks = page.locator(".tidy > div > .chooser"), page.locator(".picks li")
    choose(source_chooser, "source")
    row(page, "question 149").get_by_role("checkbox").check()
    page.get_by_label("Message number").fill("20")
    button(page, "Go to").click()
    for number in (4, 2, 3):
        row(page, f"question {number}").get_by_role("checkbox").check()
    expect(picks).to_contain_text(["hello", "question 2", "question 3", "question 4", "question 149"])
    button(picks.nth(2), "Remove").click()
    button(picks.filter(has_text="question 149"), "Move up").click()
    expect(picks).to_contain_text(["hello", "question 2", "question 149", "question 4"])

    page.get_by_label("Carry to").select_option(label="An existing conversation")
    choose(button(page, "Choose…"), "target")
    expect(button(page, "target — Ungrouped")).to_be_visible()
    choose(source_chooser, "Untitled")
    expect(page.get_by_role("alert")).to_be_visible()
    expect(page.get_by_role("row")).to_have_count(0)
    steward("move", target, "--to", home.project("gamma"))
    steward("archive", doomed)
    steward("delete", doomed, "--yes")
    expect(picks.first).to_contain_text("doomedleft out")
    expect(button(page, "target — gamma")).to_be_visible()

    button(page, "Preview").click()
    expect(page.get_by_role("dialog")).to_contain_text(source)
    preview = page.get_by_role("dialog").locator("pre").text_content()
    confirm(page, "Close")
    button(page, "Relocate").dblclick()
    expect(notice(page)).to_contain_text("Relocate: 1 done")
    expect(picks).to_have_count(1)
    blocks = [each["text"] for each in steward.json("show", target) if each["role"] == "context"]
    assert blocks == [preview] and "user: question 2\n\nuser: question 149\n\nuser: question 4" in preview


def test_markup_stays_text_and_the_language_and_theme_outlast_a_restart(home, steward, page, open_panel):
    markup = '<img src=x onerror="document.title=1"><b>bold</b>'
    session = home.add(title=markup, prompts=[markup])
    run = open_panel()
    row(page, markup).get_by_role("checkbox").focus()
    for key in ("Space", "Tab", "Enter"):
        page.keyboard.press(key)
    home.append(session, homes.turn(2, "more"))
    home.add(title="arrived later", days=0)
    expect(row(page, "arrived later")).to_be_visible()
    expect(button(page, markup)).to_be_focused()
    button(page, "Open in Tidy").click()
    button(page.get_by_role("row"), markup).click()
    expect(page.locator("pre")).to_have_text(markup)
    tab(page, "Search")
    page.get_by_label("Words").fill("onerror")
    expect(page.locator("mark").first).to_have_text("onerror")
    assert page.locator("img, b").count() == 0 and page.title() == "dsh-steward"

    button(page, "Switch theme").click()
    button(page, "中文").click()
    stop(run)
    expect(page.get_by_role("alert")).to_contain_text("没有运行")
    steward.error("delete", session, "--yes")
    open_panel()
    page.get_by_role("tab", name="对话").press("ArrowLeft")
    expect(page.get_by_role("region", name="任务")).to_contain_text(f"删除{markup}")
    expect(page.get_by_role("region", name="审计记录")).to_contain_text("尚未归档，请先归档")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.goto(page.url.replace("token=", "token=stale"))
    expect(page.get_by_text("This address is out of date")).to_be_visible()


@pytest.mark.long
def test_the_trash_the_disk_the_export_and_the_rules_are_worked_from_their_panes(
    home, steward, page, open_panel
):
    home.add(title="kept")
    deleted = home.add("beta", "deleted")
    for _ in range(40):
        home.add("beta", days=9)
    home.mark(archived=[deleted])
    steward("delete", deleted, "--yes")
    leftover = home.root / "attachments/v1/tmp/upload"
    leftover.parent.mkdir(parents=True)
    leftover.write_text("cut short")
    os.utime(leftover, (0, 0))
    open_panel("--max-sessions", 70)

    tab(page, "Trash")
    button(page.get_by_role("row").filter(has_text="deleted "), "Restore").click()
    expect(notice(page)).to_contain_text("done deleted")
    expect(page.get_by_text("The trash is empty.")).to_be_visible()
    assert deleted in home.members(home.project("beta"))

    tab(page, "Disk")
    button(page, "Erase").click()
    confirm(page, "Erase")
    expect(notice(page)).to_contain_text("1 that no session names")
    expect(button(page, "Erase")).to_be_disabled()
    assert not leftover.exists()

    tab(page, "Transfer")
    with page.expect_download() as download:
        button(page, "Export everything").click()
    with zipfile.ZipFile(download.value.path()) as bundle:
        assert all(session in " ".join(bundle.namelist()) for session in steward.rows())
    button(notice(page), "Close").click()

    tab(page, "Auto-archive")
    fixed = page.get_by_label("Conversations to keep in each workspace (fixed by --max-sessions)")
    expect(fixed).to_be_disabled()
    expect(fixed).to_have_value("70")
    dialog, sweep = page.get_by_role("dialog"), page.get_by_role("region", name="Next sweep")
    rules = page.get_by_role("region", name="Rules for one workspace")
    button(rules, "Add a rule").click()
    choice = dialog.get_by_role("option", name="beta").get_attribute("value")
    dialog.get_by_role("combobox").select_option(choice)
    dialog.get_by_label("Conversations to keep").fill("38")
    confirm(page, "Save")
    expect(rules).to_contain_text(f"{home.project('beta')}Conversations to keep in each workspace: 38")
    expect(sweep).to_contain_text("2 conversations would be archived now.")
    button(rules, "Edit").click()
    dialog.get_by_label("Never archive here").check()
    confirm(page, "Save")
    expect(sweep).to_contain_text("Nothing would be archived now.")
    button(rules, "Remove").click()
    expect(rules.get_by_role("row")).to_have_count(0)
    assert "beta" not in (home.root / "steward/config.toml").read_text()
