"""dsh's own page, and the panel, in the browser."""

from playwright.sync_api import expect

from tests.support.processes import until

CLICK_EACH = "items => items.forEach(item => item.click())"


def open_dsh(page, dsh):
    notice = page.get_by_role("dialog").get_by_role("button", name="Continue")
    # The notice can also go away by itself, so dismissing it must not wait for it.
    page.add_locator_handler(notice, lambda: notice.evaluate_all(CLICK_EACH), no_wait_after=True)
    page.goto(dsh.login_url)
    expect(page.get_by_role("treeitem", selected=True)).to_be_visible()  # it opens a session by itself


def sidebar(page):
    """The first line of each row under each workspace, with every workspace unfolded."""
    page.locator("[role=treeitem][aria-expanded=false]").evaluate_all(CLICK_EACH)
    items = page.get_by_role("treeitem").evaluate_all(
        "items => items.map(item => [item.hasAttribute('aria-expanded'), item.innerText.split('\\n')[0]])"
    )
    groups, members = {}, []
    for is_workspace, text in items:
        if is_workspace:
            members = groups[text] = []
        else:
            members.append(text)
    return groups


def keep_streaming(dsh, path):
    """Starts a conversation whose agent works until the model is released."""
    session = dsh.create(path)
    dsh.send(session, "STREAM in the background")
    until(lambda: any(event["type"] == "tool/result" for event in dsh.home.events(session)))
    return session


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()


def row(page, text):
    return page.get_by_role("row").filter(has=page.get_by_text(text, exact=True))


def notice(page):
    """The latest of the panel's."""
    return page.locator("aside[role=status]").last


def confirm(page, name):
    button(page.get_by_role("dialog"), name).click()


def session_menu(page, title, item):
    page.get_by_role("treeitem", name=title).hover()
    button(page, f"Session actions for {title}").click()
    page.get_by_role("menuitem", name=item).click()


def type_prompt(page, text):
    page.get_by_role("textbox").last.click()
    page.get_by_role("textbox").last.fill(text)
    page.keyboard.press("Enter")
