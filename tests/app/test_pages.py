"""Every page, without a browser."""

from html import unescape
from html.parser import HTMLParser
from importlib.util import find_spec
from io import BytesIO
from urllib.parse import parse_qsl

import pytest
from streamlit.testing.v1 import AppTest

import logscope
from logscope.ingestion.uploads import ingest_uploads
from logscope_app.navigation import PAGES
from tests import hostile
from tools.samples.hanging import fail_health
from tools.samples.sglang import ServerLog

UNTIMED = "Decode batch. #running-req: 3, #token: 9, cuda graph: True, #queue-req: 0\n"


class Shown(HTMLParser):
    """What a view's HTML holds."""

    def __init__(self, app):
        super().__init__()
        assert not app.exception
        self.app, self.tags, self.links, self.text = app, set(), [], ""
        self.inside, self.unlinked, self.marked = None, "", []
        bodies = [element.proto.body for element in app.main.get("html")]
        bodies = [body for body in bodies if not body.startswith('<p class="topic"')]
        self.feed("".join(body for body in bodies if not body.startswith("<style")))
        first = next(body for body in bodies if not body.startswith("<style"))
        assert first.startswith('<div class="review"><p class="answer')
        self.answer = unescape(first.split(">", 2)[2].partition("</p>")[0])

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.inside = tag
        if href := dict(attrs).get("href"):
            self.links.append(dict(parse_qsl(href.removeprefix("?"))))

    def handle_data(self, data):
        self.text += data
        self.unlinked += data * (self.inside != "a")
        self.marked += [data] * (self.inside == "mark")

    def handle_endtag(self, tag):
        self.inside = None

    @property
    def evidence(self):
        return [link for link in self.links if "line" in link and "around" not in link]

    @property
    def url(self):
        return {k: v[0] if isinstance(v, list) else v for k, v in self.app.query_params.items()}


@pytest.fixture
def view(monkeypatch):
    def open_view(store, **url):
        monkeypatch.setenv("LOGSCOPE_STORE", str(getattr(store, "path", store)))
        app = AppTest.from_file(find_spec("logscope_app.main").origin, default_timeout=120)
        app.query_params.update(url)
        return Shown(app.run())

    return open_view


@pytest.fixture(scope="module")
def hostile_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hostile")
    log = hostile.write_hostile(folder / "logs")
    logscope.ingest(folder / "logs", folder / "store")
    return folder / "store", log


@pytest.mark.parametrize(
    ("page", "run", "answer", "charts"),
    [
        ("overview", "", "No fault shows in a-fix.", 1),
        ("overview", "c-device-sync", "c-device-sync: no-new-syncs fails.", 0),
        ("capture", "", "Capture is preserved up to batch size 32", 1),
        ("capture", "a-graphs-off", "CUDA graphs are disabled", 1),
        ("compare", "", "changed SGLANG_OPT_USE_MULTI_STREAM_OVERLAP", 0),
        ("throughput", "", "Throughput is preserved", 1),
        ("streams", "c-device-sync", "blocks on the GPU", 1),
        ("streams", "a-probe-canary", "3546", 1),
        ("streams", "a-fix", "a-fix has no GPU trace.", 0),
        ("hangs", "a-fix", "No hang or stall shows in a-fix.", 0),
        ("hangs", "b-register-on", "Hung on all 16 ranks", 1),
        ("hangs", "b-register-off", "its baseline b-register-on had one", 1),
        ("corruption", "", "Corruption needs SGLANG_OPT_USE_MULTI_STREAM_OVERLAP=1", 1),
        ("corruption", "c-device-sync", "holds no responses", 0),
        ("capture", "c-device-sync", "shows no decode steps", 0),
        ("logs", "", "The first 200 lines of a-fix", 1),
        ("history", "chat-2026-03-13", "24 runs, 2 jobs", 5),
        ("sql", "", "read-only", 0),
        ("runs", "", "The store holds", 0),
    ],
)
def test_a_page_opens_with_its_answer(view, samples, page, run, answer, charts):
    shown = view(samples, page=page, run=run)
    assert answer in shown.answer
    assert len(shown.app.get("vega_lite_chart")) == charts


