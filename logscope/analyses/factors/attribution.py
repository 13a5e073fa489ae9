"""Sorts the settings of a design into required, not required, confounded and never varied."""

from collections.abc import Iterable, Sequence
from heapq import nlargest
from itertools import product
from typing import NamedTuple

from logscope.analyses.factors.conjunctions import best_split, minimal_sets
from logscope.analyses.factors.designs import split
from logscope.analyses.factors.values import (
    PRESUMED_UNSET,
    Attribution,
    Condition,
    Design,
    Experiment,
    Measure,
    Pair,
    Pool,
    ShortRun,
    Strength,
    Suspect,
    Tally,
)
from logscope.runs.settings import UNSET
from logscope.sequences import grouped
from logscope.statistics.permutation import split_p_values

_MOST_PAIRED = 32  # of the runs that have the same settings


class _Factor(NamedTuple):
    """Keys that divide the runs alike. `labels` is 0 where they are unknown."""

    keys: tuple[str, ...]
    labels: tuple[int, ...]


def attribute(design: Design, measure: Measure) -> Attribution:
    """The design must have a run with failures.

    A model fails some questions by itself. So where some runs fail far less often than the worst,
    the settings are sorted again with those runs taken as clean.
    """
    tallies = design.tallies
    failing = [at for at, tally in enumerate(tallies) if tally.failures and not tally.within_noise]
    failing = failing or [at for at, tally in enumerate(tallies) if tally.failures]
    of_any = _attribute(design, measure, failing, set())
    worst = max((tallies[at] for at in failing), key=lambda one: one.failures / (one.exposure or 1))
    low = {
        at for at, one in enumerate(tallies) if one.failures and measure.is_far_below(one, worst)
    }
    if not low:
        return of_any
    of_most = _attribute(design, measure, [at for at in failing if at not in low], low)
    if not (moving := [condition.key for one in of_most.suspects for condition in one.conditions]):
        moving = [condition.key for condition in of_most.lead_conditions]
    if moving and not of_any.required:
        return of_most
    cleared = [key for key in moving if key in of_any.not_required + of_any.presumably_not_required]
    return of_any._replace(
        not_required=[key for key in of_any.not_required if key not in cleared],
        presumably_not_required=[k for k in of_any.presumably_not_required if k not in cleared],
        changes_rate=list(dict.fromkeys([*of_any.changes_rate, *cleared])),
    )


def _attribute(design: Design, measure: Measure, failing: list[int], low: set[int]) -> Attribution:
    """The runs in `low` count as clean, although they have failures."""
    tallies = design.tallies
    failed = Pool([tallies[at] for at in failing])
    quiet = sorted(set(range(len(tallies))) - set(failing))
    clean = [at for at in quiet if at in low or measure.is_clean(tallies[at], failed)]
    runs = _Runs(design, measure, failing, clean)

    apart = [runs.apart(at) for at in range(len(failing), len(runs.tallies))]
    unexplained = [tallies[at] for at, factors in zip(clean, apart, strict=True) if not factors]
    broken = [{key for factor in factors for key in factor.keys} for factors in apart]
    sets, more = minimal_sets(broken) if clean and not unexplained else ([], False)
    cleared = [key for key in design.settings if len(runs.failing_values(key)) > 1]
    shown = [key for key in cleared if len(runs.failing_values(key, presume=False)) > 1]
    return Attribution(
        measure=measure,
        model=design.model,
        failing=list(failed.tallies),
        clean=[tallies[at] for at in clean],
        short=[_short(design, runs, at) for at in sorted(set(quiet) - set(clean))],
        needed=measure.needed(failed),
        suspects=runs.suspects(apart),
        not_required=shown,
        presumably_not_required=[key for key in cleared if key not in shown],
        changes_rate=[key for key in runs.following_the_rate() if key in cleared],
        confounded=[factor.keys for factor in runs.factors if len(factor.keys) > 1],
        never_varied=[key for key, values in design.settings.items() if len(_known(values)) == 1],
        identities=list(design.identities),
        partly_logged=[key for key, values in runs.values.items() if None in values],
        explanations=[tuple(map(runs.condition, keys)) for keys in sets],
        more_explanations=more,
        unexplained=unexplained,
        experiment=runs.experiment(best_split(sets)) if len(sets) > 1 else None,
    )


def _plain(value: str | None) -> str | None:
    return UNSET if value == PRESUMED_UNSET else value


def _known(values: Iterable[str | None]) -> set[str | None]:
    return set(map(_plain, set(values))) - {None}


def _short(design: Design, runs: "_Runs", at: int) -> ShortRun:
    changes = (
        Condition(key, value)
        for key, values in design.settings.items()
        if (value := values[at]) is not None
        and len(shared := runs.failing_values(key)) == 1
        and _plain(value) not in shared
    )
    return ShortRun(design.tallies[at], tuple(changes))


