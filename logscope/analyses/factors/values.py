"""What the analysis of failure against config is given, and what it gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from logscope.runs.settings import UNSET
from logscope.statistics.bounds import ALPHA

# The value of a variable that other runs state and this one does not: unset, though not shown so.
PRESUMED_UNSET = "not logged"


class Tally(NamedTuple):
    """How often one run failed."""

    run: str  # `NAME` or `NAME@n`
    failures: int
    exposure: float  # trials, or time under load; above 0 if it failed
    within_noise: bool = False  # no more failures than a healthy server has
    concurrency: int | None = None  # as the client stated it


@dataclass(frozen=True, eq=False)
class Pool:
    """Runs taken together. Every other run is compared with them, so they are summed once."""

    tallies: Sequence[Tally]

    @cached_property
    def failures(self) -> int:
        return sum(tally.failures for tally in self.tallies)

    @cached_property
    def exposure(self) -> float:
        return sum(tally.exposure for tally in self.tallies)


class Measure(NamedTuple):
    """What is particular to one kind of failure. `failing` is always all the failing runs."""

    failure: str  # completes "... needs X": "Corruption", "The hang"
    # Whether a quiet run would have shown the failure, were it as prone to it: (quiet, failing).
    is_clean: Callable[[Tally, Pool], bool]
    # The exposure that it takes for that: (failing).
    needed: Callable[[Pool], float]
    # The p of a failing run against a clean one: (failed, clean, failing).
    chance: Callable[[Tally, Tally, Pool], float]
    amount: Callable[[float], str]  # an exposure in words: "33 trials", "4.4 h"
    alpha: float = ALPHA
    # Whether a run is shown to fail far less often than the worst: (run, worst).
    is_far_below: Callable[[Tally, Tally], bool] = lambda run, worst: False


class Design(NamedTuple):
    """The experiments: for each key, its value in each run. None is unknown."""

    tallies: Sequence[Tally]
    settings: Mapping[str, Sequence[str | None]]
    identities: Sequence[str] = ()  # keys that were left out, such as ports and seeds
    model: str | None = None


class Condition(NamedTuple):
    """A setting, and its value in the failing runs."""

    key: str
    value: str

    def __str__(self) -> str:
        unset = self.value in (UNSET, PRESUMED_UNSET)
        return f"{self.key} unset" if unset else f"{self.key}={self.value}"


class Pair(NamedTuple):
    """A failing run and a clean one that differ in one factor."""

    failed: Tally
    clean: Tally
    p: float  # times the number of such pairs


class Strength(StrEnum):
    REPLICATED = "replicated"
    UNREPLICATED = "unreplicated"
    LEAD = "lead"


class Suspect(NamedTuple):
    """A factor that all failing runs share, and that alone sets some clean run apart from them.

    It has several conditions if their settings were only varied together.
    """

    conditions: tuple[Condition, ...]
    strength: Strength
    clean: tuple[Tally, ...]  # the runs that it alone sets apart
    pair: Pair | None
    p: float  # of the permutation test across runs
    presumed: tuple[str, ...]  # runs that do not log it


class ShortRun(NamedTuple):
    """A run that did not fail, and was too short to show that it would not."""

    tally: Tally
    changes: tuple[Condition, ...]  # its own values, where all failing runs share another


class Experiment(NamedTuple):
    """An experiment to make: a failing run, with these settings changed."""

    base: str
    changes: tuple[Condition, ...]  # each with the value to try


class Attribution(NamedTuple):
    """What the runs of one model say about a failure."""

    measure: Measure
    model: str | None
    failing: list[Tally]
    clean: list[Tally]
    short: list[ShortRun]
    needed: float  # the exposure of a clean run
    suspects: list[Suspect]
    not_required: list[str]  # failures occur at two of its values
    presumably_not_required: list[str]  # so they do, if it is unset where it is not logged
    changes_rate: list[str]  # failures occur at two of its values, yet the rate follows it
    confounded: list[tuple[str, ...]]
    never_varied: list[str]
    identities: list[str]
    partly_logged: list[str]  # unknown in some runs, and taken not to differ there
    # The minimal sets of conditions of which every clean run breaks one; perhaps not all of them.
    explanations: list[tuple[Condition, ...]]
    more_explanations: bool
    unexplained: list[Tally]  # clean runs that meet every condition of the failing ones
    experiment: Experiment | None  # tells the explanations apart

    @property
    def background(self) -> list[Tally]:
        """The runs that count as clean because they fail far less often than the worst."""
        return [tally for tally in self.clean if tally.failures and not tally.within_noise]

    @property
    def required(self) -> list[Suspect]:
        return [s for s in self.suspects if s.strength != Strength.LEAD and len(s.conditions) == 1]

    @property
    def required_conditions(self) -> list[Condition]:
        return [suspect.conditions[0] for suspect in self.required]

    @property
    def lead_conditions(self) -> list[Condition]:
        """The conditions that the failure may need: neither shown nor ruled out."""
        found = [c for suspect in self.suspects for c in suspect.conditions]
        found += [c for explanation in self.explanations for c in explanation]
        required = set(self.required_conditions)
        return [
            Condition(key, UNSET if value == PRESUMED_UNSET else value)
            for key, value in dict.fromkeys(found)
            if (key, value) not in required
        ]
