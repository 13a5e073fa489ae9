"""What metrics show: bottlenecks, exact graph totals and stopped ranks. The scrapes are synthetic."""

import json
from dataclasses import replace
from datetime import datetime, timedelta
from math import inf

import pytest

import logscope
from logscope.analyses.bottleneck.bottlenecks import bottleneck
from logscope.analyses.metrics.latencies import quantile
from logscope.render.charts import bottleneck as chart
from logscope.runs.catalog import catalog
from logscope.store.snapshot import open_snapshot
from tools.samples.sglang import ServerLog

START = datetime(2026, 1, 5, 10)


def vllm(step, running=4, waiting=0, usage=0.2, wait_s=0.001, token_s=None, labels=""):
    """A server that has finished 30 requests in each of `step` intervals."""
    done = 30 * step
    values = {
        "num_requests_running": running,
        "num_requests_waiting": waiting,
        "gpu_cache_usage_perc": usage,
        "generation_tokens_total": 100 * done,
        "request_queue_time_seconds_sum": wait_s * done,
        "request_queue_time_seconds_count": done,
        "inter_token_latency_seconds_sum": token_s or 2 * done,
        "inter_token_latency_seconds_count": 100 * done,
        "kv_cache_usage_perc": "NaN",
    }
    return "".join(f'vllm:{k}{{engine="0"{labels}}} {v}\n' for k, v in values.items())


def sglang(name, values, labels=""):
    return "".join(
        f'sglang:{name}{{tp_rank="{rank}"{labels}}} {value}\n' for rank, value in enumerate(values)
    )


def dcgm(throttled):
    gpus = [(0, 1980, 4, 99), (1, *((900, 0x40) if throttled else (1980, 4)), 99), (2, 300, 1, 0)]
    return "".join(
        f'DCGM_FI_DEV_{name}{{gpu="{gpu}",Hostname="a"}} {value}\n'
        for gpu, *values in gpus
        for name, value in zip(
            ("SM_CLOCK", "CLOCK_THROTTLE_REASONS", "GPU_UTIL"), values, strict=True
        )
    )


def series(texts, prefix="", start=START):
    times = (start + timedelta(seconds=15 * at) for at in range(len(texts)))
    return {f"{prefix}{t:%Y%m%dT%H%M%S}.prom": text for t, text in zip(times, texts, strict=True)}


def queries(texts):
    """The answers of a query for each metric, whose grids of times are a second apart."""
    files = {}
    for number, line in enumerate(texts[0].splitlines()):
        name = line.partition("{")[0]
        values = [text.splitlines()[number].split()[-1] for text in texts]
        points = [[1767607200 + number + 15 * at, value] for at, value in enumerate(values)]
        result = [{"metric": {"__name__": name, "pod": "p"}, "values": points}]
        files[f"{name[5:]}.json"] = json.dumps({"data": {"resultType": "matrix", "result": result}})
    return files


def prefill_server(queue_s, transfer_s):
    role, stage = ',engine_type="prefill"', "per_stage_req_latency_seconds"
    sending = role + ',stage="prefill_transfer_kv_cache"'
    return (
        sglang("queue_time_seconds_sum", [100 * queue_s] * 2, role)
        + sglang("queue_time_seconds_count", [100] * 2, role)
        + sglang(f"{stage}_sum", [100 * transfer_s] * 2, sending)
        + sglang(f"{stage}_count", [100] * 2, sending)
    )


AT_CAP = [vllm(step, 64, 30, wait_s=4) for step in range(1, 8)]
SLOWER = [vllm(n, token_s=60 * n + 120 * max(0, n - 8)) for n in range(1, 15)]
CASES = {
    "keeps-up": (series([vllm(step) for step in range(1, 8)]), "none"),
    "arrivals": (series([vllm(step, waiting=3) for step in range(1, 8)]), "none"),
    "at-cap": (series(AT_CAP), "batch-limit"),
    "restarted": (series(AT_CAP[3:] + AT_CAP[:4]), "batch-limit"),
    "cut": (series([*AT_CAP[:3], AT_CAP[3][:170], *AT_CAP[4:]]), "batch-limit"),
    "one-file": ({"all.txt": "".join(AT_CAP)}, "batch-limit"),
    "numbered": ({f"{9 - n}.prom": text for n, text in enumerate(AT_CAP)}, "batch-limit"),
    "queried": (queries(AT_CAP), "batch-limit"),
    "single-at-cap": ({"m.txt": AT_CAP[3]}, "batch-limit"),
    "single-full": ({"m.txt": vllm(5, 20, 30, usage=0.99)}, "kv-cache"),
    "single-drained": ({"m.txt": vllm(5, 0, usage=0, wait_s=9)}, "batch-limit"),
    "single-recovered": ({"m.txt": vllm(5, wait_s=9)}, "none"),
    "single-no-queue": ({"m.txt": vllm(5).splitlines(keepends=True)[0]}, "unknown"),
    "single-prefill": ({"m.txt": prefill_server(3, 0.5)}, "prefill"),
    "single-transfer": ({"m.txt": prefill_server(0.1, 5)}, "kv-transfer"),
    "two-pods": (
        series(AT_CAP, "pod-0_") | series([vllm(step) for step in range(1, 8)], "pod-1_"),
        "imbalance",
    ),
    "throttled": (series(SLOWER) | series([dcgm(n > 7) for n in range(14)], "dcgm_"), "slow-steps"),
}


