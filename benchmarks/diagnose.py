"""`diagnose`: on a small log, on a growing store, and on a flood of tracebacks.

Run it with `python -m benchmarks.diagnose`. The logs are synthetic.
"""

import argparse
import shutil
import sys
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks.harness import LOGSCOPE, interleaved, measure, target

_DECODE = (
    "Decode batch, #running-req: {size}, #token: 9000, token usage: 0.50, cuda graph: True, "
    "gen throughput (token/s): 900.00, #queue-req: 0"
)
_ROUTINE = (
    "Cache flushed successfully!",
    "KV cache pool is full. Retract requests. #retracted_reqs: 2",
)
_FRAME = '  File "/app/sglang/srt/managers/scheduler.py", line {0}, in step{0}\n    run(batch)\n'
_BOOT = "[2026-01-01 00:00:00] server_args=ServerArgs(model_path='m', tp_size=1)\n"


def _traceback(stamp: str, header: str, exception: str) -> str:
    frames = "".join(_FRAME.format(depth) for depth in range(3))
    return f"[{stamp}] {header}Traceback (most recent call last):\n{frames}{exception}\n"


def _stamp(second: int) -> str:
    return str(datetime(2026, 1, 1) + timedelta(seconds=second))


def write_serving(path: Path, size: int) -> None:
    """A server at work, with routine events on 2% of its lines, that ends in a crash."""
    lines = [
        _ROUTINE[n // 50] if n % 50 == 0 else _DECODE.format(size=n % 32 + 1) for n in range(100)
    ]
    block, second = "".join(f"[@] {line}\n" for line in lines), 0
    with path.open("w") as file:
        written = file.write(_BOOT)
        while written < size:
            second += 5
            written += file.write(block.replace("@", _stamp(second)))
        file.write(_traceback(_stamp(second), "Scheduler hit an exception: ", "KeyError: 7"))


def write_tracebacks(path: Path, number: int) -> None:
    with path.open("w") as file:
        file.write(_BOOT)
        for n in range(number):
            file.write(_traceback(_stamp(n // 50), "", f"ValueError: request {n:x} is malformed"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a tenth of the size")
    parser.add_argument("--large-mb", type=int, default=1000, help="the larger store; try 10000")
    options = parser.parse_args()
    scale = 10 if options.quick else 1
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        log = folder / "server.log"
        write_serving(log, 200_000)
        small = interleaved(
            {
                "import polars and DuckDB": lambda: measure(
                    [sys.executable, "-c", "import polars, duckdb"]
                ),
                "diagnose a log of 200 KB": lambda: measure([*LOGSCOPE, "diagnose", log]),
            },
            repeats=5,
        )
        sizes = (100 // scale, options.large_mb // scale)
        for size in sizes:
            write_serving(log, size * 10**6)
            measure([*LOGSCOPE, "ingest", log, "--store", folder / str(size)])
        stores = interleaved(
            {
                f"diagnose a store of {size:,} MB": lambda size=size: measure(
                    [*LOGSCOPE, "diagnose", "--store", folder / str(size)]
                )
                for size in sizes
            }
        )
        for size in sizes:
            shutil.rmtree(folder / str(size))
        floods = {}
        for number in (100_000 // scale, 1_000_000 // scale):
            write_tracebacks(log, number)
            job = {f"diagnose {number:,} tracebacks": lambda: measure([*LOGSCOPE, "diagnose", log])}
            floods |= interleaved(job, repeats=1)
    met = [
        target(what, second.cpu_s / first.cpu_s, most)
        for what, (first, second), most in (
            ("a small log, over the imports", small.values(), 3.5),
            ("the larger store, over the smaller", stores.values(), 2),
            ("ten times the tracebacks", floods.values(), 11),
        )
    ]
    met.append(target("their peak memory", max(c.peak_mib for c in floods.values()), 500, " MiB"))
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
