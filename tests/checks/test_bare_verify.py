"""Failures that leave only a faint sign, and healthy runs that resemble them. All is synthetic."""

import pytest

import logscope
from logscope.checks.verdict import exit_code
from tools.samples.sglang import ServerLog
from tools.samples.vllm import CORE, VllmLog

UNAVAILABLE = "503 Service Unavailable"
LOST = "# Not taken: 900 bytes of the log: they came faster than they could be saved.\n"


def serving(day=5, **args):
    return ServerLog(f"2026-01-{day:02} 10:00:00", day, **args).boot().decode([32] * 40)


def raised(file, error):
    frame = f'  File "{file}", line 5, in <module>\n    import kernels\n'
    return f"Traceback (most recent call last):\n{frame}{error}\n"


def probed(log, *statuses):
    for status in statuses:
        log.wait(10).request("GET /health", status)
    return log.text


def stopped():
    return serving().say("SIGTERM received. Draining requests and shutting down...", None)


def vllm():
    return VllmLog().start().ready().stats(4, 100).stats(4, 100)


MISSING = "ModuleNotFoundError: No module named 'kernels'"
CRASH = raised("/app/run.py", "RuntimeError: CUDA error: an illegal memory access was encountered")
FATAL = "EngineCore encountered a fatal error."
# By run: the server's log, the files beside it, and the verdict and reason of server-healthy.
RUNS = {
    "restart": (serving().wait(40).boot().decode([8]).text, {}, "INCONCLUSIVE", "unknown"),
    "idle-restart": (serving().decode([1]).wait(40).boot().decode([8]).text, {}, "PASS", "ok"),
    "hidden-crash": (serving().text, {".server.err": CRASH}, "FAIL", "crashed"),
    "hidden-junk": (serving().text, {"._server.log": CRASH, ".history": CRASH}, "PASS", "ok"),
    "second-launch": (serving().text, {"server2.log": raised("a.py", MISSING)}, "FAIL", None),
    "launcher": (
        serving().text,
        {"worker.log": raised("/app/sglang/launch_server.py", MISSING)},
        "FAIL",
        None,
    ),
    "plotter": (serving().text, {"plot.log": raised("plot.py", MISSING)}, "PASS", "ok"),
    "unhealthy": (probed(serving(), *[UNAVAILABLE] * 3), {}, "FAIL", "failing-requests"),
    "recovered": (probed(serving(), *[UNAVAILABLE] * 3, "200 OK"), {}, "PASS", "ok"),
    "draining": (probed(stopped(), *[UNAVAILABLE] * 3), {}, "PASS", "ok"),
    "lines-lost": (serving().text, {"not-taken.txt": LOST}, "INCONCLUSIVE", "unreadable-records"),
    "no-stacks": (serving().text, {"not-taken.txt": "# Not taken: Stacks: no.\n"}, "PASS", "ok"),
    "fatal-line": (vllm().say(FATAL, CORE, "ERROR").text, {}, "FAIL", "crashed"),
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    logs = tmp_path_factory.mktemp("faint") / "logs"
    for run, (log, others, *_) in RUNS.items():
        (logs / run).mkdir(parents=True)
        for name, text in {"server.log": log + f"# {run}\n", "run.toml": "", **others}.items():
            (logs / run / name).write_text(text)
    logscope.ingest(logs, logs.parent / "store")
    return logscope.open(logs.parent / "store")


@pytest.mark.parametrize("run", RUNS)
def test_a_bare_verify_heeds_the_faint_signs(store, run):
    *_, outcome, reason = RUNS[run]
    health = store.verify(run=run)[-1]
    assert (health.check, health.verdict) == ("server-healthy", outcome)
    assert reason in (None, health.reason)


@pytest.mark.parametrize(
    ("baseline", "candidate", "judged"),
    [
        ("release", "candidate", "candidate"),
        ("before-2", "after-2", "after-2"),
        ("release", "fix-oom", "fix-oom"),
        ("qwen-base", "new-kernel", "qwen-base"),
        ("release-2026-01-06", "candidate-2026-01-05", "release-2026-01-06"),
    ],
)
def test_names_outrank_the_clock_in_choosing_the_run(
    tmp_path, ingested, baseline, candidate, judged
):
    serving(6).write(tmp_path / "logs" / baseline / "server.log")
    serving(5, disable_cuda_graph=True).write(tmp_path / "logs" / candidate / "server.log")
    verdicts = ingested(tmp_path / "logs").verify()
    assert {one.run for one in verdicts} == {judged}
    if judged == candidate:
        assert (verdicts[0].baseline, exit_code(verdicts)) == (baseline, 1)


def test_a_pause_counts_though_the_logged_speed_leaves_it_out(tmp_path, ingested):
    serving(4).decode([32] * 160).write(tmp_path / "logs/monday/server.log")
    log = serving(5)
    for _ in range(4):
        log.wait(60).decode([32] * 40)
    log.write(tmp_path / "logs/tuesday/server.log")
    [verdict] = ingested(tmp_path / "logs").verify("throughput-preserved")
    assert (verdict.verdict, verdict.reason) == ("INCONCLUSIVE", "time-left-out")


def test_a_pod_needs_no_graph_above_its_own_cap(tmp_path, ingested):
    def fleet(run, day, *caps):
        for pod, cap in enumerate(caps):
            args = {"cuda_graph_max_bs": cap, "max_running_requests": cap, "port": 30000 + pod}
            log = ServerLog(f"2026-01-{day:02} 10:00:00", pod, **args).boot().decode([cap] * 9)
            log.write(tmp_path / run / f"pod-{pod}.log")
        return ingested(tmp_path / run, run=run)

    fleet("mixed", 4, 8, 4)
    fleet("even", 5, 8, 8)
    store = fleet("again", 6, 8, 4)

    def outcome(run, **more):
        return store.verify("capture-preserved", run=run, **more)[0].verdict

    assert outcome("mixed") == outcome("again", baseline="mixed") == "PASS"
    assert outcome("again", baseline="even") == outcome("mixed", max_bs=8) == "FAIL"
