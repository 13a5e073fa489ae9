"""How a check is declared, and what it is given."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from logscope.checks.verdict import Outcome, Verdict
from logscope.evidence import Evidence
from logscope.runs.catalog import Arm
from logscope.store.snapshot import Snapshot
from logscope.thresholds import Thresholds


class Case(NamedTuple):
    """One check's question about one arm."""

    check: str
    store: Snapshot
    run: Arm
    baseline: Arm | None
    baseline_named: bool  # by the user or run.toml, rather than picked
    thresholds: Thresholds

    def verdict(
        self,
        outcome: Outcome,
        summary: str,
        *,
        details: Iterable[str | None] = (),
        evidence: Iterable[Evidence | None] = (),
        next_step: str = "",
        scope: str = "",
        assumptions: Iterable[str | None] = (),
        numbers: Mapping[str, Any] | None = None,
    ) -> Verdict:
        """`summary` answers in a sentence. Empty details, evidence and assumptions are left out."""
        return Verdict(
            check=self.check,
            verdict=outcome,
            run=str(self.run),
            baseline=str(self.baseline) if self.baseline else None,
            summary=summary,
            evidence=tuple(dict.fromkeys(filter(None, evidence))),
            next_step=next_step,
            scope=scope,
            details=tuple(filter(None, details)),
            assumptions=tuple(filter(None, assumptions)),
            numbers=numbers or {},
        )


class Check(NamedTuple):
    """A module of `rules` has one, called CHECK; the module's name is the check's.

    The framework picks the run and the baseline, judges replicas, and adds what holds for all
    checks: unreadable input, a run compared with itself, a failure that a restart ended.
    """

    question: str
    reads: tuple[str, ...]  # the kinds of source that it needs one of, as in `runs.kinds`
    judge: Callable[[Case], Verdict]
    # Why a bare `verify` leaves it out, though the run holds what it reads.
    skip: Callable[[Case], str | None] = lambda case: None
    # Whether an arm shows the failure that this check is about. Such a baseline is preferred.
    failed: Callable[[Snapshot, Arm], bool] | None = None
    # Outranks that preference: the higher the better, and None cannot be picked as baseline.
    merit: Callable[[Snapshot, Arm], float | None] | None = None
    # Narrows the runs that can be judged by default, where their kind of source does not tell.
    holds: Callable[[Snapshot, Arm], bool] | None = None
    compares: bool = True  # whether it has any use for a baseline
    follows_server: bool = True  # by default judge the newest server, whatever it lacks
    named_only: bool = False  # it asserts a design, so a bare `verify` leaves it out
