"""What an open panel costs the worker while a conversation streams, and how soon a tick shows."""

import statistics
import tempfile
import time
from pathlib import Path

import psutil
from playwright.sync_api import expect, sync_playwright

from tests.benchmark import corpus
from tests.benchmark.measure import duration
from tests.support.dsh import Dsh
from tests.support.model import Model
from tests.support.pages import button, keep_streaming, tab
from tests.support.processes import program, until

WORKSPACES = 20
TICKS = 40
QUIET_SHARE = 0.15

# From the click to the frame after the one that shows its row as selected.
_TICK = """box => new Promise((resolve) => {
  const [started, row] = [performance.now(), box.closest('tr')]
  const finish = () => resolve(performance.now() - started)
  const look = () => (row.matches('.selected') ? setTimeout(finish) : requestAnimationFrame(look))
  box.click()
  requestAnimationFrame(look)
})"""


def run(table, steward, sessions=10_000, messages=2000, seconds=12):
    home, model = steward.home, Model()
    with tempfile.TemporaryDirectory() as folder:
        corpus.fill(home, corpus.Template(Path(folder).resolve(), model), sessions, WORKSPACES)
    home.add(title="The long one", days=0, prompts=[f"question {number}" for number in range(messages // 2)])
    steward("bridge", "install")
    dsh = Dsh(home, model).start()
    try:
        worker = psutil.Process(steward.serve("run").pid)
        keep_streaming(dsh, home.project("alpha"))
        until(lambda: _share(worker, 2) < QUIET_SHARE, 600)  # the first index is built
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=program("chromium")).new_page(locale="en-US")
            _measure(table, page, steward.json("panel")["url"], worker, seconds)
    finally:
        model.release.set()
        dsh.stop()


def _measure(table, page, url, worker, seconds):
    without = _share(worker, seconds)

    def cost(pane):
        share = _share(worker, seconds)
        text = f"**{share - without:.1%}** of a core more than {without:.1%}"
        table.put(f"The worker, with {pane} open", "no panel", text)

    page.goto(url)
    expect(button(page, "The long one")).to_be_visible(timeout=60_000)
    cost("Conversations")
    button(page, "The long one").click()
    button(page, "Open in Tidy").click()
    expect(page.get_by_role("checkbox").first).to_be_visible(timeout=60_000)
    ticks = [page.get_by_role("checkbox").nth(index).evaluate(_TICK) / 1000 for index in range(TICKS)]
    expect(page.locator(".picks li")).to_have_count(TICKS, timeout=60_000)
    slowest = statistics.quantiles(ticks, n=20)[-1]
    table.put(
        "A tick in Tidy, until painted", "", f"{duration(statistics.median(ticks))}, p95 {duration(slowest)}"
    )
    cost("Tidy")
    tab(page, "Auto-archive")
    expect(page.get_by_text("would be archived now")).to_be_visible(timeout=60_000)
    cost("Auto-archive")


def _share(process, seconds):
    before, started = sum(process.cpu_times()[:2]), time.monotonic()
    time.sleep(seconds)
    return (sum(process.cpu_times()[:2]) - before) / (time.monotonic() - started)
