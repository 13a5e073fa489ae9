"""What comes of comparing two arms' speed on one basis."""

from typing import NamedTuple

from logscope.evidence import Evidence
from logscope.prose import code
from logscope.statistics.benchmark_change import Estimate, Source
from logscope.statistics.noise import FEWEST_RUNS, Noise
from logscope.statistics.speed import Change
from logscope.wording import count

DECODE_LINES, STATS_LINES, BENCHMARK = "decode lines", "stats lines", "benchmark"
_LEARNED_FROM = {
    Source.BASELINES: "the {} baselines",
    Source.HISTORY: "the job's last {} runs",
    Source.REPEATS: "the baseline's {} repeats",
}


class Obstacle(NamedTuple):
    why: str
    remedy: str
    reason: str = "not-comparable"  # a reason code of throughput-preserved


class LeftOut(NamedTuple):
    """The change in speed once the time that matched lines leave out is counted."""

    change: Change
    cause: str  # where most of the lost time went: `pauses`
    evidence: Evidence


class SpeedComparison(NamedTuple):
    basis: str
    over: str = ""  # what was compared: `412 and 398 steady decode lines`
    change: Change | None = None
    obstacle: Obstacle | None = None  # why it can neither pass nor fail
    doubt: Obstacle | None = None  # why it cannot pass
    assumptions: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()  # the candidate's first
    inconclusive: bool = (
        False  # it was unrepeated or paced, so that other workloads may decide alone
    )
    decoding: LeftOut | None = None  # with the pauses and slow steps of decoding counted in full
    under_load: LeftOut | None = None  # with all the time under load counted

    def at_margin(self, margin: float) -> "SpeedComparison":
        """This comparison, once the time that it left out has had its say on a loss of `margin`."""
        if self.fails(margin):
            return self
        if (lost := self.decoding) and lost.change.high < -margin:
            return SpeedComparison(
                self.basis,
                f"all the time spent decoding; most of the loss is in {lost.cause}",
                lost.change,
                assumptions=noise_assumption(lost.change),
                evidence=(lost.evidence, *self.evidence[1:]),
            )
        counted = [one for one in (self.decoding, self.under_load) if one]
        lost = min(counted, key=lambda one: one.change.d, default=None)
        hopeful = self.change and self.change.estimate > -margin and not self.obstacle
        if not (hopeful and lost and lost.change.estimate < -margin):
            return self
        doubt = Obstacle(
            f"With all the time under load counted, the change is {lost.change.estimate:+.1%}. "
            f"Most of that time went to {lost.cause}.",
            "Look at the first line cited. Then send both runs the same requests, or benchmark "
            "each three times.",
            "time-left-out",
        )
        return self._replace(doubt=doubt, evidence=(lost.evidence, *self.evidence))

    def holds(self, margin: float) -> bool:
        sound = not self.obstacle and not self.doubt
        return sound and self.change is not None and self.change.low > -margin

    def fails(self, margin: float) -> bool:
        return not self.obstacle and self.change is not None and self.change.high < -margin


def noise_assumption(change: Change) -> tuple[str, ...]:
    return (f"run-to-run noise of {change.sigma * 100:.3g}%",) if change.per_sigma else ()


def learned_from(source: Source, noise: Noise, size: str) -> str:
    return f"run-to-run noise like that of {_LEARNED_FROM[source].format(noise.runs)} ({size})"


def noise_source(found: Estimate) -> tuple[str, ...]:
    """What the interval of a benchmark's figure assumes."""
    if found.noise:
        return (learned_from(found.source, found.noise, f"{found.noise.sigma:.1%}"),)
    if found.source == Source.WORST:
        return (
            f"run-to-run noise of at most {found.change.sigma:.0%}, more than is seen in practice",
        )
    if found.source == Source.REPEATS:
        return ("repeats vary as much as launches do",)
    return noise_assumption(found.change) if found.source == Source.STATED else ()


def too_few_runs(before: int, after: int, earlier: int) -> Obstacle:
    """`earlier` counts the job's earlier runs with this figure and workload."""
    results = f"{count(after, 'result')} of the run and {before} of the baseline"
    why = f"Run-to-run noise cannot be estimated from {results}."
    if earlier:
        more = count(max(1, FEWEST_RUNS - earlier), "more run")
        why += f" The job has {count(earlier, 'earlier run')} at this load, and needs {more}."
    return Obstacle(
        why,
        "Run the benchmark three times a side, or give "
        + code("--sigma")
        + " if you know the noise.",
        "too-few-runs",
    )


def other_models(before: set[str], after: set[str]) -> Obstacle | None:
    if not before or not after or before & after:
        return None
    return Obstacle(
        f"The models differ ({min(after)} against {min(before)}), so their results say nothing "
        "about the change.",
        "Name a baseline of the same model with " + code("--baseline") + ".",
        "other-model",
    )
