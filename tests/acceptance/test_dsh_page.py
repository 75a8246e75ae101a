"""The panel and its controls in the real dsh's page, while another conversation streams."""

import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect

from tests.support.pages import (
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
    page.on("pageerror", problems.append)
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
    session_menu(page, dsh.title(carried), "Move to…")
    page.get_by_label("Target workspace").select_option(dsh.workspace(beta))
    confirm(page, "Move")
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
