"""Each run's answer: its main limit, the other limits that it met, and its stretches."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from logscope.analyses.bottleneck.fleets import fleet_of, peers
from logscope.analyses.bottleneck.limits import THRESHOLDS, Limit, Reading
from logscope.analyses.bottleneck.remedies import Limited, Remedy, remedies
from logscope.analyses.bottleneck.sources import SOURCES, WAIT_SOURCES
from logscope.analyses.bottleneck.stretches import Stretch, lasting_limits, stretches
from logscope.analyses.bottleneck.waits import Latency, latency
from logscope.analyses.bottleneck.window import Window
from logscope.runs.catalog import Arm
from logscope.runs.flags import Flags, flags
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot


class Constraint(NamedTuple):
    """One limit, over some stretches in which it held."""

    limit: Limit
    stretches: list[Stretch]
    readings: list[Reading]  # those of the server that shows it most come first
    alternative: Limit | None  # another limit that fits the same evidence
    latency: Latency
    remedies: list[Remedy]

    @property
    def since(self) -> datetime:
        return self.stretches[0].start

    @property
    def seconds(self) -> float:
        return sum(stretch.seconds for stretch in self.stretches)

    @property
    def of_first_server(self) -> list[Reading]:
        return [r for r in self.readings if r.window.server == self.readings[0].window.server]


@dataclass(frozen=True)
class Bottleneck:
    arm: Arm  # the run, or the whole fleet that it is a pod of
    source: str | None  # a key of `SOURCES`
    limit: Limit
    constraints: list[Constraint]  # the main limit's comes first, unless that is none
    stretches: list[Stretch]
    measured: list[Window]  # the windows of any source that hold a measured latency
    is_stalled: bool  # it has windows with requests, and made no token in any

    @property
    def main(self) -> Constraint | None:
        return next((one for one in self.constraints if one.limit == self.limit), None)

    @property
    def windows(self) -> list[Window]:
        return [window for stretch in self.stretches for window in stretch.windows]

    @property
    def is_timeless(self) -> bool:
        """Whether even the lengths of its stretches are unknown, as with scrapes that have no times."""
        return self.source == "metrics" and not self.dated

    @cached_property
    def dated(self) -> bool:
        return all(stretch.moments[0].windows[0].dated for stretch in self.stretches)


def bottleneck(store: Snapshot, arm: Arm) -> Bottleneck:
    return store.whole.cached(_bottleneck, fleet_of(store, arm))


def constraint(
    store: Snapshot, arm: Arm, own: list[Stretch], measured: Sequence[Window]
) -> Constraint:
    """Sum up some stretches of one limit."""
    found = [reading for stretch in own for reading in stretch.readings]
    servers = sorted(grouped(found, lambda r: r.window.server).values(), key=_weight, reverse=True)
    [(alternative, _)] = Counter(reading.alternative for reading in found).most_common(1)
    windows = [reading.window for reading in servers[0]]
    boot = next((boot for boot in arm.boots if boot.boot_id == windows[0].boot_id), None)
    run_flags = flags(store, arm, boot) if arm.boots else Flags(windows[0].engine, {})
    return Constraint(
        own[0].limit,
        own,
        [reading for server in servers for reading in server],
        alternative,
        latency(own, measured),
        list(remedies(own[0].limit, Limited(run_flags, boot, windows))),
    )


def _weight(readings: list[Reading]) -> float:
    return sum(1 + reading.window.waiting for reading in readings)


def _is_felt(stretch: Stretch) -> bool:
    """Whether it could be a slowdown. Every request in flight feels a pause, however short."""
    is_long = stretch.seconds >= THRESHOLDS.slowdown_s
    return bool(stretch.readings) and (is_long or stretch.limit == Limit.PAUSES)


def _bottleneck(store: Snapshot, arm: Arm) -> Bottleneck:
    by_source = {name: source(store, arm) for name, source in SOURCES.items()}
    measured = [
        window
        for windows in by_source.values()
        for window in windows
        if (window.queue_time_s, window.ttft_s, window.inter_token_s) != (None, None, None)
    ]
    measured += (window for source in WAIT_SOURCES for window in source(store, arm))
    for name, windows in by_source.items():
        of_boots = all(window.boot_id is not None and window.dated for window in windows)
        if found := stretches(windows, peers(store, arm) if of_boots else ()):
            lasting = lasting_limits(found)
            limited = grouped((one for one in found if one.readings), lambda one: one.limit)
            told = dict.fromkeys([*lasting, *(one.limit for one in found if _is_felt(one))])
            constraints = [constraint(store, arm, limited[limit], measured) for limit in told]
            main = lasting[0] if lasting else Limit.NONE
            return Bottleneck(arm, name, main, constraints, found, measured, is_stalled=False)
    stalled = any(window.seated for windows in by_source.values() for window in windows)
    return Bottleneck(arm, None, Limit.UNKNOWN, [], [], measured, stalled)