class _Runs:
    """The runs that decide anything: the failing ones, and after them the clean ones."""

    def __init__(
        self, design: Design, measure: Measure, failing: list[int], clean: list[int]
    ) -> None:
        order = failing + clean
        self.measure = measure
        self.tallies = [design.tallies[at] for at in order]
        self.failing = self.tallies[: len(failing)]
        self._pool = Pool(self.failing)
        self.values = {key: [row[at] for at in order] for key, row in design.settings.items()}
        self._in_failing = {key: set(row[: len(failing)]) for key, row in self.values.items()}
        alike: dict[tuple[int, ...], list[str]] = {}
        for key, values in self.values.items():
            if len(_known(values)) > 1:
                alike.setdefault(split(list(map(_plain, values))), []).append(key)
        self.factors = [_Factor(tuple(keys), labels) for labels, keys in alike.items()]
        # The factors at one value in all failing runs, and that value's label.
        self.shared = {
            factor: labels.pop()
            for factor in self.factors
            if len(labels := set(factor.labels[: len(failing)]) - {0}) == 1
        }
        self.p = self._permutation_p()

    def failing_values(self, key: str, presume: bool = True) -> set[str | None]:
        return _known(self._in_failing[key] - (set() if presume else {PRESUMED_UNSET}))

    def condition(self, key: str) -> Condition:
        stated = self._in_failing[key] - {None, PRESUMED_UNSET}
        return Condition(key, next(iter(stated), None) or PRESUMED_UNSET)

    def apart(self, at: int) -> list[_Factor]:
        """The shared factors in which a run is known to differ from the failing ones."""
        return [f for f, label in self.shared.items() if f.labels[at] not in (0, label)]

    def following_the_rate(self) -> list[str]:
        return [
            key for factor, p in self.p.items() if p <= self.measure.alpha for key in factor.keys
        ]

    def _permutation_p(self) -> dict[_Factor, float]:
        sides = [
            (factor, [label == chosen for label in factor.labels])
            for factor in self.factors
            for chosen in _contrasts(factor, self.shared.get(factor))
        ]
        rates = [tally.failures / (tally.exposure or 1) for tally in self.tallies]
        found = split_p_values([side for _, side in sides], rates, self.measure.alpha)
        least: dict[_Factor, float] = {}
        for (factor, _), p in zip(sides, found, strict=True):
            least[factor] = min(p, least.get(factor, 1.0))
        return least

    def suspects(self, apart: Sequence[list[_Factor]]) -> list[Suspect]:
        alone: dict[_Factor, list[int]] = {}
        for at, factors in enumerate(apart, len(self.failing)):
            if len(factors) == 1:
                alone.setdefault(factors[0], []).append(at)
        pairs = {factor: self._pairs(factor, clean) for factor, clean in alone.items()}
        tests = sum(number for _, number in pairs.values())
        return [self._suspect(f, alone[f], pairs[f][0], tests) for f in self.factors if f in alone]

    def _pairs(self, factor: _Factor, clean: list[int]) -> tuple[list[tuple[int, int]], int]:
        """Failing and clean runs that are known to differ in this factor, and in no other.

        Return the pairs that are worth a test, and the number of all.
        """
        others = [other.labels for other in self.factors if other not in self.shared]

        def alike(runs: Iterable[int]) -> list[tuple[tuple[int, ...], list[int], int]]:
            by_labels = grouped(runs, lambda at: tuple(row[at] for row in others))
            return [
                (key, self._weightiest(factor, own), len(own)) for key, own in by_labels.items()
            ]

        failing = (at for at in range(len(self.failing)) if factor.labels[at])
        pairs: list[tuple[int, int]] = []
        number = 0
        for (mine, failed, many), (theirs, quiet, more) in product(alike(failing), alike(clean)):
            if not any(a != b and a and b for a, b in zip(mine, theirs, strict=True)):
                pairs += product(failed, quiet)
                number += many * more
        return sorted(pairs), number

    def _weightiest(self, factor: _Factor, runs: list[int]) -> list[int]:
        """The runs with the most evidence. Of those with equal counts, the first stands for all."""

        def weight(at: int) -> tuple[bool, int, float]:
            tally = self.tallies[at]
            failures = tally.failures if at < len(self.failing) else -tally.failures
            return (
                self._is_logged(factor, at),
                failures,
                tally.exposure * (-1 if failures > 0 else 1),
            )

        return nlargest(_MOST_PAIRED, (own[0] for own in grouped(runs, weight).values()), weight)

    def _is_logged(self, factor: _Factor, at: int) -> bool:
        return all(self.values[key][at] not in (None, PRESUMED_UNSET) for key in factor.keys)

    def _suspect(
        self, factor: _Factor, clean: list[int], pairs: list[tuple[int, int]], tests: int
    ) -> Suspect:
        def tested(failed: Tally, quiet: Tally) -> Pair:
            return Pair(
                failed, quiet, min(1, tests * self.measure.chance(failed, quiet, self._pool))
            )

        def best(among: Iterable[tuple[int, int]]) -> Pair | None:
            found = (tested(self.tallies[one], self.tallies[other]) for one, other in among)
            return min(found, key=lambda pair: pair.p, default=None)

        compared = (*range(len(self.failing)), *clean)
        presumed = [at for at in compared if not self._is_logged(factor, at)]
        sure = best(filter(set(presumed).isdisjoint, pairs))
        if self.p[factor] <= self.measure.alpha and not presumed:
            strength = Strength.REPLICATED
        elif sure and sure.p <= self.measure.alpha:
            strength = Strength.UNREPLICATED
        else:
            strength = Strength.LEAD
        return Suspect(
            conditions=tuple(map(self.condition, factor.keys)),
            strength=strength,
            clean=tuple(self.tallies[at] for at in clean),
            pair=sure or best(pairs),
            p=self.p[factor],
            presumed=tuple(self.tallies[at].run for at in presumed),
        )

    def experiment(self, keys: Sequence[str]) -> Experiment:
        """The run that fails most readily, with these keys as in some clean run."""
        base = max(self.failing, key=lambda tally: tally.failures / (tally.exposure or 1))
        changes = (
            Condition(
                key, next(v for v in self.values[key] if v is not None and _plain(v) not in shared)
            )
            for key in keys
            for shared in [self.failing_values(key)]
        )
        return Experiment(base.run, tuple(changes))


def _contrasts(factor: _Factor, failing: int | None) -> list[int]:
    """The values to set against the rest: that of the failing runs, else each in turn."""
    labels = sorted(set(factor.labels) - {0})
    return [failing] if failing else labels[:1] if len(labels) == 2 else labels
