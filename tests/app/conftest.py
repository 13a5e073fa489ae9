"""One headless Chromium and one dashboard of the samples, for all browser tests."""

import os
import shutil
from urllib.parse import urlsplit

import pytest

from tests.app.browsing import serving

CHROMIUM = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]


@pytest.fixture(scope="package")
def context():
    """Playwright keeps an event loop running, so it must not outlive this package's tests."""
    if not (CHROMIUM or os.environ.get("LOGSCOPE_REQUIRE_BROWSER")):
        pytest.skip("no chromium is on PATH; install it to run the browser tests")
    from playwright.sync_api import sync_playwright

    assert CHROMIUM, "LOGSCOPE_REQUIRE_BROWSER is set, and no chromium is on PATH"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield browser.new_context(viewport={"width": 1366, "height": 1100})


@pytest.fixture(scope="package")
def url(context, samples):
    """The dashboard of the samples. Do not upload to it: `serving` serves any other store."""
    with serving(samples.path) as address:
        yield address


@pytest.fixture
def page(context):
    """A new tab. It must ask nothing of any other host, show no dialog and raise no error."""
    page, faults = context.new_page(), []
    page.set_default_timeout(90_000)
    page.on(
        "request", lambda r: urlsplit(r.url).hostname in (None, "127.0.0.1") or faults.append(r.url)
    )
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", faults.append)
    yield page
    assert not page.locator("[data-testid=stException]").count()
    page.close()
    assert not faults
