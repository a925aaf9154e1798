"""A server for each file of tests, and a headless browser on it.

The browser is Chromium, which BAGHZERO_CHROMIUM names if it is not on PATH, or with BAGHZERO_BROWSER=firefox
an ordinary Firefox. Its requests and their answers are delayed at random, by up to BAGHZERO_DELAY_MS each.
"""

import os
import shutil

import pytest
from local_site import running_site

FIREFOX = os.environ.get("BAGHZERO_BROWSER") == "firefox"
DELAY_MS = float(os.environ.get("BAGHZERO_DELAY_MS", 40))
PHONE = {"width": 320, "height": 568}  # it is also the cheapest to paint
PATIENCE_MS = 90_000  # an agent's first move may have to compile it


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, running_site(tmp_path_factory.mktemp("site"), patch) as site:
        yield site


@pytest.fixture
def site(shared_site):
    shared_site.empty()
    return shared_site


def on_path(*names):
    return next(filter(None, map(shutil.which, names)), None)


def launch_chromium(driver):
    names = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")  # the lightest first
    path = on_path(os.environ.get("BAGHZERO_CHROMIUM", ""), *names)
    if not path:
        pytest.skip("no Chromium on PATH or in BAGHZERO_CHROMIUM")
    unwanted = ("gpu", "quic", "background-networking", "component-update", "sync")
    flags = ["--no-first-run", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    return driver.chromium.launch(
        executable_path=path, args=flags + [f"--disable-{each}" for each in unwanted]
    )


def launch_firefox(driver):
    from board_page import DOWNLOADS

    path = on_path("firefox-esr", "firefox")
    assert path, "BAGHZERO_BROWSER asks for Firefox, and there is none on PATH"
    preferences = {"network.dns.disabled": True, "ui.prefersReducedMotion": 1}
    return driver.firefox.launch(
        channel="moz-firefox",
        executable_path=path,
        firefox_user_prefs=preferences,
        downloads_path=DOWNLOADS.name,
    )


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as driver:
        browser = launch_firefox(driver) if FIREFOX else launch_chromium(driver)
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def shared_page(browser):
    """A new window costs more than most tests do."""
    page = browser.new_page(viewport=PHONE, reduced_motion="reduce", has_touch=True)
    page.set_default_timeout(PATIENCE_MS)
    return page


@pytest.fixture
def page(shared_page, site):
    """It remembers nothing of earlier tests. No script may fail or ask another host."""
    page, network = shared_page, site.network
    network.delay, network.real_pictures, network.paths = DELAY_MS / 1000, False, []
    if page.url == "about:blank":
        page.goto(f"{site.url}/static/page.css?token={site.token}")
    errors, requested = [], []
    listeners = {
        # Firefox reports the refusals that end in the page's banner too.
        "pageerror": lambda error: error.name != "Refusal" and errors.append(error),
        "console": lambda line: "Content Security Policy" in line.text and errors.append(line.text),
        "request": lambda request: requested.append(request.url),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    yield page
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    overflow = page.evaluate("document.documentElement.scrollWidth - innerWidth")
    page.goto(f"{site.url}/static/page.css?token={site.token}")
    page.evaluate("localStorage.clear()")
    if page.viewport_size != PHONE:
        page.set_viewport_size(PHONE)
    network.finish()
    assert errors == []
    assert overflow <= 0
    assert [url for url in requested if not url.removeprefix("blob:").startswith(f"{site.url}/")] == []