@pytest.mark.parametrize(
    ("page", "run", "text"),
    [
        ("capture", "a-fix", "Capture cuda graph bs"),
        ("streams", "a-probe-race-fixed", "probe_recordings"),
        ("streams", "c-device-sync", "Synchronize"),
    ],
)
def test_evidence_is_one_click_away(view, samples, page, run, text):
    link = view(samples, page=page, run=run).evidence[0]
    shown = view(samples, **link)
    assert link["run"] == run and f":{link['line']}" in shown.answer and text in shown.text


def test_a_failed_run_leads_to_its_cause_and_to_its_fix(view, samples):
    shown = view(samples, run="b-register-on")
    assert {"page": "hangs", "run": "b-register-on"} in shown.links
    assert "logscope hangs" not in shown.unlinked
    assert {"run": "b-register-off", "baseline": "b-register-on"} in shown.links
    assert "checks pass. NCCL_GRAPH_REGISTER 1 -> 0" in shown.text


def test_a_cached_model_goes_by_its_name(view, ingested, tmp_path):
    path = "/hub/models--acme--Tiny-7B/snapshots/0123abcd/"
    ServerLog(model_path=path).boot().write(tmp_path / "s.log")
    assert "sglang · Tiny-7B" in view(ingested(tmp_path / "s.log")).text


def test_a_stray_flag_is_not_called_corruption(view, ingested, tmp_path):
    texts = [f"The answer is {n}." for n in range(300)] + ["The answer is" + "!" * 300]
    (tmp_path / "r.jsonl").write_text("".join(f'{{"text": "{text}"}}\n' for text in texts))
    shown = view(ingested(tmp_path / "r.jsonl"), page="corruption")
    assert "detectors flag 1 of 301 responses: too few to tell" in shown.answer


def test_a_baseline_that_recovered_is_not_said_to_have_hung(view, ingested, tmp_path):
    log = ServerLog("2026-01-01 10:00:00").boot().decode([8] * 30)
    fail_health(log, 6).decode([8] * 30).write(tmp_path / "logs" / "before" / "s.log")
    ServerLog().boot().decode([8] * 30).write(tmp_path / "logs" / "after" / "s.log")
    store = ingested(tmp_path / "logs")
    assert store.hangs()["state"].to_list() == ["recovered"]
    shown = view(store, page="hangs", run="after", baseline="before")
    assert shown.answer == "No hang or stall shows in after."


def test_the_damage_and_the_needed_settings_are_marked(view, samples):
    shown = view(samples, page="corruption")
    assert {"needed", "bf16", "<｜end▁of▁sentence｜>"} <= set(shown.marked)
    assert "fp8_e4m3" in shown.text and "fp8_e4m3" not in shown.marked
    assert ".jsonl:" not in shown.unlinked and ".log:" not in shown.unlinked


def test_the_frame_where_stacks_part_is_marked(view, ingested, shared):
    shown = view(ingested(shared / "recordings/hangs/cascade"), page="hangs")
    assert "Suspect: rank 3" in shown.answer
    assert {"rank 3", "gather_logits (serve.py)", "attention (serve.py)"} <= set(shown.marked)


def test_a_missing_baseline_leaves_the_rest_of_the_review(view, ingested, tmp_path):
    ServerLog().boot().decode([4] * 9).write(tmp_path / "run/s.log")
    (tmp_path / "run/run.toml").write_text('baseline = "gone"')
    shown = view(ingested(tmp_path / "run"))
    assert "names is missing" in shown.text and "Timeline" in shown.text


@pytest.mark.parametrize("text", [ServerLog().boot().text, UNTIMED])
def test_a_log_with_nothing_to_draw_opens_on_every_page(view, ingested, tmp_path, text):
    (tmp_path / "thin.log").write_text(text)
    store = ingested(tmp_path / "thin.log")
    assert all(view(store, page=page).answer for page in PAGES)


