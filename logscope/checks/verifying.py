"""Runs checks: picks what the user left open, and applies what holds for every check."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from logscope.checks import rules
from logscope.checks.baselines import cases_of
from logscope.checks.caveats import with_caveats
from logscope.checks.check import Case, Check
from logscope.checks.misread_settings import unless_misread
from logscope.checks.missing_evidence import instead_of_skip
from logscope.checks.verdict import CommonReason, Outcome, Skip, Verdict, severity, tally
from logscope.prose import command
from logscope.runs import defaults
from logscope.runs.catalog import Arm, catalog
from logscope.store.snapshot import Selection, Snapshot
from logscope.thresholds import Thresholds
from logscope_parsers.event_kinds import ROUTINE, Kind

_HEALTH = "server-healthy"
_KIND_WORDS = {
    "server": "a server log",
    "log": "a log",
    "trace": "a GPU trace",
    "dump": "a dump",
    "responses": "responses",
    "benchmark": "benchmark results",
    "metrics": "Prometheus metrics",
    "requests": "request metrics",
    "evaluation": "evaluation results",
    "probe": "a probe's recording",
}


class Verification(NamedTuple):
    verdicts: list[Verdict]
    skipped: list[Skip]


def verify(
    store: Snapshot,
    checks: Sequence[str] = (),
    runs: Sequence[str] = (),
    baselines: Sequence[str] = (),
    thresholds: Thresholds | None = None,
    per_check: Mapping[str, Thresholds] | None = None,
    guards: Collection[str] | None = None,
    alone: bool = False,
) -> Verification:
    """One verdict per check. With no checks named, those that apply to the one run under test.

    `guards` are added to them, last, and only their FAIL or warning counts. With no checks named,
    the default is every check that is a guard. With `alone`, no baseline is used.
    """
    names = list(dict.fromkeys(map(rules.canonical, checks)))
    if guards is None:
        guards = () if names else rules.guards()
    known = catalog(store)
    named_run = known.arm(runs) if runs else None
    baseline = known.arm(baselines) if baselines else None
    result = Verification([], [])
    left_out: list[Case] = []
    asked = names or [name for name in rules.names() if name not in rules.guards()]
    added = [name for name in guards if name not in asked]
    for name in sorted([*asked, *added], key=lambda name: name == _HEALTH):
        check, named = rules.load(name), name in names
        arms = (
            [named_run] if named_run else _default_arms(store, check if named else None, baseline)
        )
        if name in added and check.holds and not any(check.holds(store, arm) for arm in arms):
            continue
        limits = (per_check or {}).get(name) or thresholds or Thresholds()
        cases = list(cases_of(name, store, arms, baseline, limits))
        cases = [case._replace(run_named=bool(runs)) for case in cases]
        if alone:
            cases = [case._replace(baseline=None, baseline_named=False) for case in cases]
        if not named:
            reasons = [_skip(check, case) for case in cases] or ["the store holds no run"]
            left_out += [case for case, reason in zip(cases, reasons, strict=False) if reason]
            cases = [case for case, reason in zip(cases, reasons, strict=False) if not reason]
            if not cases:
                result.skipped.append(Skip(name, str(reasons[0])))
                continue
        verdict = _worst([_judge(case) for case in cases]) if cases else _no_run(name)
        if name in added and not _guard_counts(verdict, result):
            result.skipped.append(Skip(name, _only_a_fail_counts(verdict)))
        elif _HEALTH in (*asked, *added) or not cases:
            result.verdicts.append(verdict)
        else:
            result.verdicts.append(_with_bad_outcome(verdict, cases))
    return _with_unread_input(result, [case for case in left_out if case.check not in added])


def _with_unread_input(result: Verification, left_out: list[Case]) -> Verification:
    """The other checks must not pass a run if one was skipped for input that could not be read."""
    if all(verdict.verdict == Outcome.PASS for verdict in result.verdicts):
        for case in left_out:
            if verdict := instead_of_skip(case, rules.load(case.check)):
                skipped = [skip for skip in result.skipped if skip.check != case.check]
                return Verification([verdict, *result.verdicts], skipped)
    return result


def _guard_counts(verdict: Verdict, so_far: Verification) -> bool:
    """A guard's PASS is shown only beside other verdicts, since alone it would open a gate."""
    passes_too = verdict.verdict == Outcome.PASS and bool(so_far.verdicts)
    return verdict.verdict == Outcome.FAIL or passes_too or _warns(verdict)


def _warns(verdict: Verdict) -> bool:
    return verdict.verdict == Outcome.INCONCLUSIVE and rules.load(verdict.check).warns(verdict)


def _only_a_fail_counts(verdict: Verdict) -> str:
    return f"it is {verdict.verdict}, and only its FAIL counts unless it is named"


