"""The Logs page in a browser: it finds what the user sees, and shows what it quotes."""

import pytest

import logscope
from tests.app.browsing import PHONE, answer, query, serving, settle, visit
from tools.samples.sglang import ServerLog

DUMP = ["Process 41: scheduler", 'Thread 41 (active): "MainThread"', "    step (s.py:70)"]
ROWS = "table.code td:last-child"
_IN_VIEW = """selector => {
    const box = document.querySelector(selector)?.getBoundingClientRect();
    return box && box.top >= 0 && box.bottom <= innerHeight;
}"""


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    log = ServerLog("2026-01-05 09:30:00").boot().decode([4] * 450)
    log.lines.append("\x1b[0;36m(Worker pid=7)\x1b[0;0m ERROR a synthetic fault")
    log.wait(3600).say("Pyspy dump for PID 41:", rank="TP1").lines.extend(DUMP)
    return log.write(tmp_path_factory.mktemp("logs") / "server.log")


@pytest.fixture(scope="module")
def logs(context, log):
    logscope.ingest(log, log.parent / "store")
    with serving(log.parent / "store") as address:
        yield f"{address}/?page=logs&run=server"


def enter(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.keyboard.press("Enter")


def test_the_filters_take_what_the_user_sees_and_types(page, logs):
    visit(page, logs)
    enter(page, "Text", "(Worker pid=7) ERROR")
    answer(page, "1 matching line")
    assert page.locator("mark").inner_text() == "(Worker pid=7) ERROR"
    enter(page, "Text", "")
    answer(page, "The first 200 lines")
    enter(page, "From", "09:32")
    answer(page, "from 2026-01-05 09:32:0")
    enter(page, "To", "09:32")
    answer(page, "to 09:32:5")
    assert query(page)["to"] == "2026-01-05T09:32"


def test_a_rank_keeps_the_frames_of_its_dump(page, logs):
    visit(page, f"{logs}&rank=TP1")
    assert page.locator(ROWS).all_inner_texts()[-3:] == DUMP


def test_the_quoted_line_is_in_view_on_a_phone(page, logs, log):
    page.set_viewport_size(PHONE)
    visit(page, f"{logs}&file={log}&line=200")
    page.wait_for_function(_IN_VIEW, arg="mark")
    page.get_by_role("link", name="More lines").press("Enter")
    page.locator(ROWS).nth(90).wait_for()
    page.wait_for_function(_IN_VIEW, arg="mark")
    assert page.locator("mark").evaluate("mark => mark.closest('td').offsetWidth") > 280


def test_a_later_page_shows_its_top_and_keeps_the_keyboard(page, logs):
    visit(page, logs)
    page.get_by_role("button", name="Later").last.press("Enter")
    page.wait_for_url(lambda address: "after=" in address)
    settle(page)
    for selector in (".answer", ROWS, ".st-key-Later-above button:focus"):
        page.wait_for_function(_IN_VIEW, arg=selector)
    page.keyboard.press("Enter")
    answer(page, "The last")
