"""Accuracy, latency and throughput against a job's history. All results here are synthetic."""

import json

import pytest

import logscope
from logscope.statistics import noise
from logscope.statistics.benchmark_change import Policy, Source, estimate
from tools.samples.sglang import ServerLog

RETRACTION = "KV cache pool is full. Retract requests. #retracted_reqs: 1"


def gsm8k(score, invalid=0.0, questions=1319, tokens=900.0):
    bar = f"100%|███| {questions}/{questions} [01:00<00:00, 9.00it/s]\n" if questions else ""
    return (
        f"{bar}Accuracy: {score:.3f}\nInvalid: {invalid:.3f}\nLatency: {60 + score:.3f} s\n"
        f"Output throughput: {tokens:.3f} token/s\n"
    )


def bench(rate=500.0, ttft=100.0, tail=200.0, load=16, **more):
    figures = {"output_throughput": rate, "median_ttft_ms": ttft, "p99_ttft_ms": tail}
    return json.dumps({"max_concurrency": load, "completed": 200, **figures, **more}) + "\n"


def mmlu(score):
    task = {"acc,none": score, "acc_stderr,none": 0.004}
    return json.dumps({"results": {"mmlu": task}, "n-samples": {"mmlu": {"effective": 14042}}})


def garbling_server():
    log = ServerLog("2026-01-05 10:00:00").boot().decode([8] * 20)
    for _ in range(30):
        log.say(RETRACTION).decode([8])
    return log.text


RUNS = {
    "base": {"eval.log": gsm8k(0.94), "bench.jsonl": bench()},
    "same": {"eval.log": gsm8k(0.938), "bench.jsonl": bench(501, 101, 203)},
    "worse": {"eval.log": gsm8k(0.85), "bench.jsonl": bench(220, 400)},
    "small": {"eval.log": gsm8k(0.95, questions=20)},
    "uncounted": {"eval.log": gsm8k(0.94, questions=None)},
    "refused": {"eval.log": gsm8k(0, 1, tokens=0)},
    "defaulted": {"eval.log": gsm8k(0.94) + "Run 2: Accuracy: 0.000\nAccuracy: 0.000\nDone\n"},
    "weak": {"eval.log": gsm8k(0.02, 0.17)},
    "garbled": {"eval.log": gsm8k(0, 0.99), "server.log": garbling_server()},
    "other": {"results.json": mmlu(0.8)},
    "two": {"eval.log": gsm8k(0.941), "results.json": mmlu(0.801)},
    "cold": {"bench.jsonl": bench(ttft=600) + bench(550, 100) + bench(551, 101)},
    "once": {"bench.jsonl": bench(ttft=602)},
}
for day, drift in enumerate((0, 0.004, -0.002, 0.002), 1):
    RUNS[f"night-2026010{day}"] = {
        "eval.log": gsm8k(0.667 + drift),
        "bench.jsonl": bench(500 * (1 + drift), 100 * (1 + drift)) + bench(60 + drift, load=1),
    }
RUNS["night-20260105"] = {"eval.log": gsm8k(0.62), "bench.jsonl": bench(450, tail=320)}
RUNS["night-20260106"] = {"eval.log": gsm8k(0.25), "bench.jsonl": bench(449, tail=321, failed=50)}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    for run, files in RUNS.items():
        (folder / "logs" / run).mkdir(parents=True)
        for name, text in (files | {"run.toml": "", "gpu.csv": "gpu,watts\n0,310\n"}).items():
            (folder / "logs" / run / name).write_text(text)
    logscope.ingest(folder / "logs", folder / "store")
    return logscope.open(folder / "store")


