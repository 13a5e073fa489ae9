"""What the probes cost on a GPU: python -m benchmarks.probes_gpu"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack

import torch

from benchmarks.harness import target
from logscope.probes import PageCanary, RaceRecorder

TOOLS = ("nothing", "sanitizer", "recorder")


def median_ms(work: Callable[[], object], repeats: int = 30) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times)


def forward_ms(tool: str, output: str) -> float:
    layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, 0.0, batch_first=True)
    model = torch.nn.TransformerEncoder(layer, 32).to("cuda", torch.bfloat16)
    x = torch.randn(8, 128, 1024, device="cuda", dtype=torch.bfloat16)
    with ExitStack() as stack, torch.no_grad():
        if tool == "sanitizer":
            from torch.cuda._sanitizer import enable_cuda_sanitizer

            enable_cuda_sanitizer()
        elif tool == "recorder":
            stack.enter_context(RaceRecorder(output))
        # Five passes a sample, so that each bears its share of writing the recording.
        return median_ms(lambda: [model(x) for _ in range(5)], repeats=3) / 5


def main(output: str) -> bool:
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    costs = {}
    for tool in TOOLS:  # a process each, since the sanitizer cannot be turned off
        command = [sys.executable, "-m", "benchmarks.probes_gpu", tool]
        costs[tool] = float(subprocess.check_output(command))
        print(f"32-layer forward pass, with {tool}: {costs[tool]:.1f} ms")
    cache = torch.randn(8192, 64, 1024, device="cuda", dtype=torch.bfloat16)
    with PageCanary(cache, output) as canary:
        print(f"canary, 1 GiB in 8,192 pages: {median_ms(lambda: canary.check([])):.1f} ms a step")
    return target("recorder / sanitizer", costs["recorder"] / costs["sanitizer"], 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1:] and sys.argv[1] in TOOLS:
            print(forward_ms(sys.argv[1], scratch))
        else:
            sys.exit(not main(scratch))
