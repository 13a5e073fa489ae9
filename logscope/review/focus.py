"""The run under review and its baseline, and the verdicts on them."""

from collections import Counter
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from logscope.checks.gates import Question, find_gates
from logscope.checks.verdict import Outcome, Verdict, severity
from logscope.checks.verifying import Verification
from logscope.diagnosis.diagnosing import Diagnosis, diagnose
from logscope.errors import LogscopeError
from logscope.runs import defaults
from logscope.runs.catalog import Arm, catalog
from logscope.runs.relations import relation
from logscope.store.manifest import StoreChanged
from logscope.store.snapshot import Snapshot


class Focus(NamedTuple):
    """With no baseline named, each check picks its own, as in `logscope verify`."""

    run: str
    baseline: str | None = None
    max_bs: int | None = None  # as `verify --max-bs`
    alone: bool = False  # the run is judged with no baseline, whatever a file names

    def arm(self, store: Snapshot) -> Arm:
        return catalog(store).arm(self.run)


def choose(store: Snapshot, run: str | None, baseline: str | None) -> Focus:
    """Check the names. The default is the run that a bare `verify` judges."""
    known = catalog(store)
    if not (newest := defaults.candidate(store)):
        raise LogscopeError("The store holds no run. Run `logscope ingest PATH` first.")
    run = run or _gated_run(store) or newest.run
    return Focus(str(known.select(run)), baseline and str(known.select(baseline)))


def _gated_run(store: Snapshot) -> str | None:
    """The run that `logscope.toml` names. If it names several, the last of them."""
    with suppress(LogscopeError):
        if named := find_gates().run:
            return str(catalog(store).arm(named).selections[-1])
    return None


def verification(store: Snapshot, focus: Focus, *checks: str) -> Verification:
    """What `logscope verify` says here, with `./logscope.toml`. The worst verdict comes first."""
    baselines = [focus.baseline] if focus.baseline else []
    try:
        question = find_gates().question(checks, [focus.run], baselines, {"max_bs": focus.max_bs})
        found = store.cached(_answer, question._replace(alone=focus.alone))
    except StoreChanged:
        raise
    except LogscopeError as error:
        # A file may be invalid, or name a baseline that is not here. The rest of the review stands.
        unjudged = (
            Verdict(check, Outcome.INCONCLUSIVE, focus.run, None, str(error))
            for check in checks or ["verify"]
        )
        return Verification(list(unjudged), [])
    return found._replace(verdicts=sorted(found.verdicts, key=severity, reverse=True))


def _answer(store: Snapshot, question: Question) -> Verification:
    return question.answer(store)


def diagnosis(store: Snapshot, run: str) -> Diagnosis:
    return store.cached(diagnose, (run,))[0]


def verdicts_of(store: Snapshot, focus: Focus, *checks: str) -> list[Verdict]:
    """Of these checks, those that apply."""
    return [v for v in verification(store, focus).verdicts if v.check in checks]


def baseline(store: Snapshot, focus: Focus, *checks: str) -> Arm | None:
    """The one named, else the one that most checks picked, else the closest earlier run.

    A page names the `checks` whose verdicts it shows, so that it draws the baseline that they name.
    """
    known, arm = catalog(store), focus.arm(store)
    if focus.alone:
        return None
    if focus.baseline:
        return known.arm(focus.baseline)
    compared = [verdict for verdict in verification(store, focus).verdicts if verdict.baseline]
    own = [verdict for verdict in compared if verdict.check in checks]
    picked = Counter(str(verdict.baseline) for verdict in own or compared)
    if picked:
        return known.arm(picked.most_common(1)[0][0])
    if stated := arm.runs[0].baseline:
        with suppress(LogscopeError):
            return defaults.stated_baseline(known, arm)
    earlier = [] if stated else defaults.earlier_arms(store, arm, arm.kinds - {"settings"})
    return defaults.best_baseline(known, arm, earlier, [partial(relation, store, arm)])
