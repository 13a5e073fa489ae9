"""What is around the pages, in a browser: downloads, the address, the menu and the console."""

from contextlib import contextmanager
from pathlib import Path

import pytest

import logscope
from logscope_app.navigation import PAGES
from tests.app.browsing import answer, choose, open_page, query, serving, settle, visit
from tools.samples.hanging import fail_health
from tools.samples.sglang import ServerLog


@pytest.fixture
def slow_link(page):
    """Inside `with slow_link():` the browser hears nothing from the server."""
    queues = []

    def connect(browser):
        def forward(message):
            if queues:
                queues[0].append((browser, message))
            else:
                browser.send(message)

        browser.connect_to_server().on_message(forward)

    @contextmanager
    def delayed():
        queues.append([])
        yield
        while queues[0]:
            browser, message = queues[0].pop(0)
            browser.send(message)
        queues.clear()

    page.route_web_socket("**/_stcore/stream", connect)
    return delayed


def saved(download):
    return download.value.suggested_filename, Path(download.value.path()).read_text()


def test_a_report_is_redacted_however_soon_it_is_asked_for(page, url, slow_link):
    visit(page, f"{url}/?page=sql&run=c-device-sync")
    page.get_by_role("button", name="Report").click()
    for name, redacted in (("review-redacted.md", True), ("review.md", False)):
        with page.expect_download() as download, slow_link():
            page.get_by_text("Redact hosts").click()
            page.get_by_role("button", name="Download Markdown").click()
        assert saved(download)[0] == name
        assert ("responses are redacted" in saved(download)[1]) == redacted
        settle(page)


def test_a_csv_holds_the_query_in_the_box_and_says_what_it_leaves_out(page, url, slow_link):
    downloads = []
    page.on("download", lambda download: downloads.append(download.suggested_filename))
    visit(page, f"{url}/?page=sql&sql=SELECT 1 AS old")
    with page.expect_download() as download, slow_link():
        page.get_by_role("textbox", name="Query").fill("SELECT range AS new FROM range(10500)")
        page.get_by_role("button", name="Download CSV").click()
    assert saved(download)[1].split() == ["new", *map(str, range(10_000))]
    page.get_by_text("leaves out 500 of 10,500").wait_for()
    assert "10500" in query(page)["sql"]
    settle(page)
    page.get_by_role("textbox", name="Query").fill("SELECT nonsense")
    page.get_by_role("button", name="Download CSV").click()
    answer(page, "query.csv was not written")
    assert downloads == ["query-first-10000-rows.csv"]


def test_a_query_outlasts_a_change_of_run_and_page(page, url, slow_link):
    pivot = "PIVOT (SELECT run, kind FROM events) ON kind USING count(*)"
    visit(page, f"{url}/?page=sql")
    page.get_by_role("textbox", name="Query").fill(pivot)
    with slow_link():
        choose(page, "Run", "c-device-sync")
        page.get_by_role("button", name="Capture").click()
    answer(page, "c-device-sync shows no decode steps")
    open_page(page, "SQL")
    page.get_by_role("columnheader", name="watchdog", exact=True).wait_for()
    assert query(page).items() >= {"page": "sql", "run": "c-device-sync", "sql": pivot}.items()


def test_a_run_can_be_judged_with_no_baseline_or_up_to_a_size(page, url):
    visit(page, f"{url}/?run=a-fix&page=capture")
    page.get_by_role("spinbutton", name="Judge up to").fill("8")
    page.keyboard.press("Enter")
    answer(page, "up to batch size 8")
    open_page(page, "Compare")
    answer(page, "Against a-baseline")
    choose(page, "Baseline", "none")
    answer(page, "a-fix has no baseline")
    assert query(page) == {"run": "a-fix", "page": "compare", "max_bs": "8", "baseline": "none"}


def test_the_landing_page_keeps_its_run_and_leads_to_an_open_fault(page, tmp_path):
    def night(job, day, hangs=False):
        log = ServerLog(f"2026-01-{day:02} 10:00:00").boot().decode([8] * 30)
        log = fail_health(log, 6) if hangs else log
        log.write(tmp_path / "logs" / f"{job}-2026-01-{day:02}" / "server.log")

    for day in (1, 2):
        night("mended", day, hangs=day == 1)
        night("broken", day, hangs=day == 2)
    night("calm", 3)
    logscope.ingest(tmp_path / "logs", tmp_path / "store")
    with serving(tmp_path / "store") as url:
        visit(page, url)
        assert query(page)["run"] == "calm-2026-01-03"
        faults = page.locator("p", has_text="Faults in other runs").get_by_role("link")
        assert faults.all_inner_texts() == ["broken-2026-01-02", "all 5 runs"]
        night("newer", 4)
        logscope.ingest(tmp_path / "logs", tmp_path / "store")
        page.get_by_text("all 6 runs").wait_for()
        answer(page, "No fault shows in calm-2026-01-03")


def test_pages_with_nothing_for_the_run_step_back(page, url):
    visit(page, f"{url}/?run=c-device-sync&baseline=none")
    empty = page.get_by_role("button", name="nothing for this run").all_inner_texts()
    shown = set(PAGES.values()).difference(empty)
    assert shown == {"Overview", "Streams", "Runs", "Logs", "SQL"}
