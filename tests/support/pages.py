"""Opens dsh's own page in the browser."""


def open_dsh(page, dsh):
    page.goto(dsh.login_url)
    page.get_by_role("button", name="New Session").first.wait_for()