def passes(captured, eager):
    modes = {"decode_cuda_graph": captured, "decode_none": eager}
    return "".join(
        sglang("cuda_graph_passes_total", [n, n], f',mode="{mode}"') for mode, n in modes.items()
    )


def logged(sizes, scrapes):
    log = ServerLog(START).boot().decode(sizes)
    return {"server.log": log.text, **series(scrapes, start=log.now)}


def hung(counts):
    log = ServerLog(START, tp_size=2).boot().decode([4] * 20)
    scrapes = [sglang("scheduler_iterations_total", one) for one in ([5, 5], counts, counts)]
    files = series(scrapes, start=log.now - timedelta(seconds=5))
    log.wait(310)
    for rank in ("TP0", "TP1"):
        log.say("Watchdog timeout (self.watchdog_timeout=300)", rank)
    return {"server.log": log.text, **files}


OTHERS = {
    "all-captured": logged([8, 32] * 20, [passes(1600, 0)]),
    "eager-unseen": logged([8, 32] * 20, [passes(1000, 600)]),
    "eager-above": logged([32, 40] * 20, [passes(800, 800)]),
    "passes-alone": series([passes(700, 5), passes(900, 5), passes(100, 1)]),
    "rank-behind": hung([901, 900]),
    "ranks-level": hung([900, 900]),
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    root = tmp_path_factory.mktemp("metrics")
    for run, files in ({run: case[0] for run, case in CASES.items()} | OTHERS).items():
        (root / "in" / run).mkdir(parents=True)
        for name, text in {**files, "run.toml": f'name = "{run}"\n'}.items():
            (root / "in" / run / name).write_text(text)
    logscope.ingest(root / "in", root / "store")
    return logscope.open(root / "store")


@pytest.fixture(scope="module")
def limits(store):
    return {row["run"]: row for row in store.bottleneck().to_dicts()}


def test_scrapes_alone_name_the_limit(limits):
    assert {run: limits[run]["limit"] for run in CASES} == {r: c[1] for r, c in CASES.items()}


@pytest.mark.parametrize("run", ["at-cap", "restarted", "cut", "one-file", "numbered", "queried"])
def test_the_wait_is_the_measured_one(limits, run):
    assert (limits[run]["wait_s"], limits[run]["wait_basis"]) == (4, "measured")


def test_a_restart_loses_no_request_and_tp_ranks_count_once(limits):
    assert limits["restarted"]["latencies"][0]["events"] == 30 * 7
    assert limits["single-prefill"]["latencies"][0]["events"] == 100


def test_a_single_scrape_names_the_other_limit_that_fits_and_its_time(limits):
    assert limits["single-at-cap"]["alternative"] == "prefill"
    assert "--max-num-seqs" in limits["single-at-cap"]["next_step"]
    assert "memory" not in limits["single-drained"]["next_step"]
    assert "date" in limits["single-at-cap"]["scrape_times"]
    assert limits["queried"]["scrape_times"] is None


def test_a_throttled_gpu_is_named_and_an_idle_or_power_capped_one_is_not(limits):
    assert limits["throttled"]["slow_gpus"] == ["1 on a"]


def test_quantiles_are_interpolated_only_between_two_bounds():
    buckets = {1: 10, 2: 30, 4: 90, inf: 100}
    assert [quantile(share, buckets) for share in (0.05, 0.2, 0.6, 0.99)] == [None, 1.5, 3, None]


@pytest.mark.parametrize(
    ("run", "reason"),
    [
        ("all-captured", "present"),
        ("eager-above", "present"),
        ("eager-unseen", "eager-passes-unseen"),
    ],
)
def test_only_eager_passes_that_the_log_missed_withhold_a_pass(store, run, reason):
    [verdict] = store.verify("capture-preserved", run=run)
    assert verdict.reason.replace("preserved", "present") == reason


def test_passes_alone_give_totals_across_a_restart_and_never_a_pass(store, cli):
    assert store.verify("capture-preserved", run="passes-alone")[0].verdict == "INCONCLUSIVE"
    assert "1,000 of 1,006" in cli("capture", "--run", "passes-alone", "--store", store.path).out


def test_the_rank_whose_loop_stopped_behind_is_the_suspect(store):
    suspects = dict(store.hangs().select("run", "suspects").rows())
    assert suspects == {"rank-behind": [1], "ranks-level": []}


def test_real_scrapes_agree_with_their_manifest_and_the_recorded_phases(shared, ingested):
    lab = shared / "recordings" / "lab" / "phases"
    folders = ("sglang_pd_c16", "sglang_pd_c32", "vllm_series")
    store = ingested(
        lab / "logs" / "metrics", *(shared / "corpus" / "metrics" / f for f in folders)
    )
    found = {row["run"]: row for row in store.bottleneck().to_dicts()}
    assert [found[name]["limit"] for name in folders] == ["prefill", "prefill", "none"]
    assert found["sglang_pd_c32"]["wait_s"] == pytest.approx(9.584, abs=0.001)
    phases = [one["phase"] for one in json.loads((lab / "truth.json").read_text())]
    assert [one["limit"] for one in found["metrics"]["stretches"]] == phases


def test_a_server_has_one_line_in_the_chart_though_its_log_and_metrics_name_it_apart(store):
    snapshot = open_snapshot(store.path)
    found = bottleneck(snapshot, catalog(snapshot).arm("at-cap"))
    found = replace(found, measured=[window._replace(server="x") for window in found.measured])
    rows = [row for row in chart.rows(found, 32) if "rank" in row]
    assert "Time between tokens, ms" in {row["part"] for row in rows}
    assert len({row["rank"] for row in rows}) == 1