@pytest.mark.parametrize(
    ("check", "run", "baseline", "reason"),
    [
        ("accuracy", "same", "base", "within-margin"),
        ("accuracy", "defaulted", "base", "within-margin"),
        ("accuracy", "worse", "base", "less-accurate"),
        ("accuracy", "small", "base", "interval-too-wide"),
        ("accuracy", "uncounted", "base", "questions-unknown"),
        ("accuracy", "refused", "base", "failed-requests"),
        ("accuracy", "garbled", "base", "collapsed"),
        ("accuracy", "same", "garbled", "baseline-too-low"),
        ("accuracy", "other", "base", "other-task"),
        ("accuracy", "same", "two", "not-measured"),
        ("accuracy", "night-20260103", None, "interval-too-wide"),
        ("accuracy", "night-20260104", None, "within-margin"),
        ("accuracy", "night-20260106", None, "collapsed"),
        ("throughput", "same", "base", "too-few-runs"),
        ("throughput", "worse", "base", "slower"),
        ("throughput", "night-20260104", None, "within-margin"),
        ("throughput", "night-20260105", None, "slower"),
        ("throughput", "same", [f"night-2026010{day}" for day in (1, 2, 3)], "within-margin"),
        ("latency", "same", "base", "too-few-runs"),
        ("latency", "worse", "base", "slower"),
        ("latency", "once", "cold", "interval-too-wide"),
        ("latency", "night-20260104", None, "within-margin"),
        ("latency", "night-20260105", None, "slower"),
        ("latency", "night-20260106", "night-20260105", "failed-requests"),
        ("latency", "night-20260106", None, "slower"),
        ("latency", "same", [f"night-2026010{day}" for day in (1, 2, 3)], "not-measured"),
        ("latency", "small", "base", "no-latency"),
    ],
)
def test_verdicts(store, check, run, baseline, reason):
    against = {"baseline": baseline} if baseline else {}
    assert store.verify(f"{check}-preserved", run=run, **against)[0].reason == reason


def test_a_gross_loss_names_its_assumption_and_a_short_job_its_need(store):
    [gross] = store.verify("throughput-preserved", run="worse", baseline="base")
    assert gross.numbers["sigma"] == 0.1 and "10%" in gross.assumptions[0]
    [early] = store.verify("latency-preserved", run="night-20260102")
    assert early.reason == "too-few-runs" and "2 more runs" in early.summary


@pytest.mark.parametrize(
    ("limit", "reason"),
    [
        ({"max_p99_ttft_ms": 150}, "over-limit"),
        ({"max_p99_ttft_ms": 250}, "within-limits"),
        ({"max_itl_ms": 50}, "not-measured"),
    ],
)
def test_limits_need_no_baseline(store, limit, reason):
    assert store.verify("latency-preserved", run="base", **limit)[0].reason == reason


def test_a_bare_verify_takes_only_a_fail(store):
    def judged(run):
        return {v.check: v.verdict for v in store.verify(run=run, baseline="base")}

    assert judged("worse")["accuracy-preserved"] == judged("worse")["latency-preserved"] == "FAIL"
    assert "latency-preserved" not in judged("same")


def test_only_a_collapse_is_bad_output(store):
    bad = store.sql("SELECT run FROM runs WHERE outcome = 'bad-output' ORDER BY run")
    assert bad["run"].to_list() == ["garbled", "night-20260106"]


def test_a_collapse_explains_the_retractions(store):
    names = [
        row["reason"] for row in store.diagnose(run="garbled").to_dicts() if not row["echo_of"]
    ]
    assert names[0] == "accuracy-collapsed" and "kv-pool-full" not in names


def test_a_step_in_the_history_is_no_noise():
    steady = [0.0, 0.004, -0.002, 0.002]
    found = noise.of_series(steady + [value - 0.25 for value in steady], 0.05)
    assert found.sigma == pytest.approx(0.0034, abs=1e-4)


def test_a_job_that_is_noisier_than_any_seen_is_not_failed_on_the_assumption():
    history = [0.0, 0.4, -0.1, 0.35, 0.0, 0.4]
    found = estimate([[0.4]], [[0.0]], history, Policy(0.05, 0.05, None))
    assert found.source == Source.HISTORY and found.change.high > -0.05
