"""Writes synthetic vLLM logs, for tests and benchmarks."""

import random
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from pathlib import Path
from typing import Self

from tools.samples.sglang import BANNER

API, CORE = "APIServer pid=1", "EngineCore_DP0 pid=20"
_MODES = {
    "NONE": 0,
    "PIECEWISE": 1,
    "FULL_DECODE_ONLY": (2, 0),
    "FULL_AND_PIECEWISE": (2, 1),
}


class VllmLog:
    """One server's log, written step by step. Every method returns the log."""

    def __init__(self, start: str = "2026-01-05 10:00:00", seed: object = 0) -> None:
        self.now = datetime.fromisoformat(start)
        self.random = random.Random(str(seed))
        self.lines = [BANNER]
        self.mode, self.sizes = "FULL_AND_PIECEWISE", [1, 2, 4, 8, 16, 24, 32]

    def say(self, message: str, process: str = API, level: str = "INFO") -> Self:
        self.lines.append(f"({process}) {level} {self.now:%m-%d %H:%M:%S} [module.py:7] {message}")
        return self

    def wait(self, seconds: float) -> Self:
        self.now += timedelta(seconds=seconds)
        return self

    def start(self, version: str = "0.14.1", drafts: int = 0, dp: int = 1, **args: object) -> Self:
        """Up to each engine's config."""
        self.say(f"vLLM API server version {version}")
        self.say(f"non-default args: { {'model_tag': 'synthetic-7b'} | args }").wait(12)
        speculation = (
            f"SpeculativeConfig(method='mtp', num_spec_tokens={drafts})" if drafts else None
        )
        for engine in range(dp):
            self.say(
                f"Initializing a V1 LLM engine (v{version}) with config: model='synthetic-7b', "
                f"speculative_config={speculation}, tensor_parallel_size=2, "
                f"pipeline_parallel_size=1, data_parallel_size={dp}, "
                f"enforce_eager={args.get('enforce_eager', False)}, compilation_config={{"
                f"'cudagraph_mode': <CUDAGraphMode.{self.mode}: {_MODES[self.mode]}>, "
                f"'cudagraph_capture_sizes': {self.sizes}}}",
                f"EngineCore_DP{engine} pid={20 + engine}",
            )
        return self.wait(40)

    def ready(self) -> Self:
        self.say("Starting vLLM API server 0 on http://0.0.0.0:8000")
        self.lines.append(f"({API}) INFO:     Application startup complete.")
        return self

    def stats(self, running: int, throughput: float, more: str = "") -> Self:
        throughput *= self.random.lognormvariate(0, 0.01)
        return self.wait(10).say(
            "Engine 000: Avg prompt throughput: 0.0 tokens/s, Avg generation throughput: "
            f"{throughput:.1f} tokens/s, Running: {running} reqs, Waiting: 0 reqs, {more}"
            f"GPU KV cache usage: {running * 0.8:.1f}%, Prefix cache hit rate: 0.0%"
        )

    def table(self, steps: Mapping[tuple[int, str], int]) -> Self:
        """From the count of steps for each number of tokens and runtime mode."""
        self.stats(8, 400).say("**CUDAGraph Config Settings:**").say("")
        self.say(f"- Mode: {self.mode}").say(f"- Capture sizes: {self.sizes}").say("")
        self.say("| Unpadded Tokens | Padded Tokens | Num Paddings | Runtime Mode | Count |")
        for (tokens, mode), count in steps.items():
            padded = next((size for size in self.sizes if size >= tokens), tokens)
            self.say(
                f"| {tokens:<15} | {padded:<13} | {padded - tokens:<12} | {mode:<12} | {count:<5} |"
            )
        return self

    def steps(self, sizes: Iterable[int], step_ms: float = 20) -> Self:
        for index, size in enumerate(sizes):
            took = step_ms * self.random.lognormvariate(0, 0.01)
            self.wait(took / 1000).say(
                f"Iteration({index}): 0 context requests, 0 context tokens, {size} generation "
                f"requests, {size} generation tokens, iteration elapsed time: {took:.2f} ms",
                CORE,
            )
        return self

    @property
    def text(self) -> str:
        return "\n".join(self.lines) + "\n"

    def write(self, path: Path) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.text)
        return path
