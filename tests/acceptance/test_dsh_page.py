"""The panel and its controls in the real dsh's page, while another conversation streams."""

import json
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect

from tests.support import damage, homes
from tests.support.clones import git
from tests.support.pages import (
    CLICK_EACH,
    button,
    confirm,
    keep_streaming,
    notice,
    open_dsh,
    row,
    session_menu,
    tab,
    type_prompt,
)
from tests.support.processes import stop, until

NOT_RUNNING = "dsh-steward is not running"


@pytest.fixture(autouse=True)
def _no_page_errors(page):
    problems = []
    page.on("pageerror", lambda event: problems.append(event))
    page.on("console", lambda message: "dsh-steward:" in message.text and problems.append(message.text))
    yield
    assert problems == []


def test_a_conversation_is_collected_from_carried_into_and_moved_without_leaving_it(
    home, steward, bridged, page
):
    dsh, alpha, beta = bridged, home.project("alpha"), home.project("beta")
    here = dsh.create(alpha, "the heron nests here")
    dsh.workspace(beta)
    streaming = keep_streaming(dsh, alpha)
    run = steward.serve("run", "--model-tools")
    open_dsh(page, dsh)
    type_prompt(page, "/steward list")  # on the New Session screen
    expect(page.get_by_text(f"{here}  the heron nests here")).to_be_visible()

    page.get_by_role("treeitem", name="the heron nests here").click()
    button(page, "Collect for Tidy").click()
    until(lambda: "holds 1" in dsh.command(here, "/steward")["text"])
    tab(page, "Tidy")
    row(page, "the heron nests here").get_by_role("checkbox").check()
    expect(page.locator(".picks li")).to_contain_text(["the heron nests here", "Noted."])

    # A conversation that is at work cannot take the block, so the job waits.
    page.get_by_label("Carry to").select_option(label="An existing conversation")
    button(page, "Choose…").click()
    page.get_by_role("dialog").get_by_role("button", name="STREAM").click()
    button(page, "Relocate").click()
    expect(notice(page)).to_contain_text("Relocate: waiting")
    expect(button(page, "Relocate")).to_be_disabled()
    assert "already on its way" in dsh.command(here, f"/steward add {streaming}")["text"]
    button(notice(page), "Cancel").click()
    expect(notice(page)).to_contain_text("Relocate: cancelled")

    page.get_by_label("Carry to").select_option(label="A new conversation")
    page.get_by_label("Target workspace").select_option(dsh.workspace(alpha))
    button(page, "Relocate").dblclick()
    button(notice(page), "Open in dsh").click()
    expect(page.get_by_role("group").filter(has_text="Carried here")).to_contain_text("assistant: Noted.")
    assert [job["state"] for job in steward.json("jobs")] == ["done", "cancelled"]

    composer = page.get_by_role("textbox").last
    composer.fill("CALL get_current_session {}")
    page.locator("input[type=file]").set_input_files(
        {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"hi"}
    )
    carried = next(
        id for id, each in steward.rows().items() if (each["title"] or "").startswith("Context from")
    )
    dsh.call("terminal/create", agentId=carried, request={"id": "one", "cols": 80, "rows": 24})
    session_menu(page, dsh.title(carried), "Move to…")
    page.get_by_label("Target workspace").select_option(dsh.workspace(beta))
    confirm(page, "Move")
    expect(notice(page)).to_contain_text("Move: waiting")
    button(notice(page), "Close the terminal and go on").click()
    expect(notice(page)).to_contain_text("Move: 1 done")
    button(notice(page), "Close").click()
    button(page, "Send message").click()
    until(lambda: beta in dsh.model.last_tool_result())
    assert "notes.txt" in dsh.model.seen() and "user: the heron nests here" in dsh.model.seen()
    expect(
        page.get_by_role("group", include_hidden=True).filter(has_text="Look at this conversation")
    ).to_contain_text("Context from")

    stop(run)
    button(page, "Collect for Tidy").click()
    expect(notice(page)).to_contain_text(NOT_RUNNING)
    button(notice(page), "Close").click()
    session_menu(page, dsh.title(carried), "Delete…")
    expect(notice(page)).to_contain_text(NOT_RUNNING)
    page.reload()
    for place in (page.get_by_role("tab", name="Tidy"), button(page, "Steward")):
        place.click()
        expect(page.get_by_role("alert")).to_contain_text(NOT_RUNNING)

    modules = [
        f"panel/{path.relative_to(panel)}"
        for panel in home.root.glob("steward/bridge/*/panel")
        for path in panel.rglob("*.*")
    ]
    stranger = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for route in ("switch", "panel", "get?address=/api/sessions", "post?address=/api/jobs", *modules):
        with pytest.raises(urllib.error.HTTPError, match="401"):
            stranger.open(f"{dsh.url}/api/dsh-steward/{route}", b"{}" if "post?" in str(route) else None)
    assert modules


