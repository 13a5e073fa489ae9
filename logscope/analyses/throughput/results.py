"""Compares benchmark results, workload by workload."""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import datetime
from statistics import fmean
from typing import NamedTuple

from logscope.analyses.by_run import arm_rows
from logscope.analyses.throughput.comparison import (
    BENCHMARK,
    Obstacle,
    SpeedComparison,
    noise_source,
    other_models,
    too_few_runs,
)
from logscope.evidence import Evidence
from logscope.prose import code, command
from logscope.runs.catalog import Arm, catalog
from logscope.runs.jobs import earlier_runs
from logscope.runs.settings import model_name
from logscope.sequences import grouped
from logscope.statistics.benchmark_change import Estimate, Policy, Source, estimate, log_of
from logscope.statistics.noise import FEWEST_RUNS
from logscope.store.snapshot import Selection, Snapshot
from logscope.wording import count, listing

_LIKE_PROMPTS = 1.1
_LIKE_ANSWERS = 1.35  # their length is the model's choice
_KEEPS_UP = 1.15  # a server that serves about the offered rate shows nothing of its capacity
_FEW_FAILED = 0.01  # of the requests: too few to move throughput by any usual margin
_SLOWEST = 1e-9  # tokens a second, in place of none at all
_PACED = Obstacle(
    "Both servers kept up with the offered rate, which hides any loss of capacity.",
    "Benchmark both with "
    + code("--request-rate inf")
    + " and a fixed "
    + code("--max-concurrency")
    + ".",
    "paced-benchmark",
)


class BenchmarkResult(NamedTuple):
    """A row of `benchmarks`."""

    run: str
    epoch: int | None
    path: str
    line_no: int
    model: str | None
    dataset: str | None
    max_concurrency: int | None
    request_rate: float | None
    duration_s: float | None
    completed: int | None
    failed: int | None
    input_tokens: int | None
    output_tokens: int | None
    throughput: float
    ts: datetime | None = None
    median_ttft_ms: float | None = None
    median_itl_ms: float | None = None
    p99_ttft_ms: float | None = None
    p99_itl_ms: float | None = None
    tool: str | None = None

    @property
    def load(self) -> str:
        parts = (
            self.max_concurrency and f"concurrency {self.max_concurrency}",
            self.request_rate and f"{self.request_rate:g} requests/s",
        )
        return ", ".join(str(part) for part in parts if part)

    @property
    def workload(self) -> str:
        parts = (
            self.load,
            self.dataset,
            (prompt := self._each(self.input_tokens)) and f"{prompt:,.0f} tokens in",
            (answer := self._each(self.output_tokens)) and f"{answer:,.0f} out",
        )
        return ", ".join(str(part) for part in parts if part) or "no stated workload"

    @property
    def paced(self) -> bool:
        """Whether the client's pace, not the server, set its throughput."""
        if not (self.request_rate and self.completed and self.duration_s):
            return False
        return _near(self.completed / self.duration_s, self.request_rate, _KEEPS_UP)

    def like(self, other: "BenchmarkResult") -> bool:
        """Whether nothing shows the two workloads to differ."""
        limited = self.max_concurrency or self.request_rate
        return (
            (self.max_concurrency, self.request_rate) == (other.max_concurrency, other.request_rate)
            and (self.dataset == other.dataset or None in (self.dataset, other.dataset))
            and (self.tool == other.tool or None in (self.tool, other.tool))
            and (bool(limited) or _near(self.completed, other.completed, _LIKE_ANSWERS))
            and _near(self._each(self.input_tokens), other._each(other.input_tokens), _LIKE_PROMPTS)
            and _near(
                self._each(self.output_tokens), other._each(other.output_tokens), _LIKE_ANSWERS
            )
        )

    def _each(self, tokens: int | None) -> float | None:
        return tokens / self.completed if tokens and self.completed else None


def _near(one: float | None, other: float | None, ratio: float) -> bool:
    return not one or not other or max(one, other) <= ratio * min(one, other)


def results(store: Snapshot, arm: Arm) -> list[BenchmarkResult]:
    if not store.holds("benchmarks"):
        return []
    return list(store.whole.cached(_results, arm.selections))


def _results(store: Snapshot, selections: tuple[Selection, ...]) -> list[BenchmarkResult]:
    arm = catalog(store).arm(selections)
    return _distinct(arm_rows(store, BenchmarkResult, "benchmark_results", arm))


def _distinct(found: list[BenchmarkResult]) -> list[BenchmarkResult]:
    """A result that was both printed and saved, or was copied, is one measurement."""
    first: dict[object, BenchmarkResult] = {}
    in_file: Counter[object] = Counter()
    for one in sorted(found, key=lambda one: one.dataset is None and one.model is None):
        duration = one.duration_s and round(one.duration_s, 2)
        figures = (one.run, round(one.throughput, 2), duration, one.output_tokens)
        if not (duration or one.output_tokens):  # rounded rows of a table may agree by chance
            in_file[one.path, figures] += 1
        first.setdefault((figures, in_file[one.path, figures]), one)
    return list(first.values())


def by_workload(found: Iterable[BenchmarkResult]) -> list[list[BenchmarkResult]]:
    groups: dict[object, list[list[BenchmarkResult]]] = {}
    for result in found:
        loads = groups.setdefault((result.max_concurrency, result.request_rate), [])
        if group := next((group for group in loads if group[0].like(result)), None):
            group.append(result)
        else:
            loads.append([result])
    return [group for loads in groups.values() for group in loads]


