"""How busy a server was."""

from bisect import bisect_left
from itertools import accumulate
from typing import Any

from logscope.analyses.capture import capture
from logscope.runs.catalog import Arm
from logscope.store.snapshot import Snapshot

_PERCENTILE = 0.95


def batch_load(store: Snapshot, arm: Arm) -> int | None:
    """The 95th percentile of batch size; else of the requests running, in periodic stats lines."""
    if (size := capture(store, arm).load) or not store.holds("engine_stats"):
        return size
    bands = store.whole.cached(_bands)
    seen = sorted(
        (round(row.size_sum / row.samples), row.samples)
        for run in arm.runs
        for row in bands.get(run.run, ())
        if arm.holds(row.run, row.epoch)
    )
    totals = list(accumulate(samples for _, samples in seen))
    return int(seen[bisect_left(totals, _PERCENTILE * totals[-1])][0]) if seen else None


def _bands(store: Snapshot) -> dict[str, list[Any]]:
    by_run: dict[str, list[Any]] = {}
    for row in store.query("speed_bands"):
        by_run.setdefault(row.run, []).append(row)
    return by_run
