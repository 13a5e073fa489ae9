"""Incident A: corrupt output under CUDA graphs, on separate prefill and decode servers."""

import json
import random
from collections.abc import Iterator
from datetime import datetime
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from tools.samples.responses import DAMAGES, conversation, write_lines
from tools.samples.sglang import ServerLog

OVERLAP = "SGLANG_OPT_USE_MULTI_STREAM_OVERLAP"
ARGS = {
    "model_path": "deepseek-ai/DeepSeek-V4-Flash",
    "tp_size": 4,
    "kv_cache_dtype": "bf16",
    "mem_fraction_static": 0.8,
}
STATED = {OVERLAP: 1, "index_read_kernel": "fused", "dependent_launch": "on"}  # in run.toml
CONVERSATIONS = 80
# Batch sizes as 80 conversations arrive, overflow the graphs, and drain: size and lines.
LOAD = [(1, 22), *((size, 18) for size in range(10, 18)), (24, 30), (31, 40), (32, 60)]
LOAD += [(34, 13), (38, 14), (36, 12), (32, 50), (28, 30), (20, 22), (12, 18)]
BRIEF_LOAD = [(size, lines // 4) for size, lines in LOAD]


class Experiment(NamedTuple):
    name: str
    start: str
    corrupt: int
    changes: dict[str, object]
    load: list[tuple[int, int]] = BRIEF_LOAD
    concurrency: int = CONVERSATIONS


EXPERIMENTS = (
    Experiment("a-baseline", "2026-09-28 09:00:00", 12, {}, LOAD),
    # Four suspects that turn out not to matter.
    Experiment("a-other-kernel", "2026-09-28 11:00:00", 14, {"index_read_kernel": "reference"}),
    Experiment("a-no-pdl", "2026-09-28 12:00:00", 12, {"dependent_launch": "off"}),
    Experiment("a-larger-pool", "2026-09-28 13:00:00", 13, {"mem_fraction_static": 0.9}),
    Experiment("a-no-transfer", "2026-09-28 14:00:00", 14, {"disaggregation_mode": "null"}),
    # Four that do.
    Experiment("a-fp8", "2026-09-28 15:00:00", 0, {"kv_cache_dtype": "fp8_e4m3"}),
    Experiment("a-one-at-a-time", "2026-09-28 16:00:00", 0, {}, [(1, 160)], concurrency=1),
    Experiment("a-graphs-off", "2026-09-29 09:00:00", 0, {"disable_cuda_graph": True}, LOAD),
    # The real fix must stay the newest run of all the samples: a bare `verify` judges it.
    Experiment("a-fix", "2026-09-30 09:00:00", 0, {OVERLAP: 0}, LOAD),
)


def write(root: Path) -> None:
    for experiment in EXPERIMENTS:
        _run(root / "incident-a" / experiment.name, experiment)


def _run(folder: Path, experiment: Experiment) -> None:
    name, start, _, changes, load, _ = experiment
    args = ARGS | {key: value for key, value in changes.items() if key not in STATED}
    unified = "disaggregation_mode" in args
    decode = ServerLog(start, name, **{"disaggregation_mode": "decode"} | args, port=30001)
    decode.step_s, decode.request_s, decode.eager_s = 0.041, 0.0005, 0.09
    decode.boot()
    moments = []
    for size, lines in load:
        moments += [(decode.decode([size]).now, size) for _ in range(lines)]
        decode.request()
    decode.write(folder / ("server.log" if unified else "decode.log"))

    if not unified:
        prefill = ServerLog(start, f"{name} prefill", **args, disaggregation_mode="prefill")
        prefill.boot(disable_cuda_graph=True)
        while prefill.now < decode.now:
            prefill.prefill().request().wait(prefill.random.uniform(4, 16))
        prefill.write(folder / "prefill.log")

    responses = sorted(_responses(experiment, moments), key=lambda record: record["created"])
    write_lines(folder / "responses.jsonl", responses)
    baseline = "" if name == "a-baseline" else 'baseline = "a-baseline"\n'
    stated = "".join(f"{k} = {json.dumps(changes.get(k, v))}\n" for k, v in STATED.items())
    (folder / "run.toml").write_text(
        f'# Synthetic.\n{baseline}timezone = "UTC"\n\n[config]\n{stated}'
    )


def _responses(experiment: Experiment, moments: list[tuple[datetime, int]]) -> Iterator[dict]:
    """Only a conversation that runs in a replayed graph, beside others, can be damaged."""
    chance = random.Random(experiment.name)
    starts = sorted(chance.sample(moments[:-3], CONVERSATIONS))
    exposed = [at for at, (_, size) in enumerate(starts) if 1 < size <= 32]
    damaged = dict(zip(sorted(chance.sample(exposed, experiment.corrupt)), cycle(DAMAGES)))
    for at, (start, _) in enumerate(starts):
        yield from conversation(
            chance, f"c{at:02}", start, damaged.get(at), concurrency=experiment.concurrency
        )
