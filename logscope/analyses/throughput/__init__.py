"""How fast a run generated tokens, and how that compares with a baseline."""

from collections.abc import Iterable, Sequence
from math import exp, log
from typing import Any, NamedTuple

from logscope.analyses.load import SpeedBand, speed_bands
from logscope.analyses.throughput.comparison import (
    BENCHMARK,
    DECODE_LINES,
    STATS_LINES,
    SpeedComparison,
)
from logscope.analyses.throughput.lines import compare_lines
from logscope.analyses.throughput.results import (
    BenchmarkResult,
    by_workload,
    compare_results,
    results,
)
from logscope.runs import defaults
from logscope.runs.catalog import Arm, catalog
from logscope.sequences import grouped
from logscope.statistics.benchmark_change import Policy
from logscope.statistics.bounds import ALPHA
from logscope.store.snapshot import Selection, Snapshot
from logscope.thresholds import Thresholds

_MARGIN = Thresholds().margin
_MOST_BANDS = 8
COLUMNS = {"run": str, "basis": str, "batch_size": int, "samples": int, "tokens_per_s": float}


class Speed(NamedTuple):
    """One rank's speed in a band of batch sizes, or a whole server's under one workload."""

    basis: str
    batch_size: int | None  # the band's mean, or the benchmark's concurrency
    samples: int
    tokens_per_s: float
    workload: str = ""
    results: tuple[BenchmarkResult, ...] = ()


class Throughput(NamedTuple):
    arm: Arm
    speeds: list[Speed]
    baseline: Arm | None
    comparisons: list[SpeedComparison]


def speeds(store: Snapshot, arm: Arm) -> list[Speed]:
    """The speeds that the arm logged, by rising batch size, and then those of its benchmarks."""
    measured = [
        Speed(
            BENCHMARK,
            group[0].max_concurrency,
            len(group),
            sum(result.throughput for result in group) / len(group),
            group[0].workload,
            tuple(group),
        )
        for group in by_workload(results(store, arm))
    ]
    return _logged(store, arm) + measured


def request_speeds(store: Snapshot, arm: Arm) -> dict[int, float]:
    """The logarithm of one request's speed, in the bands of batch sizes that have the most lines."""
    return store.whole.cached(_request_speeds, arm.selections)


def _request_speeds(store: Snapshot, selections: tuple[Selection, ...]) -> dict[int, float]:
    bands = {
        band: _band(rows) for band, rows in _bands(store, catalog(store).arm(selections)).items()
    }
    commonest = sorted(bands.items(), key=lambda item: -item[1].samples)[:_MOST_BANDS]
    return {band: log(one.tokens_per_s / (one.batch_size or 1)) for band, one in commonest}


def _logged(store: Snapshot, arm: Arm) -> list[Speed]:
    return [_band(rows) for rows in _bands(store, arm).values()]


def _bands(store: Snapshot, arm: Arm) -> dict[int, list[SpeedBand]]:
    if not (store.holds("decode_batches") or store.holds("engine_stats")):
        return {}
    rows = speed_bands(store, arm)
    rows = [row for row in rows if not row.paused] or rows
    rows = sorted([row for row in rows if not row.windowed] or rows, key=lambda row: row.band)
    return grouped(rows, lambda row: row.band)


def _band(rows: list[SpeedBand]) -> Speed:
    """The geometric mean of a band's steady lines, or else of all that follow no gap."""
    rows = [row for row in rows if row.steady] or rows
    samples = sum(row.samples for row in rows)
    size = sum(row.size_sum for row in rows) / samples
    rate = size * exp(sum(row.log_rate for row in rows) / samples)
    return Speed(STATS_LINES if rows[0].windowed else DECODE_LINES, round(size), samples, rate)


def compare(
    store: Snapshot,
    run: Arm,
    baseline: Arm,
    sigma: float | None = None,
    alpha: float = ALPHA,
    margin: float = _MARGIN,
) -> list[SpeedComparison]:
    """Compare speeds on every basis that both arms have. `sigma` is the run-to-run noise, if it is known."""
    logged = _logged(store, run) and _logged(store, baseline)
    lines = compare_lines(store, run, baseline, sigma, alpha) if logged else None
    return [
        *([lines.at_margin(margin)] if lines else []),
        *compare_results(store, run, baseline, Policy(margin, alpha, sigma)),
    ]


def throughputs(
    store: Snapshot, runs: Sequence[str] = (), baselines: Sequence[str] = ()
) -> list[Throughput]:
    """The throughput of each run named; with no names, of each that shows a speed.

    Each is compared with `baselines`. A run that is named is else compared with the baseline in
    its run.toml.
    """
    known = catalog(store)
    named = known.arm(baselines) if baselines else None
    found = []
    for arm in known.each(runs):
        baseline = named or (defaults.stated_baseline(known, arm) if runs else None)
        if baseline and any(baseline.holds(*selection) for selection in arm.selections):
            baseline = None
        comparisons = compare(store, arm, baseline) if baseline else []
        found.append(Throughput(arm, speeds(store, arm), baseline, comparisons))
    return [one for one in found if runs or one.speeds] or found


def records(found: Iterable[Throughput]) -> list[dict[str, Any]]:
    """The public form: one row per run and size band or workload."""
    return [
        {
            "run": str(one.arm),
            "basis": speed.basis,
            "batch_size": speed.batch_size,
            "samples": speed.samples,
            "tokens_per_s": round(speed.tokens_per_s, 2),
        }
        for one in found
        for speed in one.speeds
    ]
