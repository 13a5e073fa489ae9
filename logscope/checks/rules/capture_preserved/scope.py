"""The batch sizes that capture-preserved judges, and what the run and its baseline show there."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from logscope.analyses.capture import Capture, Samples, capture, eager_pairs, largest, total
from logscope.checks.check import Case
from logscope.checks.verdict import Outcome, ReasonCode, Verdict
from logscope.runs.catalog import Boot
from logscope.runs.defaults import earlier_arms
from logscope.runs.flags import Flags, flags
from logscope.statistics.eager_rate import EagerCounts, EagerRate, eager_rate
from logscope.wording import count, duration


class Reason(ReasonCode):
    PRESERVED = "preserved", Outcome.PASS
    PRESENT = "present", Outcome.PASS
    GRAPHS_DISABLED = "graphs-disabled", Outcome.FAIL
    PIECEWISE_ONLY = "piecewise-only", Outcome.FAIL
    CAPTURED_LIST_SHORT = "captured-list-short", Outcome.FAIL
    SIZES_NOT_CAPTURED = "sizes-not-captured", Outcome.FAIL
    EAGER_SAMPLES = "eager-samples", Outcome.FAIL
    EAGER_CLIFF = "eager-cliff", Outcome.FAIL
    EAGER_RATE_HIGH = "eager-rate-high", Outcome.FAIL
    NO_DECODE_SERVER = "no-decode-server"
    NO_REPLAY_SEEN = "no-replay-seen"
    ONLY_WARM_UP = "only-warm-up"
    NO_GRAPH_FLAG = "no-graph-flag"
    FIRST_NODE_MISSING = "first-node-missing"
    STOPPED_IN_CAPTURE = "stopped-in-capture"
    NO_DECODE_SAMPLES = "no-decode-samples"
    SCOPE_UNKNOWN = "scope-unknown"
    MIXED_SERVERS = "mixed-servers"
    EAGER_SIZE_UNKNOWN = "eager-size-unknown"
    UNCLEAR_STEPS = "unclear-steps"
    SIZES_NOT_EXERCISED = "sizes-not-exercised"
    POSSIBLE_CLIFF = "possible-cliff"
    TOO_FEW_SAMPLES = "too-few-samples"
    EAGER_PASSES_UNSEEN = "eager-passes-unseen"


class Scope:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.now = capture(case.store, case.run)
        self.before = capture(case.store, case.baseline) if case.baseline else None
        self.limit = case.thresholds.max_bs or self._default_limit()
        self.stray = next((boot.stray_eager for boot in self.now.boots if boot.stray_eager), None)
        self.padded = all(boot.padding is not False for boot in self.now.boots)

    def _default_limit(self) -> int | None:
        own, before = self.now.listed_ceiling, self.before
        if before is None:
            return own
        if before.ceiling is None:  # a named baseline with graphs off must not lower the bar
            store = self.case.store
            arms = earlier_arms(store, self.case.run, ("server", "trace"))
            return max((capture(store, arm).ceiling or 0 for arm in arms), default=0) or own
        eager = (row.batch_size or 0 for row in self.now.rows if row.cuda_graph is False)
        if own and before.open_ended and any(before.ceiling < size <= own for size in eager):
            return own  # a lightly loaded excerpt must not hide what the run's own list promises
        return before.ceiling

    def is_capped(self, boot: Boot) -> bool:
        """Whether a server has a graph for every batch that it admits, and its peers admit more.

        A baseline must have had a server as small, or else the cap is what changed.
        """
        ceiling = boot.captured_max_bs or 0
        if self.case.thresholds.max_bs or not 0 < (boot.max_running or 0) <= ceiling:
            return False
        if self.before and not any(0 < (b.max_running or 0) <= ceiling for b in self.before.boots):
            return False
        larger = (b for b in self.now.boots if (b.captured_max_bs or 0) >= (self.limit or 0))
        return any(b.epoch <= boot.last_epoch and boot.epoch <= b.last_epoch for b in larger)

    def in_scope(self, arm: Capture, flag: bool) -> list[Samples]:
        """With no limit known, only size 1 is surely in scope."""
        limit = self.limit or 1
        return [
            r for r in arm.rows if r.cuda_graph is flag and r.batch_size and r.batch_size <= limit
        ]

    @cached_property
    def eager(self) -> list[Samples]:
        return self.in_scope(self.now, False)

    @cached_property
    def reach(self) -> int:
        """The largest size seen captured, in scope or not."""
        return largest(row for row in self.now.rows if row.cuda_graph) or 0

    @cached_property
    def counts(self) -> EagerCounts:
        return self._counts(self.now)

    @cached_property
    def baseline_counts(self) -> EagerCounts | None:
        """Only a baseline that had graphs for these sizes can excuse eager steps."""
        before = self.before
        if before and before.unit == self.now.unit and before.ceiling:
            counts = self._counts(before, before.ceiling)
            return counts if counts.lines else None
        return None

    @cached_property
    def rate(self) -> EagerRate:
        limits = self.case.thresholds
        return eager_rate(self.counts, self.baseline_counts, limits.eager_margin, limits.alpha)

    def _counts(self, arm: Capture, ceiling: int | None = None) -> EagerCounts:
        limit = min(filter(None, (self.limit or 1, ceiling)))
        by_size: dict[int, tuple[int, int]] = {}
        served = [row for row in self.in_scope(arm, True) if not row.warm_up]
        for row in served + self.in_scope(arm, False):
            if (size := row.batch_size or 0) <= limit:
                eager, lines = by_size.get(size, (0, 0))
                by_size[size] = (eager + row.samples * (not row.cuda_graph), lines + row.samples)
        any_eager = any(eager for eager, _ in by_size.values())
        return EagerCounts(
            by_size, eager_pairs(self.case.store, arm.arm, limit) if any_eager else 0
        )

    def flags(self, boot: Boot) -> Flags:
        return flags(self.case.store, self.case.run, boot)

    def samples(self, rows: Iterable[Samples] | int) -> str:
        return count(rows if isinstance(rows, int) else total(rows), self.now.unit)

    def rate_sentence(self) -> str:
        now, before, rate = self.counts, self.baseline_counts, self.rate
        share = f"{now.eager:,} of {self.samples(now.lines)} ran eagerly"
        times = [t for row in self.now.rows for t in (row.first_ts, row.last_ts) if t]
        share += f" over {duration((max(times) - min(times)).total_seconds())}" if times else ""
        if before is None:
            return f"{share}, so the eager rate is between {rate.low:.1%} and {rate.high:.1%}."
        return (
            f"{share}, against {before.eager:,} of {before.lines:,} before, so the eager rate "
            f"changed by {rate.low * 100:+.1f} to {rate.high * 100:+.1f} points."
        )

    def verdict(self, reason: Reason, *words: str, **parts: Any) -> Verdict:
        numbers = {
            "max_bs": self.limit,
            "captured": total(self.in_scope(self.now, True)),
            "eager": total(self.eager),
            "ceiling": self.now.ceiling,
            "baseline_ceiling": self.before.ceiling if self.before else None,
            "unseen": self.now.unseen(self.limit or 0),
        }
        scope = f"bs <= {self.limit}" if self.limit else ""
        return self.case.verdict(reason, *words, scope=scope, numbers=numbers, **parts)
