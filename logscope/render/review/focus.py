"""The run under review and its baseline, and the verdicts on them."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from logscope.checks.verdict import Outcome, Verdict
from logscope.checks.verifying import Verification, verify
from logscope.diagnosis.diagnosing import Diagnosis, diagnose
from logscope.errors import LogscopeError
from logscope.render.review.blocks import Badge, Block, Card, Link, Tone, Words, joined
from logscope.render.verdicts import subject
from logscope.runs import defaults
from logscope.runs.catalog import Arm, catalog
from logscope.store.manifest import StoreChanged
from logscope.store.snapshot import Snapshot
from logscope.wording import listing

TONES = {Outcome.PASS: Tone.GOOD, Outcome.FAIL: Tone.BAD, Outcome.INCONCLUSIVE: Tone.UNSURE}
_VERBS = {
    Outcome.PASS: ("passes", "pass"),
    Outcome.FAIL: ("fails", "fail"),
    Outcome.INCONCLUSIVE: ("is inconclusive", "are inconclusive"),
}
_MOST_LINKS = 12


class Focus(NamedTuple):
    """With no baseline named, each check picks its own, as in `logscope verify`."""

    run: str
    baseline: str | None = None

    def arm(self, store: Snapshot) -> Arm:
        return catalog(store).arm(self.run)


Section = Callable[[Snapshot, Focus], Iterable[Block]]


def choose(store: Snapshot, run: str | None, baseline: str | None) -> Focus:
    """Check the names. The default is the newest run with a server log, else the newest."""
    known = catalog(store)
    if not known.runs:
        raise LogscopeError("The store holds no run. Run `logscope ingest PATH` first.")
    newest = defaults.newest(known, ["server"]) or next(reversed(known.runs.values()))
    return Focus(str(known.select(run or newest.run)), baseline and str(known.select(baseline)))


def verification(store: Snapshot, focus: Focus, *checks: str) -> Verification:
    """With no checks named, those that apply; the worst verdict comes first."""
    found = store.cached(_verify, focus, checks)
    return found._replace(verdicts=sorted(found.verdicts, key=lambda v: -v.verdict.severity))


def _verify(store: Snapshot, focus: Focus, checks: tuple[str, ...]) -> Verification:
    """A run.toml may name a baseline that is not here. The rest of the review still stands."""
    try:
        return verify(store, checks, [focus.run], [focus.baseline] if focus.baseline else [])
    except StoreChanged:
        raise
    except LogscopeError as error:
        unjudged = (
            Verdict(check, Outcome.INCONCLUSIVE, focus.run, None, str(error))
            for check in checks or ["verify"]
        )
        return Verification(list(unjudged), [])


def diagnosis(store: Snapshot, run: str) -> Diagnosis:
    return store.cached(diagnose, (run,))[0]


def verdicts_of(store: Snapshot, focus: Focus, *checks: str) -> list[Verdict]:
    """Of these checks, those that apply."""
    return [v for v in verification(store, focus).verdicts if v.check in checks]


def baseline_of(store: Snapshot, verdict: Verdict) -> Arm | None:
    return catalog(store).arm(verdict.baseline) if verdict.baseline else None


def baseline(store: Snapshot, focus: Focus) -> Arm | None:
    """The one named, else the one that most checks picked, else the closest earlier run."""
    known, arm = catalog(store), focus.arm(store)
    if focus.baseline:
        return known.arm(focus.baseline)
    picked = Counter(v.baseline for v in verification(store, focus).verdicts if v.baseline)
    if picked:
        return known.arm(picked.most_common(1)[0][0])
    if stated := arm.runs[0].baseline:
        with suppress(LogscopeError):
            return defaults.stated_baseline(known, arm)
    earlier = [] if stated else defaults.earlier_arms(known, arm, arm.kinds - {"settings"})
    return defaults.best_baseline(known, arm, earlier, [])


def tally(verdicts: list[Verdict]) -> tuple[str, Tone]:
    """The verdicts in a sentence. They come worst first."""
    if not verdicts:
        return "No check applies.", Tone.PLAIN
    worst = verdicts[0].verdict
    names = [verdict.check for verdict in verdicts if verdict.verdict == worst]
    one, many = _VERBS[worst]
    if worst == Outcome.PASS and len(names) > 1:
        return f"{'Both' if len(names) == 2 else f'All {len(names)}'} checks pass.", Tone.GOOD
    return f"{listing(names)} {one if len(names) == 1 else many}.", TONES[worst]


def badge(verdict: Verdict) -> Badge:
    return Badge(verdict.verdict.value, TONES[verdict.verdict])


def card(verdict: Verdict, summary: bool = True) -> Card:
    """Leave the summary out where the page has opened with it."""
    return Card(
        badge(verdict),
        verdict.check,
        subject(verdict),
        [verdict.summary, *verdict.details] if summary else verdict.details,
        parts=[
            ("Assumes", "; ".join(verdict.assumptions)),
            ("Evidence", joined(verdict.evidence)),
            ("Next", verdict.next_step),
        ],
    )


def model_name(path: str) -> str:
    """Hugging Face's cache keeps a model in `models--OWNER--NAME/snapshots/HASH`."""
    return path.partition("/snapshots/")[0].rstrip("/").rpartition("/")[2].rpartition("--")[2]


def run_links(lead: str, runs: list[str]) -> Words:
    """Links that open this page on other runs; the newest, if there are many."""
    links = [Link(run, {"run": run, "baseline": ""}) for run in runs[-_MOST_LINKS:]]
    more = f" and {len(runs) - len(links):,} more" if len(runs) > len(links) else ""
    return [lead, *joined(links), more, "."]
