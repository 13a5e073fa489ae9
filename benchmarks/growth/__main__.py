"""Every command on inputs that grow tenfold in one dimension. The inputs are synthetic.

python -m benchmarks.growth [--dimension NAME]... [--command NAME]... [--scale 0.1]

Start-up can hide a quadratic step, so a command that costs seconds is also run on an input of a
thousandth of the size. That cost is taken off both others, which gives the net growth: about 10x
if the work is linear, and 100x if it is quadratic.
"""

import argparse
import json
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from benchmarks.growth.dimensions import DIMENSIONS
from benchmarks.harness import LOGSCOPE, Cost, measure
from logscope.checks import rules
from logscope.review.registry import ANALYSES

_MOST_GROWTH, _MOST_NET_GROWTH, _MOST_MIB = 12, 20, 500
_NOISE_S = 0.2  # a smaller difference between two processes means nothing
_MOST_CPU_S = 120  # a process is stopped then, so that a quadratic step cannot take hours
_STOPPED = -9
_OLDEST, _NEWEST = "OLDEST", "NEWEST"
COMMANDS = {
    "ingest": [],
    "diagnose": ["diagnose"],
    "verify": ["verify"],
    "all-checks": ["verify", *rules.names()],
    **{name: [name] for name in ANALYSES},
    "runs": ["runs"],
    "diff": ["diff", _OLDEST, _NEWEST],
    "sql": ["sql", "SELECT run, count(*) FROM lines GROUP BY run"],
    "report": ["report", "--redact", "--format", "html"],
    "issue": ["report", "--issue"],
    "remove": ["remove", _OLDEST],
}


class Input:
    """One size of one dimension. It is written and ingested when it is first needed."""

    def __init__(self, folder: Path, dimension: str, size: int) -> None:
        self._dimension, self._size = dimension, max(size, 2)
        self._folder = folder / f"{dimension}-{size}"

    @cached_property
    def _logs(self) -> Path:
        logs = self._folder / "logs"
        if not logs.exists():
            logs.mkdir(parents=True)
            # A child's peak memory starts from its parent's, so this process must stay small.
            with ProcessPoolExecutor(1) as writer:
                writer.submit(DIMENSIONS[self._dimension].write, logs, self._size).result()
        return logs

    @property
    def _store(self) -> Path:
        if not (self._folder / "store").exists():
            self.cost("ingest")
        return self._folder / "store"

    @cached_property
    def _runs(self) -> dict[str, str]:
        query = "SELECT run FROM runs ORDER BY position"
        asked = [*LOGSCOPE, "sql", query, "--format", "json", "--store", self._store]
        rows = json.loads(subprocess.check_output(asked))
        return {_OLDEST: rows[0]["run"], _NEWEST: rows[-1]["run"]}

    def cost(self, command: str) -> Cost:
        if command == "ingest":
            shutil.rmtree(self._folder / "store", ignore_errors=True)
            return _measure(["ingest", self._logs], self._folder / "store")
        words = [self._runs[w] if w in (_OLDEST, _NEWEST) else w for w in COMMANDS[command]]
        if command != "remove":
            return _measure(words, self._store)
        with tempfile.TemporaryDirectory(dir=self._folder) as copy:
            return _measure(words, shutil.copytree(self._store, Path(copy, "store")))


def _measure(words: list, store: Path) -> Cost:
    """A command may refuse, as `report --issue` does where nothing failed. It may not break."""
    asked = shlex.join(map(str, [*LOGSCOPE, *words, "--store", store]))
    with tempfile.NamedTemporaryFile("r") as errors:
        limited = f"ulimit -t {_MOST_CPU_S}; exec {asked} 2> {shlex.quote(errors.name)}"
        cost = measure(limited, (0, 1, 2, 3, _STOPPED))
        if "internal error" in (said := errors.read()):
            raise RuntimeError(f"{asked}: {said}")
    return cost


class Growth(NamedTuple):
    small_s: float
    large_s: float
    start_up_s: float | None  # None if the larger input adds too little to matter
    peak_mib: float

    @property
    def ratio(self) -> float:
        return self.large_s / self.small_s

    @property
    def net(self) -> float | None:
        if self.start_up_s is None:
            return None
        return (self.large_s - self.start_up_s) / max(self.small_s - self.start_up_s, _NOISE_S)

    @property
    def is_linear(self) -> bool:
        finished = self.large_s < _MOST_CPU_S - 1
        return finished and self.ratio <= _MOST_GROWTH and (self.net or 0) <= _MOST_NET_GROWTH

    @property
    def is_met(self) -> bool:
        return self.is_linear and self.peak_mib <= _MOST_MIB

    def __str__(self) -> str:
        net = f"{self.net:5.1f}x net" if self.net else ""
        return (
            f"{self.small_s:6.2f} s {self.large_s:7.2f} s {self.ratio:5.1f}x {net:10} "
            f"{self.peak_mib:5.0f} MiB"
        )


def _growth(command: str, tiny: Input, small: Input, large: Input) -> Growth:
    small_s, cost = small.cost(command).cpu_s, large.cost(command)
    matters = cost.cpu_s - small_s > _NOISE_S * (_MOST_NET_GROWTH - 1)
    return Growth(small_s, cost.cpu_s, tiny.cost(command).cpu_s if matters else None, cost.peak_mib)


def _dimension(folder: Path, name: str, commands: list[str], scale: float) -> list[Growth]:
    size = round(DIMENSIONS[name].size * scale)
    inputs = [Input(folder, name, size // part) for part in (1000, 10, 1)]
    found = []
    for command in commands:
        found.append(growth := _growth(command, *inputs))
        mark = "met " if growth.is_met else "MISS"
        print(f"{mark}  {name:<12} {size:>11,}  {command:<11} {growth}", flush=True)
    return found


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dimension", action="append", choices=DIMENSIONS, help="default: all")
    parser.add_argument("--command", action="append", choices=COMMANDS, help="default: all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("--jobs", type=int, default=2, help="dimensions measured at once")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the inputs and stores")
    options = parser.parse_args()
    names, commands = options.dimension or list(DIMENSIONS), options.command or list(COMMANDS)
    with (
        tempfile.TemporaryDirectory(prefix="logscope-") as scratch,
        ProcessPoolExecutor(options.jobs) as pool,
    ):
        folder = options.keep or Path(scratch)
        jobs = [pool.submit(_dimension, folder, name, commands, options.scale) for name in names]
        found = [growth for job in jobs for growth in job.result()]
    print(
        f"{sum(one.is_met for one in found)} of {len(found)} met. "
        f"Worst growth {max(one.ratio for one in found):.1f}x (at most {_MOST_GROWTH}x), "
        f"net {max(one.net or 0 for one in found):.1f}x (at most {_MOST_NET_GROWTH}x), "
        f"memory {max(one.peak_mib for one in found):.0f} MiB (at most {_MOST_MIB} MiB)."
    )
    return all(one.is_met for one in found)


if __name__ == "__main__":
    sys.exit(not main())