def test_widgets_write_the_url(view, samples):
    app = view(samples, page="logs", text="graph").app
    assert app.text_input("text").value == "graph"
    app.selectbox("kind").select("decode").run()
    shown = Shown(app.button("End above").click().run())
    assert shown.url == {
        "page": "logs",
        "run": "a-fix",
        "picked": "a-baseline",
        "text": "graph",
        "kind": "decode",
        "before": "end",
    }
    assert shown.answer.startswith("The last 200 matching") and "Prefill" not in shown.text
    assert Shown(app.selectbox("run").select("a-baseline").run()).url == {
        "page": "logs",
        "run": "a-baseline",
    }


def test_a_range_of_time_filters_the_logs(view, samples):
    times = {"from": "2026-09-30T09:05:00", "to": "2026-09-30T09:05:09"}
    for page in ("overview", "logs"):
        text = view(samples, page=page, **times).text
        assert "[2026-09-30 09:05:0" in text and "[2026-09-30 09:05:1" not in text


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ({"run": "gone"}, "There is no run 'gone'"),
        ({"baseline": "a-fix@7"}, "There is no 'a-fix@7'"),
        ({"page": "nope"}, "There is no page"),
        ({"page": "logs", "file": "/gone.log", "line": "3"}, "is not in the store"),
        ({"page": "logs", "file": "x", "line": "-"}, "link is damaged"),
        ({"page": "logs", "after": "1_2"}, "link is damaged"),
        ({"page": "logs", "from": "noon"}, "is no time"),
        ({"page": "logs", "rank": "'", "kind": "\0'"}, "No line of a-fix matches"),
        ({"page": "streams", "run": "c-device-sync", "step": "99"}, "has no step"),
    ],
)
def test_a_stale_link_gives_a_message(view, samples, url, message):
    assert message in view(samples, **url).text


def test_the_console_answers_and_stays_in_the_store(view, samples, tmp_path):
    assert view(samples, page="sql", sql="SELECT 6 * 7000").answer == "1 row."
    assert view(samples, page="sql", sql="FROM range(100000)").answer.startswith("More than 10,000")
    (tmp_path / "own.txt").write_text("private words")
    for sql in (f"FROM read_text('{tmp_path}/own.txt')", f"COPY (SELECT 1) TO '{tmp_path}/out'"):
        shown = view(samples, page="sql", sql=sql)
        assert shown.answer == "That query did not run." and "private words" not in shown.text
    assert not (tmp_path / "out").exists()


def test_the_consoles_examples_run(view, samples):
    examples = view(samples, page="sql").links
    assert examples and all(" row" in view(samples, **link).answer for link in examples)


@pytest.mark.parametrize("page", PAGES)
def test_hostile_names_and_text_stay_text(view, hostile_store, page):
    shown = view(hostile_store[0], page=page, sql="FROM lines WHERE text LIKE '%img%'")
    assert shown.app.selectbox("run").value == hostile.RUN
    assert not shown.tags & {"img", "i", "u", "script"} and "\x1b" not in shown.text
    assert not shown.app.markdown  # Streamlit would interpret it
    if page in ("overview", "logs", "sql", "compare"):
        assert "<img src=x onerror=alert(1)> **b**" in shown.text


def test_a_link_carries_a_hostile_path(view, hostile_store):
    store, log = hostile_store
    link = view(store).evidence[0]
    assert link["file"] == str(log) and hostile.FILE in view(store, **link).answer


def test_an_empty_store_offers_the_samples(view, tmp_path):
    shown = view(tmp_path / "store")
    assert "empty" in shown.answer and shown.app.get("file_uploader")
    assert "a-fix" in Shown(shown.app.button("samples").click().run()).answer


