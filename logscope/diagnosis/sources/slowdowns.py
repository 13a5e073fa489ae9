"""A limit that began mid-run or made requests wait long. Any other main limit is only described."""

from collections.abc import Iterator

from logscope.analyses.bottleneck.bottlenecks import Bottleneck, Constraint, bottleneck, constraint
from logscope.analyses.bottleneck.limits import THRESHOLDS, Limit
from logscope.analyses.bottleneck.rounds import saturates_by_design
from logscope.analyses.bottleneck.stretches import Stretch
from logscope.analyses.by_run import arm_rows
from logscope.analyses.incidents.events import Event, measured
from logscope.diagnosis.sources import acceptance
from logscope.runs.catalog import Arm
from logscope.sentences import bottleneck as sentences
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot

_BUSY_SHARE = 0.9  # of the time before a slowdown
_TOLD_ELSEWHERE = (Limit.EAGER,)  # `graphs` has a finding for it
# These are measured against the run's own better times, so they are a slowdown with no queue.
_CHANGES = (Limit.PREFIX_CACHE, Limit.SLOW_STEPS, Limit.SPECULATION, Limit.PAUSES)


def events(store: Snapshot, arm: Arm) -> Iterator[Event]:
    found = bottleneck(store, arm)
    if found.limit == Limit.UNKNOWN:
        return
    benchmark, by_design, slowdowns = store.whole.cached(_of_fleet, found.arm)
    described = [found.main] if found.main and not slowdowns else []
    collapsed = any(
        one.is_sharp for one in arm_rows(store, acceptance.Collapse, "acceptance_collapses", arm)
    )
    for name, own in (("slowdown", slowdowns), ("saturated", described)):
        for one in own:
            first = one.readings[0].window
            told = one.limit in _TOLD_ELSEWHERE or (collapsed and one.limit == Limit.SPECULATION)
            if first.run in arm.run_names and not told:
                yield measured(
                    name,
                    str(arm),
                    sentences.evidence(one),
                    one.since if found.dated else None,
                    limit=one.limit.value,
                    cause=sentences.cause(one),
                    onset=sentences.onset(found, one),
                    shown=sentences.shown(one),
                    waited=sentences.waited(one),
                    doubt=sentences.doubt(one),
                    remedy=sentences.remedy(one.remedies[0]),
                    benchmark=benchmark,
                    by_design=by_design,
                )


def _of_fleet(store: Snapshot, fleet: Arm) -> tuple[bool, bool, list[Constraint]]:
    """What all pods share: whether the load was a benchmark or came in rounds, and the slowdowns."""
    found = bottleneck(store, fleet)
    benchmarked = store.cached(_benchmarked) if store.holds("benchmarks") else set()
    benchmark = not benchmarked.isdisjoint(fleet.run_names)
    by_design = saturates_by_design(found.stretches)
    return benchmark, by_design, [] if benchmark else list(_slowdowns(store, found, by_design))


def _benchmarked(store: Snapshot) -> set[str]:
    return set(store.column(str, "SELECT DISTINCT run FROM benchmarks"))


def _slowdowns(store: Snapshot, found: Bottleneck, by_design: bool) -> Iterator[Constraint]:
    lasting = [one for one in found.stretches if one.readings and _lasts(one)]
    for limit, own in grouped(lasting, lambda one: one.limit).items():
        whole = constraint(store, found.arm, own, found.measured)
        wait_s = whole.latency.wait.seconds if whole.latency.wait else None
        if whole.alternative:  # it is a guess between two limits, from one side's log
            continue
        if limit in _CHANGES:
            felt = limit == Limit.PAUSES or any(reading.usual for reading in whole.readings)
        else:
            felt = wait_s is None or wait_s >= THRESHOLDS.felt_wait_s
            felt = felt and _queue(whole) >= THRESHOLDS.felt_queue
            felt = felt and (limit != Limit.PREFILL or _mostly_waits(whole))
        long_wait = (wait_s or 0) >= THRESHOLDS.long_wait_s and _mostly_waits(whole)
        # The rounds of a batch job drain between them, so a limit's return takes a longer calm.
        first = next(one for one in found.stretches if one.limit == limit)
        mid_run = any(
            _follows_calm(
                found, one, THRESHOLDS.settled_s if one is first else THRESHOLDS.recovered_s
            )
            for one in own
        )
        if limit == Limit.IMBALANCE:  # the busiest rank's larger batch is slower with no queue
            felt = felt or any(one.seconds >= THRESHOLDS.recovered_s for one in own)
        if (long_wait and not by_design) or (felt and mid_run):
            yield whole


def _queue(one: Constraint) -> float:
    """The mean number of requests that waited, on all ranks together."""
    moments = [moment for stretch in one.stretches for moment in stretch.moments]
    return sum(window.waiting for moment in moments for window in moment.windows) / len(moments)


def _mostly_waits(one: Constraint) -> bool:
    """By Little's law, waiting over running requests is a request's wait over its time in service."""
    waiting = sum(reading.window.waiting for reading in one.readings)
    running = sum(reading.window.running or 0 for reading in one.readings)
    return bool(waiting >= THRESHOLDS.wait_to_service * running)


def _lasts(stretch: Stretch) -> bool:
    return bool(stretch.seconds >= THRESHOLDS.slowdown_s)


def _follows_calm(found: Bottleneck, stretch: Stretch, calm_s: float) -> bool:
    """Whether the server kept up just before. A benchmark's next round starts from an idle one."""
    before = [
        one for one in found.stretches if one.limit == Limit.NONE and one.end <= stretch.start
    ]
    if not before or (stretch.start - before[-1].end).total_seconds() > THRESHOLDS.onset_s:
        return False
    recent = [
        moment
        for moment in before[-1].moments
        if (before[-1].end - moment.end).total_seconds() < calm_s
    ]
    busy_s = sum(
        (moment.end - moment.start).total_seconds()
        for moment in recent
        if any(window.running for window in moment.windows)
    )
    return bool(busy_s >= _BUSY_SHARE * calm_s)
