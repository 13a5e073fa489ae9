"""How a check is declared, and what it is given."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from logscope.analyses.data_loss import Problem
from logscope.checks.verdict import Outcome, ReasonCode, Verdict
from logscope.evidence import Evidence
from logscope.runs.catalog import Arm, catalog
from logscope.runs.settings import changes
from logscope.store.snapshot import Snapshot
from logscope.thresholds import Thresholds
from logscope.wording import listing


class Case(NamedTuple):
    """One check's question about one arm."""

    check: str
    store: Snapshot
    run: Arm
    baseline: Arm | None
    baseline_named: bool  # by the user or run.toml, rather than picked
    thresholds: Thresholds
    run_named: bool = True  # by the user, rather than picked as the newest
    earlier: Sequence[Arm] = ()  # those among which the baseline was picked, oldest first

    def verdict(
        self,
        reason: ReasonCode | Outcome,
        summary: str,
        next_step: str = "",
        *,
        details: Iterable[str | None] = (),
        evidence: Iterable[Evidence | None] = (),
        scope: str = "",
        assumptions: Iterable[str | None] = (),
        numbers: Mapping[str, Any] | None = None,
    ) -> Verdict:
        """`summary` answers in one sentence, and counts go in `details`. Empty items are dropped."""
        return Verdict(
            check=self.check,
            verdict=reason if isinstance(reason, Outcome) else reason.outcome,
            reason=reason.lower(),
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

    def changed_settings(self) -> str:
        """Say which settings differ from the baseline's, with those about graphs first."""
        if not self.baseline:
            return ""
        known = catalog(self.store)
        found = changes(known.config(self.baseline), known.config(self.run))
        # A list of sizes is long, and follows from the limit if that changed too.
        limited = any("graph" in change.key and "max" in change.key for change in found)
        lists = {c.key for c in found if "[" in f"{c.a}{c.b}"}
        found.sort(key=lambda c: (limited and c.key in lists, "graph" not in c.key, c.key in lists))
        return f"Changed: {listing(map(str, found), most=3)}." if found else ""


class Trend(NamedTuple):
    """A figure that a check compares, as a series over runs."""

    value: Callable[[Arm], float | None]  # higher is better; None if the arm did not measure it
    margin: float  # the loss that is allowed, on the scale of the values
    is_rough: bool = False  # the values also move with the load, so a step alone raises no doubt


def any_stretch_lost(case: Case, verdict: Verdict, lost: list[Problem]) -> list[Problem]:
    """For a check that one line can fail: lines that were dropped or overwritten may hold it."""
    return [row for row in lost if row.is_stretch]


def fault_line_lost(case: Case, verdict: Verdict, lost: list[Problem]) -> list[Problem]:
    """For a check of hangs or crashes: a line that is cut to a stub may have reported one."""
    return [row for row in lost if row.is_stretch or row.record in ("watchdog", "unknown")]


class Check(NamedTuple):
    """A module of `rules` has one, called CHECK; the module's name is the check's.

    The framework picks the run and the baseline, judges replicas, and adds what holds for all
    checks: unreadable input, a run compared with itself, a failure that a restart ended.
    """

    question: str
    reads: tuple[str, ...]  # the check needs one of these kinds of source, as in `runs.kinds`
    judge: Callable[[Case], Verdict]
    # Why a bare `verify` leaves the check out, though the run holds its input.
    skip: Callable[[Case], str | None] = lambda case: None
    # Whether an arm shows the failure that this check is about. Such a baseline is preferred.
    failed: Callable[[Snapshot, Arm], bool] | None = None
    # An arm's worth as a baseline, which outranks `failed`. An arm with None is never picked.
    merit: Callable[[Snapshot, Arm], float | None] | None = None
    # Whether an arm measured what the judged one, given first, did. It outranks `merit`.
    comparable: Callable[[Snapshot, Arm, Arm], bool] | None = None
    # The figures in which a picked baseline may already have had the loss.
    trends: Callable[[Case], Iterable[Trend]] | None = None
    # Narrows the runs that can be judged by default, where their kind of source does not tell. A
    # guard that no judged run holds is left out without a word.
    holds: Callable[[Snapshot, Arm], bool] | None = None
    # Of the run's unreadable records, those that could overturn a PASS however few they are. An
    # unread or damaged file of a kind in `reads` always could.
    overturned_by: Callable[[Case, Verdict, list[Problem]], list[Problem]] = any_stretch_lost
    # Whether an INCONCLUSIVE of a guard rests on a sign of trouble, and so counts in a bare `verify`.
    warns: Callable[[Verdict], bool] = lambda verdict: verdict.reason == "unclear-baseline"
    compares: bool = True  # whether the check uses a baseline
    follows_server: bool = True  # by default judge the newest server, whatever it lacks
    named_only: bool = False  # it asserts a design, so a bare `verify` leaves it out
    reasons: Iterable[ReasonCode] = ()  # for the manual
