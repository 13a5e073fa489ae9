"""Pages in a browser, on synthetic runs whose lists, names and batch sizes are as long as real ones."""

import json

import pytest

import logscope
from tests.app.browsing import CHART, PHONE, answer, query, serving, settle, visit
from tests.tracing import Program
from tools.samples.hanging import dump, entry, serve, time_out, write_dump
from tools.samples.sglang import ServerLog

LONG = "nightly-decode-h200-tp8-dp-attention-speculative-mtp3-isl1024-osl1024-"
SIZES = [size for size in range(1, 33) for _ in range(9)] + list(range(40, 1000, 60))


def write_captures(folder):
    for name, ceiling, port in (("before", 512, 30000), ("after", 32, 30001)):
        log = ServerLog(cuda_graph_max_bs=ceiling, port=port, lora_paths="shared, " * 60 + name)
        log.boot().decode(SIZES).write(folder / f"{LONG}{name}" / "server.log")


def write_responses(folder):
    for name, concurrency in (("calm", 4), ("garbled", 64)):
        text = "The answer to this question is " + "!" * 300 * (name == "garbled")
        rows = (json.dumps({"text": f"{n}. {text}", "concurrency": concurrency}) for n in range(11))
        (folder / name).mkdir(parents=True)
        (folder / name / "responses.jsonl").write_text("\n".join(rows))


def write_traces(folder):
    def step(program):
        for _ in range(43):
            program.copy(7, "DtoH pageable").kernel()

    Program().steps(3, lambda p: p.kernel().sync()).kineto(folder / "trace-old" / "trace.json")
    Program().steps(3, step).kineto(folder / "trace-new" / "trace.json")
    ServerLog("2026-01-01 10:00:00").boot().decode([4] * 9).write(folder / "served" / "server.log")


def write_hangs(folder):
    log = serve(ServerLog(tp_size=8).boot(), 1).wait(300)
    for rank in range(7):
        stack = [
            "all_reduce (torch/distributed/distributed_c10d.py:9)",
            f"layer{rank} (model.py:1)",
        ]
        time_out(log, [rank], stack)
    time_out(log, [7], ["read_cache (disk.py:4)", "run (model.py:1)"])
    log.write(folder / "stacks" / "server.log")

    frames = [{"name": "gather_logits", "filename": "serve.py", "line": 7}]
    for rank in range(3):
        for suffix, more in (("", {"frames": frames}), (".json", {})):
            value = dump([entry("0", 1), entry("0", 2, done=False, **more)], {"0": range(4)})
            path = write_dump(folder / "dumps" / f"trace_rank_{rank}{suffix}", value)
            if suffix:
                path.write_text(
                    json.dumps(
                        value,
                    )
                )
    for rank in range(4):
        (folder / "dumps" / f"rank{rank}.log").write_text(f"rank {rank} starts\n")


@pytest.fixture(scope="module")
def site(context, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sizes")
    for write in (write_captures, write_responses, write_traces, write_hangs):
        write(folder / "logs")
    for run in sorted((folder / "logs").iterdir(), reverse=True):
        logscope.ingest(run, folder / "store", run=run.name)
    (folder / "logscope.toml").write_text("[verify.capture-preserved]\nmax_bs = 32\n")
    with serving(folder / "store", cwd=folder) as address:
        yield address


@pytest.fixture
def pair(site):
    return f"{site}/?run={LONG}after&baseline={LONG}before"


def text(page):
    return " ".join(page.locator(".review").all_text_contents())


def bar(page, sizes):
    return page.locator(f"{CHART} .mark-rect [aria-label*='batch size: {sizes};']").first


def test_capture_is_judged_as_the_gate_does_and_each_common_size_has_a_bar(page, pair):
    visit(page, f"{pair}&page=capture")
    answer(page, "Capture is preserved up to batch size 32")
    for size in (1, 17, 32):
        box = bar(page, size).bounding_box()
        assert box["width"] > 12 and box["height"] > 90
    titles = page.locator(f"{CHART} .role-title-text").all_text_contents()
    assert [title.rpartition("-")[2].rpartition("…")[2] for title in titles] == ["before", "after"]
    assert all(len(title) < 50 for title in titles)

    page.get_by_label("Draw sizes to").fill("8")
    page.keyboard.press("Enter")
    page.get_by_text("Not drawn: 40 other sizes").wait_for()
    bar(page, 17).wait_for(state="detached")
    assert query(page)["last_size"] == "8" and bar(page, 8).bounding_box()["width"] > 80


def test_compare_shows_where_values_differ_and_what_it_ignores(page, pair, site):
    visit(page, f"{pair}&page=compare")
    _, old, new = page.locator("tr", has_text="lora_paths").locator("td").all_inner_texts()
    assert "…" in old and old.endswith("before") and new.endswith("after")
    assert "only tell launches apart: port" in text(page) and "30001" not in text(page)
    page.get_by_role("link", name="Show all differences").click()
    page.locator("tr", has_text="30001").wait_for()

    visit(page, f"{site}/?page=compare&run=garbled&baseline=calm")
    cells = page.locator("tr", has_text="client_concurrency").locator("td")
    assert cells.all_inner_texts()[1:] == ["4", "64"]


def test_responses_are_readable_on_a_phone_and_the_rest_are_a_click_away(page, site):
    page.set_viewport_size(PHONE)
    visit(page, f"{site}/?page=corruption&run=garbled")
    responses = page.locator("table.code td:last-child")
    assert responses.count() == 8 and responses.first.bounding_box()["width"] > 250
    assert "3 more responses are left out" in text(page)
    page.get_by_role("link", name="Show all responses").click()
    responses.nth(10).wait_for()
    settle(page)
    assert "left out" not in text(page) and query(page)["run"] == "garbled"


def test_a_step_shows_the_syncs_that_its_text_counts_beside_the_verdicts_baseline(page, site):
    visit(page, f"{site}/?page=streams&run=trace-new&step=1")
    assert "43 blocking syncs a step" in text(page) and "43 syncs in trace-new" in text(page)
    assert "baseline trace-old" in text(page) and "3 more syncs are left out" in text(page)
    page.locator(CHART).get_by_text("Baseline trace-old").wait_for()
    page.locator("summary", has_text="43 syncs").click()
    page.get_by_role("link", name="Show all syncs").click()
    page.locator("details[open] tr", has_text="pageable").nth(42).wait_for()
    assert query(page)["step"] == "1"


def test_the_suspects_stack_is_never_the_one_that_is_cut(page, site):
    visit(page, f"{site}/?page=hangs&run=stacks")
    answer(page, "Suspect: rank 7")
    assert page.locator(".card .quote", has_text="read_cache").count() == 1
    assert "Rank 7: read_cache" in text(page) and "2 more stacks are left out" in text(page)
    assert "Read the log and stack of rank 7" in text(page)


def test_a_missing_dump_is_not_called_a_missing_log(page, site):
    visit(page, f"{site}/?page=hangs&run=dumps")
    assert "Rank 3: the log is here, but no whole dump" in text(page)
    assert "Get the log" not in text(page)
    assert "gather_logits" in page.locator("tr", has_text="all_reduce #2").inner_text()
