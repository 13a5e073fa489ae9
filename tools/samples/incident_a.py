"""Incident A: corrupt output under CUDA graphs, on separate prefill and decode servers."""

from pathlib import Path

from tools.samples.sglang import ServerLog

OVERLAP = "SGLANG_OPT_USE_MULTI_STREAM_OVERLAP"
ARGS = {"model_path": "deepseek-ai/DeepSeek-V4-Flash", "tp_size": 4, "kv_cache_dtype": "bf16"}
# Batch sizes as 80 conversations arrive, overflow the graphs, and drain: size and lines.
LOAD = [(1, 22), *((size, 18) for size in range(10, 18)), (24, 30), (31, 40), (32, 60)]
LOAD += [(34, 13), (38, 14), (36, 12), (32, 50), (28, 30), (20, 22), (12, 18)]


def write(root: Path) -> None:
    # The real fix must stay the newest run of all the samples: a bare `verify` judges it.
    _run(root, "a-baseline", "2026-09-28 09:00:00", overlap=1)
    _run(root, "a-graphs-off", "2026-09-29 09:00:00", overlap=1, disable_cuda_graph=True)
    _run(root, "a-fix", "2026-09-30 09:00:00", overlap=0)


def _run(root: Path, name: str, start: str, overlap: int, **changes: object) -> None:
    folder = root / "incident-a" / name
    decode = ServerLog(start, name, **ARGS | changes, disaggregation_mode="decode", port=30001)
    decode.step_s, decode.request_s, decode.eager_s = 0.041, 0.0005, 0.09
    decode.boot()
    for size, lines in LOAD:
        decode.decode([size] * lines).request()
    decode.write(folder / "decode.log")

    prefill = ServerLog(start, f"{name} prefill", **ARGS, disaggregation_mode="prefill")
    prefill.boot(disable_cuda_graph=True)
    while prefill.now < decode.now:
        prefill.prefill().request().wait(prefill.random.uniform(4, 16))
    prefill.write(folder / "prefill.log")

    baseline = "" if name == "a-baseline" else 'baseline = "a-baseline"\n'
    (folder / "run.toml").write_text(
        f'# Synthetic.\n{baseline}timezone = "UTC"\n\n[config]\n{OVERLAP} = {overlap}\n'
    )
