import re
from types import SimpleNamespace

import pytest

from logscope.analyses.streams.step_view import Span, StepView, StreamWait
from logscope.analyses.streams.traces import Step
from logscope.evidence import Evidence
from logscope.prose import cite, code, command
from logscope.render import blocks as b
from logscope.render.charts import capture, lanes
from logscope.render.charts.style import MOST_POINTS, specification, svg
from logscope.render.html import Html
from logscope.review.contents import view_of
from logscope.review.redacting import Redactor, redactor_for
from logscope.store.snapshot import open_snapshot
from tests import hostile
from tools.samples.sglang import ServerLog


def test_the_html_stands_alone(cli, samples, tmp_path):
    assert cli("report", "--store", samples.path, "-o", "out/r.html").code == 0
    html = (tmp_path / "out/r.html").read_text()
    assert html.count("<svg") >= 3 and "Capture is preserved up to batch size 32" in html
    assert '<a href="#Capture">capture-preserved</a>' in html
    assert "Capture cuda graph bs [1, 2, 4" in html
    assert not re.search(r"<script|<link|<img|\bsrc=|@import|href=\"[^#]", html)
    assert set(re.findall('href="#(.+?)"', html)) <= set(re.findall(' id="(.+?)"', html))


def test_markdown_goes_to_stdout_or_to_a_md_file(cli, samples, tmp_path):
    words = ("report", "--store", samples.path, "--run", "a-graphs-off")
    text = cli(*words).out
    assert text.startswith("# Incident review: a-graphs-off against a-baseline")
    assert text.count("#### FAIL: capture-preserved") == 1 and "cuda graph: False" in text
    assert len(text) < 65_536  # the most that GitHub takes
    cli(*words, "-o", "r.md")
    assert (tmp_path / "r.md").read_text() == text


def test_bad_usage_is_named(cli, samples, tmp_path):
    assert "Did you mean 'a-fix'" in cli("report", "--store", samples.path, "--run", "a-fx").err
    result = cli("report", "--store", samples.path, "--format", "markdown", "-o", tmp_path)
    assert result.code == 2 and "cannot be written" in result.err
    assert "HTML or Markdown" in cli("report", "--store", samples.path, "-o", "x.pdf").err


def test_hostile_text_stays_text(cli, tmp_path):
    hostile.write_hostile(tmp_path / "logs")
    cli("ingest", "logs")
    html, markdown = (cli("report", "--format", form).out for form in ("html", "markdown"))
    assert "&lt;img src=x" in html and not re.search("<img|<i>|<u>|<b>r|\x1b", html)
    prose = re.sub(r"(?s)(`{3,})text\n.*?\n\1", "", markdown)
    assert "<img" in markdown and not re.search(r"(?<!\\)<(img|i>|u>|b>)|\*\*b|\[l\]\(|\x1b", prose)


@pytest.mark.parametrize("form", ["html", "markdown"])
def test_redaction_leaves_nothing_behind(cli, tmp_path, form):
    log = ServerLog(host="gpu-17.acme.internal", model_path="/home/alice/secret-project/m").boot()
    log.decode([8] * 40).say("Receive: obj=GenerateReqInput(text='my salary is high', rid='r1')")
    log.say("Scheduler hit an exception: Traceback (most recent call last):")
    log.lines += ['  File "/mnt/payroll/run.py", line 1, in go', "OSError: gpu-17 lost 10.1.2.3"]
    log.write(tmp_path / "clients/gpu-17/s.log")
    cli("ingest", "clients")
    private = ["gpu-17", "acme", "alice", "secret-project", "payroll", "10.1.2.3"]
    private += ["salary", "clients"] * (form == "html")
    plain, hidden = (cli("report", "--format", form, *flag).out for flag in ((), ("--redact",)))
    assert [word for word in private if word not in plain] == []
    assert [word for word in private if word in hidden] == []
    run = re.search(r"Incident review: (host-\d)", hidden)[1]
    assert f"OSError: {run} lost address-1" in hidden