def _with_bad_outcome(verdict: Verdict, cases: list[Case]) -> Verdict:
    """A check that is named alone keeps its verdict, but must not hide that the server failed."""
    if verdict.verdict == Outcome.FAIL or all(map(_is_uneventful, cases)):
        return verdict
    healths = (rules.load(_HEALTH).judge(case._replace(check=_HEALTH)) for case in cases)
    if not (failed := next((one for one in healths if one.verdict == Outcome.FAIL), None)):
        return verdict
    see = command("verify", _HEALTH, "--run", failed.run)
    note = " ".join([failed.summary, *failed.details[:1]]) + " See: " + see
    return replace(verdict, details=(note, *verdict.details))


def _is_uneventful(case: Case) -> bool:
    """A quick test that the run became ready and logged no error. Its outcome costs far more."""
    store, boots = case.store, case.run.boots
    if not (boots and all(boot.ready_ts for boot in boots)) or "responses" in case.run.kinds:
        return False
    if store.holds("evaluations") or store.holds("stated_outcomes"):
        return False
    return not store.holds("events") or store.whole.cached(_eventful).isdisjoint(case.run.run_names)


def _eventful(store: Snapshot) -> set[str]:
    routine = ", ".join(f"'{kind}'" for kind in ROUTINE if kind != Kind.REQUEST_FAILED)
    return set(store.column(str, f"SELECT run FROM event_rollup WHERE kind NOT IN ({routine})"))


def _judge(case: Case) -> Verdict:
    """Judge one case, with the caveats that any verdict needs."""
    check = rules.load(case.check)
    verdict = check.judge(case)
    if verdict.verdict != Outcome.FAIL and check.trends and len(case.earlier) > 1:
        from logscope.checks.lasting_losses import against_last_good

        verdict, case = against_last_good(verdict, case, check)
    verdict = with_caveats(unless_misread(verdict, case, check), case, check)
    return _with_last_epoch(verdict, case, check) if verdict.verdict == Outcome.FAIL else verdict


def _default_arms(store: Snapshot, check: Check | None, baseline: Arm | None) -> list[Arm]:
    """Pick the newest run and its replicas, even if an older run holds more data."""
    known = catalog(store)
    if check is None:
        run = defaults.candidate(store)
    else:
        holds = partial(check.holds, store) if check.holds else None
        run = defaults.last_launch(store) if check.follows_server else None
        run = (
            run or defaults.newest(known, check.reads, holds) or defaults.newest(known, check.reads)
        )
        run = run and defaults.named_candidate(known, run)
    if run is None:
        return []
    named = {s.run: s.epoch for s in baseline.selections} if baseline else {}
    if (epoch := named.get(run.run)) and epoch < run.epochs:
        return [known.arm([Selection(run.run, run.epochs)])]
    others = [replica for replica in defaults.replicas(known, run) if replica.run not in named]
    return [known.arm(replica.run) for replica in others or [run]]


def _skip(check: Check, case: Case) -> str | None:
    if check.named_only:
        return "left out unless named"
    if not case.run.kinds & set(check.reads):
        return f"it needs {_needs(check)}"
    return check.skip(case)


def _needs(check: Check) -> str:
    kinds = [kind for kind in check.reads if kind != "server" or "log" not in check.reads]
    return " or ".join(_KIND_WORDS[kind] for kind in kinds)


def _no_run(name: str) -> Verdict:
    needs = _needs(rules.load(name))
    summary, step = f"No run holds {needs}.", f"Ingest {needs} of the run to judge."
    reason = CommonReason.NO_RUN
    return Verdict(name, reason.outcome, None, None, summary, (), step, reason=reason.value)


def _worst(verdicts: list[Verdict]) -> Verdict:
    worst = max(verdicts, key=lambda one: (severity(one), _warns(one)))
    if len(verdicts) == 1:
        return worst
    note = f"This is the worst of {len(verdicts):,} replicas: {tally(verdicts)}."
    return replace(worst, details=(*worst.details, note))


def _with_last_epoch(verdict: Verdict, case: Case, check: Check) -> Verdict:
    """A fix may have come with a restart and left no trace in the config: say how to judge it."""
    if len(case.run.selections) > 1 or case.run.selections[0].epoch or case.run.runs[0].epochs == 1:
        return verdict
    run, known = case.run.runs[0], catalog(case.store)
    if limit := verdict.numbers.get("max_bs"):  # every epoch is held to the whole run's scope
        case = case._replace(thresholds=replace(case.thresholds, max_bs=limit))
    arms = [known.arm([Selection(run.run, epoch)]) for epoch in range(1, run.epochs + 1)]
    if check.judge(case._replace(run=arms[-1])).verdict == Outcome.FAIL:
        return verdict
    earlier = (
        a for a in reversed(arms[:-1]) if check.judge(case._replace(run=a)).verdict == Outcome.FAIL
    )
    if (failing := next(earlier, None)) is None:
        return verdict
    words = ["verify", case.check, "--run", arms[-1]]
    words += ["--baseline", failing] if check.compares else []
    return replace(
        verdict,
        details=(*verdict.details, f"The last boot ({arms[-1]}) is clean: only earlier ones fail."),
        next_step="If a fix came with the restart, judge it: " + command(*words),
    )
