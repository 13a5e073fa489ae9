"""Time under load, hangs in that time, and what they say about the config."""

from bisect import insort
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import cache
from math import fsum
from typing import NamedTuple

from logscope.analyses.factors import Attribution, Measure, Pool, Tally, against_config
from logscope.analyses.incidents.activity import activity
from logscope.analyses.incidents.hangs import hangs_of
from logscope.analyses.incidents.hangs.values import Hang, State
from logscope.analyses.load import batch_load
from logscope.runs.catalog import Arm, catalog
from logscope.sequences import between
from logscope.statistics.soak import LEAST_S_PER_HANG, chance, soak_needed
from logscope.store.snapshot import Snapshot
from logscope.thresholds import Thresholds
from logscope.wording import duration
from logscope_parsers.engines.engine import integer

_ONE_INCIDENT = timedelta(minutes=15)
_OTHER_SIDE: dict[str | None, str] = {"prefill": "decode", "decode": "prefill"}


class Soak(NamedTuple):
    """An arm's hangs, and its time under load."""

    hangs: list[Hang]
    boots_s: list[float]  # each server's time under load

    @property
    def load_s(self) -> float:
        """Many hangs come before any measurable load, so each counts for a minute at least."""
        return sum(self.boots_s) + sum(
            max(0, LEAST_S_PER_HANG - hang.load_s) for hang in self.hangs
        )

    @property
    def longest_to_hang_s(self) -> float:
        return max((hang.load_s for hang in self.hangs), default=0)


def soak(store: Snapshot, arm: Arm) -> Soak:
    """A prefill server works for the decode side, so its time counts only where it is alone."""
    counted = [boot for boot in arm.boots if boot.role != "prefill"] or arm.boots
    seconds = [
        fsum(
            interval.load_s
            for interval in activity(store).intervals(boot.boot_id)
            if arm.holds(boot.run, interval.epoch)
        )
        for boot in counted
    ]
    hung = [hang for hang in hangs_of(store, arm) if hang.state == State.HUNG]
    return Soak(list(_without_echoes(hung)), seconds)


def _without_echoes(hung: list[Hang]) -> Iterator[Hang]:
    """When one side of a deployment hangs, the other's health checks soon fail too."""
    earlier: dict[tuple[str, str | None], list[datetime]] = {}  # by run and side, in order
    for hang in hung:
        if hang.ts and hang.role in _OTHER_SIDE:
            insort(earlier.setdefault((hang.run, hang.role), []), hang.ts)
            theirs = earlier.get((hang.run, _OTHER_SIDE[hang.role]), [])
            if between(theirs, hang.ts - _ONE_INCIDENT, hang.ts + _ONE_INCIDENT, lambda ts: ts):
                continue
        yield hang


def load(store: Snapshot, arm: Arm) -> int | None:
    """The 95th-percentile batch size; failing that of requests running; else the stated load."""
    if size := batch_load(store, arm):
        return size
    stated = catalog(store).config(arm).get("concurrency")
    return integer(stated.text) if stated else None


def attributions(store: Snapshot, runs: Sequence[str] = ()) -> list[Attribution]:
    """Hangs against config, for each model that hung and has another run to compare."""
    arms = [arm for arm in catalog(store).each(runs) if arm.boots]
    soaks = {str(arm): soak(store, arm) for arm in arms}
    tallies = [Tally(run, len(s.hangs), s.load_s) for run, s in soaks.items() if s.load_s]
    if len(tallies) < 2 or not any(tally.failures for tally in tallies):
        return []
    found = against_config(store, tallies, _measure(soaks), together=bool(runs))
    return [one for one in found if len(one.failing) + len(one.clean) + len(one.short) > 1]


def _measure(soaks: dict[str, Soak]) -> Measure:
    """A run is clean if it would pass no-hang against the failing runs, pooled."""
    limits = Thresholds()

    @cache
    def longest(failing: Pool) -> float:
        return max(soaks[tally.run].longest_to_hang_s for tally in failing.tallies)

    @cache
    def needed(failing: Pool) -> float:
        by_rate = soak_needed(failing.failures, failing.exposure, limits.reduction, limits.alpha)
        return max(by_rate, 60 * limits.min_soak, longest(failing))

    def is_clean(quiet: Tally, failing: Pool) -> bool:
        outlasts = max(soaks[quiet.run].boots_s, default=0) > longest(failing)
        return outlasts and quiet.exposure >= needed(failing)

    return Measure(
        "The hang",
        is_clean,
        needed,
        lambda _, clean, failing: chance(failing.failures, failing.exposure, clean.exposure),
        duration,
        limits.alpha,
    )
