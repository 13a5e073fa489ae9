"""Times whole processes side by side, since only ratios from interleaved runs mean anything."""

import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

LOGSCOPE = (sys.executable, "-m", "logscope")
_SAMPLE_S = 0.3  # a sample takes about 10 ms of a core from the processes that are timed


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_mib: float


def measure(command: str | Sequence[object], codes: Sequence[int] = (0, 1, 3)) -> Cost:
    """The cost of one process and those it waits for. A string is run by the shell."""
    words = ["sh", "-c", command] if isinstance(command, str) else [str(word) for word in command]
    start = time.perf_counter()
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL)
    memory = _MemoryOfAll(process.pid)
    _, status, usage = os.wait4(process.pid, 0)
    wall_s = time.perf_counter() - start
    peak_mib = max(usage.ru_maxrss / 1024, memory.peak_mib())
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in codes:
        raise SystemExit(f"{words} exited with {process.returncode}")
    return Cost(usage.ru_utime + usage.ru_stime, wall_s, peak_mib)


class _MemoryOfAll:
    """Samples the memory of a process and its children together. Pages that they share count once."""

    def __init__(self, pid: int) -> None:
        self._process = psutil.Process(pid)
        self._peak = 0
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._sample)
        self._thread.start()

    def peak_mib(self) -> float:
        """Stop sampling. The result is 0 for a process without children, whose peak the kernel knows."""
        self._ended.set()
        self._thread.join()
        return self._peak / 2**20

    def _sample(self) -> None:
        while not self._ended.wait(_SAMPLE_S):
            with suppress(psutil.Error):  # one of them has just ended
                if children := self._process.children(recursive=True):
                    together = sum(one.memory_full_info().pss for one in (self._process, *children))
                    self._peak = max(self._peak, together)


def interleaved(jobs: Mapping[str, Callable[[], Cost]], repeats: int = 3) -> dict[str, Cost]:
    """Run the jobs in turn, `repeats` times over; print and return each one's medians."""
    rounds = [{name: job() for name, job in jobs.items()} for _ in range(repeats)]
    costs = {
        name: Cost(*map(statistics.median, zip(*(costs[name] for costs in rounds), strict=True)))
        for name in jobs
    }
    for name, cost in costs.items():
        print(
            f"{name:<48} {cost.cpu_s:8.2f} s CPU {cost.wall_s:8.2f} s wall {cost.peak_mib:7.0f} MiB"
        )
    return costs


def target(name: str, value: float, most: float, unit: str = "x") -> bool:
    """Print a figure beside the most that it may be."""
    print(
        f"{'met ' if value <= most else 'MISS'}  {name}: {value:.3g}{unit} (at most {most:g}{unit})"
    )
    return value <= most
