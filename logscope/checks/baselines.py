"""Gives each run that is judged its baseline: the one named, else the best of the earlier runs."""

from collections.abc import Iterator, Sequence
from functools import partial

from logscope.checks import rules
from logscope.checks.check import Case, Check
from logscope.runs import defaults
from logscope.runs.catalog import Arm, catalog
from logscope.runs.jobs import earlier_runs, job_of, night_of
from logscope.runs.relations import relation
from logscope.store.snapshot import Snapshot
from logscope.thresholds import Thresholds

_MOST_PAIRS = 10_000  # of a replica and a run that are weighed, before replicas share their picks


def cases_of(
    name: str, store: Snapshot, arms: Sequence[Arm], baseline: Arm | None, thresholds: Thresholds
) -> Iterator[Case]:
    """A case for each arm. Several arms are replicas of one another.

    In a large store only the first replicas weigh every run. The others choose among what those
    picked and the last runs of their own job, so the cost does not grow with the square of a fleet.
    """
    check, known = rules.load(name), catalog(store)
    picks: set[str] = set()
    pairs = 0
    for arm in arms:
        if not check.compares or not arm.kinds & set(check.reads):
            given = baseline if check.compares else None
            yield Case(name, store, arm, given, bool(baseline), thresholds)
        elif named := baseline or defaults.stated_baseline(known, arm):
            yield Case(name, store, arm, named, True, thresholds)
        else:
            earlier = defaults.earlier_arms(
                store, arm, check.reads, None if pairs < _MOST_PAIRS else picks
            )
            if merit := check.merit:
                earlier = [other for other in earlier if merit(store, other) is not None]
            picked = defaults.best_baseline(known, arm, earlier, _merits(store, check, arm))
            if picked and pairs < _MOST_PAIRS:
                picks.update(picked.run_names)
            pairs += len(known.runs)
            yield Case(name, store, arm, picked, False, thresholds, earlier=earlier)


def _merits(store: Snapshot, check: Check, judged: Arm) -> Iterator[defaults.Merit]:
    """What makes one related run a better baseline than another, the weightiest first."""
    job, nights = job_of(store, judged.runs[0].run), len(earlier_runs(store, judged))

    def night(arm: Arm) -> int:
        """Its place among the earlier runs of the job, from 1; 0 if it is none of them."""
        at = night_of(store, arm.runs[0].run)
        return at + 1 if arm.runs[0].run in job.days and at < nights else 0

    yield lambda arm: bool(night(arm))
    if check.comparable:
        yield partial(check.comparable, store, judged)
    # A batch is one data-parallel rank's share, so no ceiling or speed holds for another dp_size.
    yield lambda arm: bool(arm.dp_sizes & judged.dp_sizes)
    if merit := check.merit:
        yield lambda arm: merit(store, arm) or 0
    yield partial(relation, store, judged)
    if check.failed:
        yield partial(check.failed, store)
    yield night
    yield lambda arm: any(
        other.failed and arm.kinds & set(other.reads) and other.failed(store, arm)
        for other in map(rules.load, rules.names())
    )
