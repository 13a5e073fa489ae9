"""What broke, when, on which rank, under which config, and does the fix hold?"""

from collections.abc import Iterator

from logscope.analyses.diff import diff
from logscope.checks.verdict import Outcome, Verdict
from logscope.render import blocks as b
from logscope.render import findings
from logscope.render.cutting import cut
from logscope.render.verdicts import badge, tally
from logscope.review.focus import Focus, baseline, diagnosis, verification
from logscope.review.parts import open_faults, timeline
from logscope.review.parts.names import model_name, run_link
from logscope.runs.catalog import Arm, catalog
from logscope.store.snapshot import Snapshot
from logscope.wording import count, listing

_PAGES = {
    "capture-preserved": "capture",
    "no-hang": "hangs",
    "graph-register-off": "hangs",
    "corruption-fixed": "corruption",
    "throughput-preserved": "throughput",
    "no-new-syncs": "streams",
    "no-races": "streams",
}
_MOST_FINDINGS = 20
_MOST_ATTEMPTS = 8


def page(store: Snapshot, focus: Focus) -> Iterator[b.Block]:
    found = diagnosis(store, focus.run)
    verdicts = verification(store, focus).verdicts
    other = baseline(store, focus)
    first = found.incidents[0] if found.incidents else None
    said, tone = tally(verdicts)
    if first:
        yield findings.answer(first)
    elif verdicts and verdicts[0].verdict == Outcome.FAIL:
        yield b.Answer(f"{focus.run}: {said} " + verdicts[0].summary, tone)
    else:
        yield b.Answer(f"No fault shows in {focus.run}. {said}", tone)
    yield b.Paragraph(_setting(store, focus.arm(store), other), quiet=True)
    if first:
        yield findings.card(first, "First fault")
    elif other and (before := diagnosis(store, str(other)).incidents):
        link = run_link(str(other))
        yield b.Paragraph(["Before, in ", link, f": {before[0].title}. ", *before[0].evidence[:1]])
    if verdicts:
        yield b.Table((), [_verdict(one, bool(other)) for one in verdicts], style=b.Style.VERDICTS)
    if rest := [finding for finding in found.findings if finding is not first]:
        listed = cut(rest, _MOST_FINDINGS, "finding")
        cards = [*map(findings.card, listed.shown), *listed.note]
        noun = "more finding" if first else "note"
        yield b.Folded(
            f"{count(len(rest), noun)}: {listing((f.title for f in rest), 1)}",
            cards,
            listed.was_asked_for,
        )
    if focus.arm(store).kinds & {"server", "log"}:
        yield from timeline.blocks(store, focus)
    yield from _attempts(store, focus)


def other_faults(store: Snapshot, focus: Focus) -> Iterator[b.Block]:
    """Lead from the newest run to one that matters more. A report leaves other runs out."""
    return open_faults.blocks(store, "Faults in other runs: ", focus.arm(store).run_names)


def _setting(store: Snapshot, arm: Arm, other: Arm | None) -> b.Words:
    """The config in a line, and how it differs from the baseline's."""
    sizes = {
        f"{name.upper()}{size}": None
        for boot in arm.boots
        for name in ("tp", "dp", "pp", "ep")
        if (size := getattr(boot, f"{name}_size") or 1) > 1
    }
    facts = [
        *dict.fromkeys(boot.engine for boot in arm.boots),
        *dict.fromkeys(model_name(boot.model) for boot in arm.boots if boot.model),
        " ".join(sizes),
        " and ".join(sorted({boot.role or "" for boot in arm.boots} & {"prefill", "decode"})),
    ]
    held = " · ".join(filter(None, facts)) or f"It holds: {listing(sorted(arm.kinds))}"
    if not other:
        return f"{held}. No baseline."
    link = b.Link(f"Against {other}", {"page": "compare"})
    return [f"{held}. ", link, f": {_changes(store, str(other), str(arm))}."]


def _attempts(store: Snapshot, focus: Focus) -> Iterator[b.Block]:
    """The runs that name this one as their baseline, newest first: did a change fix it?"""
    later = [r.run for r in reversed(catalog(store).runs.values()) if r.baseline == focus.run]
    rows: list[list[b.Cell]] = []
    newest = cut(later, _MOST_ATTEMPTS, "run")
    for run in newest.shown:
        if verdicts := verification(store, focus._replace(run=run, baseline=focus.run)).verdicts:
            link = b.Link(run, {"run": run, "baseline": focus.run})
            changes = _changes(store, focus.run, run)
            rows.append([badge(verdicts[0]), link, [f"{tally(verdicts)[0]} ", b.Quiet(changes)]])
    if rows:
        yield b.Heading(f"Runs tried against {focus.run}")
        yield b.Table((), rows, style=b.Style.VERDICTS)
    yield from newest.note


def _changes(store: Snapshot, before: str, after: str) -> str:
    known = [str(d) for d in diff(store, before, after) if None not in d]
    return listing(known, 2) or "no setting is known to differ"


def _verdict(verdict: Verdict, has_baseline: bool) -> list[b.Cell]:
    """A check with no page of its own is on Compare, which is empty without a baseline."""
    page = _PAGES.get(verdict.check, "compare" if has_baseline else None)
    name = b.Link(verdict.check, {"page": page}) if page else verdict.check
    places = [place._replace(note="") for place in verdict.evidence[:1]]
    step: list[b.Inline] = ["\n", b.Quiet("Next: "), verdict.next_step] if verdict.next_step else []
    return [badge(verdict), name, [verdict.summary, " ", *places, *step]]