def test_the_panel_looks_after_the_home_from_dsh_s_sidebar(home, steward, dsh, page):
    alpha, broken = home.project("alpha"), home.add("beta", "broken")
    home.add("beta", "long", prompts=[f"question {number} zebra{number}" for number in range(60)])
    old = [home.add(title=f"old {number}", days=5 + number) for number in range(3)]
    damage.add_bytes(homes.frame(b'{"type":"odd/event","seq":8,"time":1,"data":{}}\n'))(home, broken)
    home.configure("# Mine\nmax_sessions = 50  # plenty\n")
    git(alpha, "init")
    steward("bridge", "install")
    dsh.start()
    doomed = dsh.create(alpha, "doomed")
    keep_streaming(dsh, home.project("gamma"))
    steward.serve("run", "--model-tools")
    open_dsh(page, dsh)
    button(page, "Steward").click()

    # A press that lasts through an update is still a click, and selected text stays selected.
    working = page.get_by_role("row").filter(has_text="STREAM").locator(".number").first
    row(page, "old 0").get_by_role("checkbox").hover()
    page.mouse.down()
    expect(working).not_to_have_text(working.text_content())
    page.mouse.up()
    expect(page.get_by_role("toolbar")).to_contain_text("1 selected")
    row(page, "old 1").get_by_text("alpha").select_text()
    expect(working).not_to_have_text(working.text_content())
    assert page.evaluate("getSelection().toString()") == "alpha"

    tab(page, "Doctor")
    button(page, "Check now").click()
    button(page.get_by_role("row").filter(has_text="odd/event"), "Repair").click()
    confirm(page, "Repair")
    expect(notice(page)).to_contain_text("broken")
    assert "hello" in dsh.prompt(broken, "still there?")

    tab(page, "Search")
    page.get_by_label("Words").fill("zebra7 question")
    button(page.get_by_role("row").filter(has_text="question 7 zebra7"), "Open in dsh").click()
    expect(page.get_by_text("question 7 zebra7", exact=True)).to_be_in_viewport()
    tab(page, "Tidy")
    (hit,) = steward.json("search", "--exact", "zebra31")
    steward("open", hit["id"], "--seq", hit["seq"])
    expect(page.locator("[data-chat-node-key]", has_text="question 31 zebra31")).to_be_in_viewport()

    page.locator("[role=treeitem][aria-expanded=false]", has_text="alpha").evaluate_all(CLICK_EACH)
    with page.expect_download() as download:
        session_menu(page, "doomed", "Export with Steward")
    bundle = download.value.path()
    for then in ("Undo", "Close"):
        session_menu(page, "doomed", "Delete…")
        expect(page.get_by_role("dialog")).to_contain_text("doomed")
        confirm(page, "Delete")
        expect(notice(page)).to_contain_text("Delete: 1 done")
        button(notice(page), then).click()
    button(page, "Steward").click()
    tab(page, "Trash")
    button(page.get_by_role("row").filter(has_text="doomed"), "Erase").click()
    confirm(page, "Erase")
    expect(notice(page)).to_contain_text("done doomed")
    tab(page, "Transfer")
    page.get_by_label("Choose a file…").set_input_files(bundle)
    confirm(page, "Import")
    expect(notice(page)).to_contain_text("Import: 1 done")
    until(lambda: not list((home.root / "steward/run/bundles").iterdir()))

    button(notice(page), "Close").click()
    button(page, "Add a project").click()
    page.get_by_role("dialog").get_by_role("combobox").select_option(dsh.workspace(alpha))
    page.get_by_label("Only the conversations that I put in").check()
    confirm(page, "Add")
    expect(notice(page)).to_contain_text("Add a project: 1 done")
    dsh.approval.write_text("allowed-once")
    dsh.prompt(
        doomed, f"CALL external_session_move {json.dumps({'session_id': doomed, 'in_repository': True})}"
    )
    dsh.prompt(doomed, "CALL external_session_status {}")
    assert json.loads(dsh.model.last_tool_result())["projects"][0]["sessions"] == [doomed]
    page.get_by_role("treeitem", name="doomed").click()
    expect(page.get_by_text("carried", exact=True)).to_be_visible()
    type_prompt(page, "/external-session move out")
    expect(page.get_by_text("carried", exact=True)).to_have_count(0)

    button(page, "Steward").click()
    tab(page, "Auto-archive")
    page.get_by_label("Archive the oldest whenever").check()
    page.get_by_label("Conversations to keep in each workspace").fill("3")
    button(page, "Save").click()
    expect(page.get_by_role("region", name="Next sweep")).to_contain_text("old 2")
    assert "# Mine\nmax_sessions = 3  # plenty\n" in (home.root / "steward/config.toml").read_text()
    dsh.create(alpha, "one more")
    until(lambda: old[2] in home.archived())

    tab(page, "Disk")
    page.get_by_text("More", exact=True).click()
    page.get_by_role("menuitem", name="Settings").click()
    for choice in (button(page, "Dark"), button(page, "English"), page.get_by_role("menuitem", name="中文")):
        choice.click()
    chart = page.locator("section[aria-label=按工作区]")
    expect(chart).to_contain_text("alpha")
    expect(chart).to_have_css("color-scheme", "dark")

    page.keyboard.press("Escape")
    dsh.approval.unlink()
    page.get_by_role("treeitem", name="one more").click()
    type_prompt(page, f"CALL rename_session {json.dumps({'session_id': doomed, 'title': 'spared'})}")
    expect(page.get_by_text(f"把对话 'doomed'（{doomed}）重命名为 'spared'")).to_be_visible()
