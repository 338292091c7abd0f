import shutil
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.waiting import PATIENCE
from tests.web import world
from tests.web.serving import Line, chromium
from tonewheel.device.delivery.manifest import Asked
from tonewheel.device.home import Home
from tonewheel.sync.refresh.run import sync_card
from tonewheel.sync.web.app import create_app, web_pages
from tonewheel.sync.web.guard import Guard

# So that a short track doesn't end in the middle of a test.
SLOW_AUDIO = "addEventListener('loadstart', (event) => (event.target.playbackRate = 0.0625), true)"

expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """As `stretch_timeouts`, for how long the pages wait for a player."""
    for name in ("_CATCH_UP_SECONDS", "_ANSWER_SECONDS"):
        monkeypatch.setattr(f"tonewheel.sync.web.playing.{name}", PATIENCE)


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("web")
    home = Home.at(folder / "home")
    world.build(home, folder / "music")
    return home


@pytest.fixture
def full(built, home):
    """A copy of the built home, which a test may change."""
    shutil.copytree(built.path, home.path)
    return home


@pytest.fixture
def card(full, tmp_path):
    sync_card(full, tmp_path / "card", Asked(tracks=8, name="Kitchen"))
    return Home.at(tmp_path / "card")


@pytest.fixture
def client(full):
    return create_app(full, Guard()).test_client()


@pytest.fixture(scope="package")
def browser():
    # The same engine, without the browser's own windows, which take a third of a test's time.
    shell = "chromium-headless-shell"
    with chromium(shell if shutil.which(shell) else "chromium") as launched:
        yield launched


@pytest.fixture
def line(home):
    with web_pages(home) as url, closing(Line(url)) as relay:
        yield relay


@pytest.fixture
def tab(browser, line):
    """A tab on the served home. A script error or a broken content policy fails the test."""
    with browser.new_context(base_url=line.url, reduced_motion="reduce") as window:
        window.set_default_timeout(1000 * PATIENCE)
        page, faults = window.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Content Security" in said.text and faults.append(said))
        window.add_init_script(SLOW_AUDIO)
        yield page
        assert not faults
