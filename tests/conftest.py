import os

import pytest
from hypothesis import settings

from tests.support.dsh import Dsh
from tests.support.homes import ScratchHome
from tests.support.model import Model
from tests.support.processes import RedisServer, Steward, program

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=150)
settings.register_profile("long", database=None, deadline=None, max_examples=4000)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_real_home(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("DSH_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("DSH_HOME", str(tmp_path / "no-such-home"))


@pytest.fixture
def home(tmp_path):
    return ScratchHome(tmp_path)


@pytest.fixture
def steward(home):
    command = Steward(home)
    yield command
    command.close()


@pytest.fixture
def second(tmp_path):
    """The command for another home, which is its `home`."""
    command = Steward(ScratchHome(tmp_path / "second"))
    yield command
    command.close()


@pytest.fixture
def redis_server(tmp_path):
    server = RedisServer(tmp_path)
    yield server
    server.kill()


@pytest.fixture
def model():
    server = Model()
    yield server
    server.release.set()
    server.shutdown()
    server.server_close()


@pytest.fixture
def dsh(home, model):
    """Not yet started."""
    host = Dsh(home, model)
    yield host
    model.release.set()
    host.stop()


@pytest.fixture
def bridged(steward, dsh):
    """A running dsh that has loaded the bridge."""
    steward("bridge", "install")
    return dsh.start()


@pytest.fixture
def page():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    chromium = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        yield browser.new_page(viewport={"width": 1360, "height": 800}, locale="en-US")
        browser.close()
