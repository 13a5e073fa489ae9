"""The dashboard and the report in headless Chromium."""

import logscope
from logscope_app.navigation import PAGES
from tests import hostile
from tests.app.browsing import CHART, PHONE, answer, query, serving, visit
from tools.samples.sglang import ServerLog


def test_every_page_opens_by_keyboard_on_a_phone_in_the_dark(page, url):
    answers = {
        "overview": "No fault shows in a-fix",
        "capture": "Capture is preserved",
        "hangs": "No hang or stall",
        "corruption": "Corruption needs",
        "throughput": "Throughput is preserved",
        "bottleneck": "a-fix",
        "requests": "request",
        "history": "a-fix has no history",
        "compare": "Against a-baseline",
        "streams": "no GPU trace",
        "logs": "The first 200 lines",
        "sql": "read-only",
        "runs": "The store holds",
    }
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    visit(page, url)
    page.get_by_role("button", name="Report").focus()
    opened = []
    for _ in PAGES:
        page.keyboard.press("Tab")
        opened.append(name := page.locator(":focus").inner_text().lower())
        page.keyboard.press("Enter")
        answer(page, answers[name])
        if name in ("overview", "capture", "corruption", "throughput", "logs"):
            page.locator(CHART).first.wait_for()
        width = page.get_by_test_id("stMain").evaluate("main => main.scrollWidth")
        assert width <= PHONE["width"], name
        if name == "overview":
            assert page.locator("table.verdicts").bounding_box()["width"] < width
    assert sorted(opened) == sorted(PAGES)
    assert query(page) == {"page": "sql", "run": "a-fix", "picked": "a-baseline"}
    page.go_back()
    answer(page, answers["logs"])


def test_an_evidence_link_survives_a_reload(page, url):
    page.goto(f"{url}/?page=capture&run=a-graphs-off&baseline=a-baseline")
    page.locator("dd a.place").last.click()
    for _ in range(2):
        answer(page, "a-graphs-off/decode.log:")
        assert "cuda graph: False" in page.locator("mark").inner_text()
        assert query(page)["baseline"] == "a-baseline"
        page.reload()


def test_dragging_on_the_timeline_filters_the_logs(page, url):
    page.goto(url)
    line = page.locator(f"{CHART} .mark-line path").first
    line.scroll_into_view_if_needed()
    box = line.bounding_box()
    middle = box["y"] + box["height"] / 2
    page.mouse.move(box["x"] + box["width"] * 0.4, middle)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.5, middle, steps=3)
    page.mouse.up()
    page.get_by_text("Open this range in Logs").click()
    answer(page, "matching lines of a-fix")
    first, last = (query(page)[end].replace("T", " ") for end in ("from", "to"))
    times = [text[1:20] for text in page.locator("table.code td:last-child").all_inner_texts()]
    assert "2026-09-30 09:03" < first <= min(times) < max(times) <= last < "2026-09-30 09:16"


def test_an_empty_store_takes_an_upload_and_follows_later_ingests(page, tmp_path):
    log = ServerLog("2026-01-01 10:00:00").boot().decode([4] * 9).write(tmp_path / "first.log")
    with serving(tmp_path / "store") as url:
        page.goto(url)
        with page.expect_response(lambda response: "upload_file" in response.url):
            page.locator("input[type=file]").set_input_files(log)
        page.get_by_role("button", name="Ingest").click()
        answer(page, "The store holds 1 run")
        hostile.write_hostile(tmp_path / "logs")
        logscope.ingest(tmp_path / "logs", tmp_path / "store")
        answer(page, "The store holds 3 runs")
        page.goto(f"{url}/?page=capture")
        page.locator(CHART).get_by_text(f"Run {hostile.RUN}").wait_for()


def test_the_report_downloads_and_opens_with_the_network_off(page, url, context, tmp_path):
    page.goto(url)
    page.get_by_role("button", name="Report").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download HTML").click()
    download.value.save_as(tmp_path / "report.html")
    page.goto("about:blank")
    context.set_offline(True)
    try:
        page.goto((tmp_path / "report.html").as_uri())
        assert page.locator("figure svg").count() >= 3
        page.locator("tr", has_text="capture-preserved").locator("a.place").click()
        assert "Capture cuda graph bs" in page.locator(":target mark").inner_text()
    finally:
        context.set_offline(False)