def compare_results(
    store: Snapshot, run: Arm, baseline: Arm, policy: Policy
) -> list[SpeedComparison]:
    """A comparison for each workload that both arms ran; none unless both have results."""
    before, after = results(store, baseline), results(store, run)
    if not before or not after:
        return []
    unlike = unlike_models(store, run, baseline)
    pairs = [
        (old, new)
        for new in by_workload(after)
        if (old := [result for result in before if result.like(new[0])])
    ]
    if unlike or not pairs:
        obstacle = unlike or other_workloads(before, after)
        return [
            SpeedComparison(
                BENCHMARK,
                obstacle=obstacle,
                doubt=None if unlike else failures(before, after),
                evidence=cited(before, after),
            )
        ]
    history, policy = job_history(store, run), policy._replace(tests=len(pairs))
    found = [_compare(old, new, history, policy) for old, new in pairs]
    # Failures change a result's mean lengths, and can so leave it with no match.
    unmatched = [
        [one for one in own if not any(map(one.like, others))]
        for own, others in ((before, after), (after, before))
    ]
    if unmatched[1] and (doubt := failures(unmatched[0] or before, unmatched[1])):
        found.append(SpeedComparison(BENCHMARK, doubt=doubt, evidence=cited(before, unmatched[1])))
    return found


def _compare(
    before: list[BenchmarkResult],
    after: list[BenchmarkResult],
    history: list[BenchmarkResult],
    policy: Policy,
) -> SpeedComparison:
    alike = [one for one in history if one.throughput and one.like(after[0])]
    found = estimate_change(
        before, after, alike, lambda one: log_of(one.throughput, _SLOWEST), policy
    )
    obstacle, doubt = None, _doubt(before, after)
    if found.source == Source.UNKNOWN:
        obstacle = too_few_runs(len(before), len(after), len({one.run for one in alike}))
    unrepeated = found.source == Source.REPEATS and len(after) < FEWEST_RUNS
    is_thin = bool(obstacle) or (unrepeated and found.change.low <= -policy.margin)
    rates = (f"{fmean(one.throughput for one in arm):,.1f}" for arm in (after, before))
    return SpeedComparison(
        BENCHMARK,
        f"{' against '.join(rates)} tok/s in {len(after)} and {len(before)} benchmark results "
        f"({after[0].workload})",
        found.change,
        obstacle,
        doubt,
        noise_source(found),
        cited(before, after),
        inconclusive=doubt is _PACED if doubt else is_thin,
    )


def estimate_change(
    before: list[BenchmarkResult],
    after: list[BenchmarkResult],
    history: list[BenchmarkResult],
    figure: Callable[[BenchmarkResult], float],
    policy: Policy,
) -> Estimate:
    """The change in a figure, from results that are all of one workload."""
    old, new, earlier = (
        [list(map(figure, own)) for own in grouped(found, lambda one: one.run).values()]
        for found in (before, after, history)
    )
    return estimate(old, new, [run[0] for run in earlier], policy)


def job_history(store: Snapshot, arm: Arm) -> list[BenchmarkResult]:
    """The results of the earlier runs of the arm's job, oldest first."""
    known = catalog(store)
    return [one for run in earlier_runs(store, arm) for one in results(store, known.arm(run.run))]


def first_like(store: Snapshot, arm: Arm, workload: BenchmarkResult) -> BenchmarkResult | None:
    """The arm's first result of a workload. Later repetitions find the prefix cache warm."""
    return next(filter(workload.like, results(store, arm)), None)


def shares_a_workload(store: Snapshot, run: Arm, other: Arm) -> bool:
    mine = results(store, run)
    return bool(mine) and any(old.like(new) for old in results(store, other) for new in mine)


def unlike_models(store: Snapshot, run: Arm, baseline: Arm) -> Obstacle | None:
    before, after = (
        arm.models or {model_name(one.model) for one in results(store, arm) if one.model}
        for arm in (baseline, run)
    )
    return other_models(before, after)


def failures(before: list[BenchmarkResult], after: list[BenchmarkResult]) -> Obstacle | None:
    old, new = (sum(one.failed or 0 for one in arm) for arm in (before, after))
    served = sum(one.completed or 0 for one in after)
    if new - old * len(after) / max(1, len(before)) > _FEW_FAILED * served:
        return Obstacle(
            f"{count(new, 'request')} failed, against {old:,} before, so the work was not the same.",
            "Find why they failed with " + command("diagnose") + ", then benchmark again.",
            "failed-requests",
        )
    return None


def _doubt(before: list[BenchmarkResult], after: list[BenchmarkResult]) -> Obstacle | None:
    if failed := failures(before, after):
        return failed
    if not all(one.throughput for one in before):
        return Obstacle("A baseline result served nothing.", "Benchmark the baseline again.")
    return _PACED if all(one.paced for one in before + after) else None


def other_workloads(before: list[BenchmarkResult], after: list[BenchmarkResult]) -> Obstacle:
    old, new = (listing((f"({g[0].workload})" for g in by_workload(x)), 2) for x in (before, after))
    if before[0].tool and after[0].tool and before[0].tool != after[0].tool:
        old, new = f"{old} by {before[0].tool}", f"{new} by {after[0].tool}"
    return Obstacle(
        f"The benchmarks ran different workloads: {new} against {old}.",
        "Run the same benchmark command against both, three times each.",
        "other-load",
    )


def cited(before: list[BenchmarkResult], after: list[BenchmarkResult]) -> tuple[Evidence, ...]:
    return (
        Evidence(after[0].path, after[0].line_no, "result"),
        Evidence(before[0].path, before[0].line_no, "the baseline's"),
    )
