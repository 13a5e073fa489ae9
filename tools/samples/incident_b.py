"""Incident B: all 16 ranks of a two-node server hang at once. Each experiment is a run."""

import json
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from tools.samples.hanging import decode, fail_health, time_out
from tools.samples.sglang import ServerLog

ARGS = {
    "model_path": "/models/synthetic-moe",
    "tp_size": 16,
    "nnodes": 2,
    "dist_init_addr": "192.0.2.1:5000",
    "cuda_graph_max_bs": 128,
    "enable_memory_saver": False,
    "enable_tp_lm_head_all_to_all": False,
    "decode_log_interval": 240,  # keeps five hours small
}
CONFIG = {
    "NCCL_GRAPH_REGISTER": 1,  # NCCL's default, written out
    "NCCL_PXN_DISABLE": 0,
    "NCCL_NET_GDR_LEVEL": "unset",
    "narrow_guard": False,
    "concurrency": 160,
}
BASELINE = "b-register-on"
LINE_S, CYCLE_S, BATCH = 7.5, 120, 128


class Experiment(NamedTuple):
    name: str
    minutes: int
    hangs: bool
    changes: dict[str, object]
    nccl: str = "2.30.7"


OFF = {"NCCL_GRAPH_REGISTER": 0}
EXPERIMENTS = (
    Experiment(BASELINE, 7, True, {}),
    Experiment("b-narrow-guard", 9, True, {"narrow_guard": True}),
    Experiment("b-no-pxn", 7, True, {"NCCL_PXN_DISABLE": 1}),
    Experiment("b-no-gdr", 50, False, {"NCCL_NET_GDR_LEVEL": 0}),
    Experiment("b-new-nccl-on", 5, True, {}, "2.32.3"),
    Experiment("b-new-nccl-off", 90, False, OFF, "2.32.3"),
    Experiment("b-register-off", 300, False, OFF),
)


def write(root: Path) -> None:
    for day, experiment in enumerate(EXPERIMENTS, 10):
        _run(root / "incident-b" / experiment.name, f"2026-09-{day} 09:00:00", experiment)
    for name, tokens, changes in (("on", 2_060_061, {}), ("off", 2_066_577, OFF)):
        folder = root / "incident-b" / f"b-speed-{name}"
        _settings(folder, changes, "b-speed-on" if changes else None)
        total = {"backend": "sglang", "tag": "synthetic", "max_concurrency": 160, "duration": 600}
        (folder / "bench.jsonl").write_text(
            json.dumps(total | {"total_output_tokens": tokens}) + "\n"
        )


def _run(folder: Path, start: str, experiment: Experiment) -> None:
    config = CONFIG | experiment.changes
    head, other = nodes = [
        ServerLog(start, (experiment.name, n), **ARGS, node_rank=n) for n in (0, 1)
    ]
    for number, log in enumerate(nodes):
        log.boot(ready=False)
        writer = f"node{number}:{4100 + 8 * number}:{4100 + 8 * number} [0] NCCL INFO"
        log.lines.append(f"{writer} NCCL version {experiment.nccl}+cuda13.0")
        for key in ("NCCL_GRAPH_REGISTER", "NCCL_PXN_DISABLE"):
            log.lines.append(f"{writer} {key} set by environment to {config[key]}.")
    _serve(head.ready(), experiment.minutes)
    if experiment.hangs:
        other.now = head.now + timedelta(seconds=371)
        fail_health(head, 3, 120).wait(11)
        for number, log in enumerate(nodes):
            time_out(log, range(8 * number, 8 * number + 8), size=BATCH).wait(5)
            log.say(
                "SIGQUIT received. signum=None, frame=None. It usually means one child failed.",
                None,
            )
    _settings(folder, experiment.changes, None if experiment.name == BASELINE else BASELINE)
    for number, log in enumerate(nodes):
        log.write(folder / f"node{number}.log")


def _serve(log: ServerLog, minutes: int) -> None:
    """160 requests keep the batch full, and every two minutes the cache is flushed in a pause."""
    decode(log.prefill(), BATCH, 160 - BATCH)
    for line in range(1, round(minutes * 60 / LINE_S) + 1):
        if line * LINE_S % CYCLE_S == 0:
            log.request("POST /pause_generation").wait(1).say("Cache flushed successfully!")
            log.request("POST /flush_cache").wait(1).request("POST /continue_generation")
            log.prefill().wait(-2)
        decode(log.wait(LINE_S), BATCH, 160 - BATCH)


def _settings(folder: Path, changes: dict[str, object], baseline: str | None) -> None:
    lines = ["# Synthetic.", *([f'baseline = "{baseline}"'] if baseline else [])]
    lines += ['timezone = "UTC"', "", "[config]"]
    lines += [f"{key} = {json.dumps(value)}" for key, value in (CONFIG | changes).items()]
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "run.toml").write_text("\n".join(lines) + "\n")