def test_an_upload_shows_up_without_a_restart(view, tmp_path):
    def upload(name, start):
        text = ServerLog(start).boot().decode([4] * 5).text
        ingest_uploads([(name, BytesIO(text.encode()))], store=tmp_path / "store")

    upload("monday.log", "2026-01-05 10:00:00")
    shown = view(tmp_path / "store")
    upload("../../tuesday.log", "2026-01-06 10:00:00")
    again = Shown(shown.app.run())
    assert "monday" in again.answer and "tuesday" in again.app.selectbox("run").options


def test_a_damaged_store_gives_a_message(view, tmp_path):
    (tmp_path / "manifest.json").write_text("{")
    assert "is damaged" in view(tmp_path).answer


def test_a_store_of_many_runs_is_judged_in_part_and_says_so(view, ingested, tmp_path, monkeypatch):
    monkeypatch.setattr("logscope.review.pages.runs._MOST_RUNS", 2)
    monkeypatch.setattr("logscope.review.pages.history._MOST_RUNS", 3)
    for day, job in enumerate(("chat", "chat", "tools", "tools"), 1):
        log = ServerLog(f"2026-01-0{day} 10:00:00").boot().decode([8] * 30)
        log = fail_health(log, 6) if day == 2 else log
        log.write(tmp_path / f"logs/{job}-2026-01-0{day}/server.log")
    store = ingested(tmp_path / "logs")
    shown = view(store, page="runs")
    assert shown.answer == "The store holds 4 runs. Of the newest 2, 0 had a fault."
    assert "hung chat-2026-01-02" in shown.text and "2 more runs are left out" in shown.text
    assert view(store, page="runs", all="runs").answer == "The store holds 4 runs, 1 with a fault."
    shown = view(store, page="history", run="chat-2026-01-01")
    assert "2 runs" in shown.answer and "1 more job is left out" in shown.text
    assert "4 runs" in view(store, page="history", all="jobs").answer


def test_a_link_keeps_its_automatic_baseline(view, tmp_path):
    def ingest(day):
        log = ServerLog(f"2026-01-0{day} 10:00:00").boot().decode([8] * 30)
        log.write(tmp_path / "logs" / f"chat-2026-01-0{day}" / "server.log")
        logscope.ingest(tmp_path / "logs", tmp_path / "store")

    ingest(1)
    ingest(3)
    link = view(tmp_path / "store", page="compare").url
    assert link["picked"] == "chat-2026-01-01"
    ingest(2)
    later = view(tmp_path / "store", **link)
    assert "The automatic one is now chat-2026-01-02" in later.text
    assert "Against chat-2026-01-01" in later.text
    assert later.url["baseline"] == "chat-2026-01-01"


def test_a_filter_counts_though_its_callback_was_dropped(view, samples, monkeypatch):
    from logscope_app import url

    mirror = url.mirror
    monkeypatch.setattr(url, "mirror", lambda *given: {"key": mirror(*given)["key"]})
    app = view(samples, page="logs", run="a-fix").app
    shown = Shown(app.text_input(key="text").set_value("Decode batch").run())
    assert shown.url["text"] == "Decode batch" and "matching lines" in shown.answer


def test_a_check_does_not_link_to_an_empty_compare_page(view, samples):
    assert "server-healthy" in view(samples, run="a-fix", baseline="none").unlinked
    assert "server-healthy" not in view(samples, run="a-fix").unlinked


def test_a_failure_is_labelled_with_each_outcome_of_its_runs(view, tmp_path):
    fault = (
        "Memory access fault by GPU node-6 (Agent handle: 0x1) on address 0x2. Reason: Unknown.\n"
    )
    for day in (1, 2, 3):
        log = ServerLog(f"2026-01-0{day} 10:00:00").boot()
        text = log.decode([8] * 30).text if day > 1 else "".join(log.text.splitlines(True)[:2])
        (folder := tmp_path / "logs" / f"chat-2026-01-0{day}").mkdir(parents=True)
        (folder / "server.log").write_text(text + fault)
    logscope.ingest(tmp_path / "logs", tmp_path / "store")
    assert "CRASHED or NEVER-READY" in view(tmp_path / "store", page="history").text
