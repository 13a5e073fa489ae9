"""Serving a store, and reading the dashboard in a browser. `conftest.py` has the fixtures."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

CHART = "[data-testid=stVegaLiteChart] svg.marks"
PHONE = {"width": 390, "height": 844}
_SETTLED = """() => document.querySelector('[data-test-script-state=notRunning] .review')
    && !document.querySelector('[data-stale=true], [data-testid=stSkeleton]')"""


@contextmanager
def serving(store, cwd=None):
    """Run `logscope dashboard` on a store, and give its address. `cwd` may hold a logscope.toml."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [sys.executable, "-m", "logscope", "dashboard", "--store", store, "--port", str(port)]
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, cwd=cwd) as server:
        try:
            url = server.stdout.readline().strip()
            while server.poll() is None and not _listens(port):
                time.sleep(0.1)
            yield url
        finally:
            server.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def settle(page):
    """Wait until the page is drawn whole. After a click, first wait for something that it changes."""
    page.wait_for_function(_SETTLED)


def visit(page, address):
    page.goto(address)
    settle(page)


def answer(page, text):
    """Wait for the page whose opening sentence holds this text."""
    page.locator(".review .answer", has_text=text).first.wait_for()
    settle(page)


def open_page(page, title):
    """Go to another page as a user does, without loading the dashboard anew."""
    page.locator(".st-key-page").get_by_text(title, exact=True).click()
    page.wait_for_url(lambda address: f"page={title.lower()}" in address)


def choose(page, label, option):
    """Pick an option of a select box."""
    box = page.get_by_role("combobox", name=label)
    box.click()
    box.fill(option)
    page.get_by_role("option", name=option, exact=True).click()


def query(page):
    """The parameters of the page's address."""
    return {name: values[0] for name, values in parse_qs(urlsplit(page.url).query).items()}
