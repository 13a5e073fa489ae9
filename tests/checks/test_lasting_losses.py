"""A run must not pass because its automatic baseline already had the loss. All is synthetic."""

import json

import pytest

import logscope
from tools.samples.sglang import ServerLog

# For each job, the share of the usual result that each night reached.
JOBS = {
    "lasting": [1, 1, 1, 1, 0.8, 0.8, 0.8],
    "mended": [1, 1, 1, 0.8, 0.8, 1, 1],
    "lucky": [1, 1, 1, 1, 1.15, 1, 1],
    "young": [1, 0.6, 0.62],
}
EXPERIMENTS = {"alpha": 1, "beta": 0.6, "gamma": 0.6}


def write_results(folder, share, day, model):
    share *= 1 + 0.001 * (day % 3)
    bench = {"output_throughput": 500 * share, "median_ttft_ms": 100 / share, "model_id": model}
    bench |= {"max_concurrency": 8, "completed": 200, "date": f"202601{day:02}-100000"}
    task = {"acc,none": 0.8 * share, "acc_stderr,none": 0.004}
    scores = {"results": {"quiz": task}, "n-samples": {"quiz": {"effective": 14000}}}
    folder.mkdir(parents=True)
    (folder / "run.toml").write_text("")
    (folder / "bench.jsonl").write_text(json.dumps(bench) + "\n")
    (folder / "results.json").write_text(json.dumps(scores | {"model_name": model}))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    logs = tmp_path_factory.mktemp("nights") / "logs"
    for job, shares in JOBS.items():
        for day, share in enumerate(shares, 1):
            write_results(logs / f"{job}-2026-01-{day:02}", share, day, job)
    for day, (name, share) in enumerate(EXPERIMENTS.items(), 1):
        for run, model in ((name, "tried"), (f"lines-2026-02-{day:02}", "nightly")):
            log = ServerLog(f"2026-02-{day:02} 10:00:00", run, model_path=model)
            log.step_s, log.request_s = log.step_s / share, log.request_s / share
            log.boot().decode([16] * 40 + [32] * 40).write(logs / run / "server.log")
    logscope.ingest(logs, logs.parent / "store")
    return logscope.open(logs.parent / "store")


@pytest.mark.parametrize("figure", ["throughput", "latency", "accuracy"])
@pytest.mark.parametrize(
    ("run", "outcome", "baseline"),
    [
        ("lasting-2026-01-06", "FAIL", "lasting-2026-01-04"),
        ("lasting-2026-01-07", "FAIL", "lasting-2026-01-04"),
        ("young-2026-01-03", "FAIL", "young-2026-01-01"),
        ("mended-2026-01-07", "PASS", "mended-2026-01-06"),
        ("lucky-2026-01-07", "PASS", "lucky-2026-01-06"),
    ],
)
def test_a_night_is_held_to_the_level_before_a_lasting_loss(store, figure, run, outcome, baseline):
    [verdict] = store.verify(f"{figure}-preserved", run=run)
    assert (verdict.verdict, verdict.baseline) == (outcome, baseline)


def test_logged_speed_serves_without_benchmarks(store):
    verdicts = {one.check: one for one in store.verify(run="lines-2026-02-03")}
    slower = verdicts["throughput-preserved"]
    assert (slower.verdict, slower.baseline) == ("FAIL", "lines-2026-02-01")
    assert "began with lines-2026-02-02" in slower.details[-1]
    assert slower.to_dict()["commands"] == [
        ["logscope", "diff", "lines-2026-02-01", "lines-2026-02-02"]
    ]


def test_a_named_baseline_accepts_the_loss(store):
    sides = {"run": "lasting-2026-01-07", "baseline": "lasting-2026-01-06"}
    assert store.verify("throughput-preserved", **sides)[0].verdict == "PASS"


def test_outside_a_job_the_baseline_must_be_named(store):
    [verdict] = store.verify("throughput-preserved", run="gamma")
    assert (verdict.verdict, verdict.reason) == ("INCONCLUSIVE", "unclear-baseline")
    assert verdict.to_dict()["commands"][0][-2:] == ["--baseline", "alpha"]


def test_a_baseline_of_some_job_is_not_doubted_for_a_faster_job(tmp_path):
    shares = {"tuned-2026-02-01": 1, "tuned-2026-02-02": 1}
    shares |= {"plain-2026-02-03": 0.6, "plain-2026-02-04": 0.6, "trial": 0.6}
    for day, (run, share) in enumerate(shares.items(), 1):
        log = ServerLog(f"2026-02-{day:02} 10:00:00", run)
        log.step_s, log.request_s = log.step_s / share, log.request_s / share
        log.boot().decode([16] * 40 + [32] * 40).write(tmp_path / "logs" / run / "server.log")
    logscope.ingest(tmp_path / "logs", tmp_path / "store")
    [verdict] = logscope.open(tmp_path / "store").verify("throughput-preserved", run="trial")
    assert (verdict.verdict, verdict.baseline) == ("PASS", "plain-2026-02-04")