def test_redaction_takes_responses_out_of_findings_and_evidence(cli, samples):
    words = ("report", "--store", samples.path, "--run", "a-baseline")
    plain, hidden = cli(*words).out, cli(*words, "--redact").out
    said = {"Kyoto", "Hobart", "Izmir", "get_forecast"}
    assert {word for word in said if word in plain} == said
    assert not {word for word in said if word in hidden} and "12 of 80" in hidden


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("h100a:812:990 [3] NCCL WARN x, on h100a", "host-1:812:990 [3] NCCL WARN x, on host-1"),
        ("dist_init_addr='tiger:5000'", "dist_init_addr='host-1:5000'"),
        ("host=tiger \x1b[1mtiger\x1b[0m", "host=host-1 host-1"),
        ("--master-addr tiger --port 1", "--master-addr host-1 --port 1"),
        ("GET http://tiger:80/v1/models", "GET http://host-1:80/v1/models"),
        ("Jan  5 10:00:00 tiger kernel: Xid", "Jan  5 10:00:00 host-1 kernel: Xid"),
        ("10.0.0.1:80, 10.0.0.2, 10.0.0.1.", "address-1:80, address-2, address-1."),
        ("[fe80::1c:2]:80 0c:42:a1:00:11:ff", "[address-1]:80 address-2"),
        ("bob@tiger in /home/bob", "user-1@host-1 in /path-1/user-1"),
        ("/data/x/env/site-packages/torch/a.py", "/path-1/site-packages/torch/a.py"),
        ("prompt: 'it\\'s mine', params: 1", "prompt: [text-1], params: 1"),
        ('{"messages": [{"content": "a]"}], "n": 1}', '{"messages": [text-1], "n": 1}'),
        ("Req(input_ids=[0, 103], output_ids=[7])", "Req(input_ids=[text-1], output_ids=[text-2])"),
        ("prompt_token_ids: [5, 6], n=1", "prompt_token_ids: [text-1], n=1"),
        ("input_ids=array('q', [5, 6]), n=1", "input_ids=array[text-1], n=1"),
        ("GPU-0a1b2c3d-0000-1111-2222-0123456789ab", "device-1"),
        ("GPU Board Serial Number: 1234567", "GPU Board Serial Number: device-1"),
        ("/mnt/home/users/kim/a.py: kim has users", "/path-1/a.py: user-1 has users"),
        ("text='cut off in the mid", "text=[text-1]"),
        *[
            (same, same)
            for same in (
                "[2026-01-05 10:00:00 TP0] #running-req: 3, gen throughput (token/s): 1.5",
                "stop_token_ids=[2] input_ids: torch.Tensor",
                "host='0.0.0.0' NCCL 2.27.3 c10::Error POST /v1/chat/completions HTTP/1.1",
                "/usr/lib/python3.11/asyncio/runners.py deepseek-ai/DeepSeek-V3 [rank3]: cuda:0",
            )
        ],
    ],
)
def test_what_redaction_replaces(text, hidden):
    redactor = Redactor()
    assert redactor.text(redactor.learn(text)) == hidden


def test_advice_links_only_what_a_page_answers():
    hangs, probe = command("hangs", "--run", "v0.2"), command("probe", "server", "URL")
    html = Html(lambda target: view_of(target).get("run")).blocks([b.Paragraph(probe + hangs)])
    assert html == f'<p><code>{probe}</code><a href="v0.2">{hangs}</a></p>'
    assert view_of(*command("diff", "A", "B").parts) == {}


def test_redaction_sees_every_part_of_a_sentence(samples):
    place = cite(Evidence("/home/alice/run/s.log", 3, "on tiger"))
    probe = command("probe", "server", "http://tiger:80")
    said = b.Paragraph(place + " prompt=" + "'my salary' " + probe + code("ssh 10.1.2.3"))
    hidden = redactor_for(open_snapshot(samples.path), said).blocks(said).words
    assert not re.search("alice|tiger|salary|10.1.2.3", repr(hidden.parts))
    assert [type(part) for part in hidden.parts] == list(map(type, b.inlines(said.words)))


@pytest.mark.parametrize(("eager", "marked"), [(1, True), (500, False)])
def test_eager_samples_too_few_to_see_are_pointed_at(eager, marked):
    size = SimpleNamespace(batch_size=4, captured=1000, eager=eager, unknown=0)
    rows = capture.rows({"run": SimpleNamespace(ceiling=8, sizes=[size])}, [(4, 4), (5, 8)])
    datasets = specification(capture.draw, rows)["datasets"].values()
    assert (["eager"] in [[row["mode"] for row in rows] for rows in datasets]) == marked


def test_a_short_axis_repeats_no_label():
    size = SimpleNamespace(batch_size=1, captured=0, eager=1, unknown=0)
    rows = capture.rows({"run": SimpleNamespace(ceiling=None, sizes=[size])}, [(1, 1), (2, 2)])
    drawn = svg(capture.draw, rows)
    assert sorted(re.findall(r">(\d+)</text>", drawn)) == ["0", "1", "1", "2"]


def test_a_crowded_step_is_thinned_and_keeps_its_gap():
    starts = [n / 100 + 50 * (n >= 2500) for n in range(5000)]
    spans = [Span("stream 7", "kernel", "k", start, start + 0.005, 1) for start in starts]
    view = StepView(
        None,
        Step(0, "step", 0, 1),
        spans,
        [StreamWait("stream 7", None, at, 1) for at in starts],
        0,
        0,
    )
    rows = lanes.rows({"before": view, "after": view})
    assert sum(map(len, specification(lanes.draw, rows)["datasets"].values())) <= MOST_POINTS
    assert not any(row["start"] < 50 < row["end"] for row in rows if "end" in row)
