"""A KV pool that is too small for its load."""

from collections.abc import Iterator
from dataclasses import replace

from logscope.analyses.capture import capture, total
from logscope.diagnosis.clues import seconds_between, stored_clues
from logscope.diagnosis.finding import Finding
from logscope.diagnosis.signatures import built_in
from logscope.runs.catalog import Arm
from logscope.store.snapshot import Snapshot
from logscope.wording import count, duration
from logscope_parsers.event_kinds import Kind

_MANY = 20
_PER_SAMPLE = 0.2  # retractions for each decode line, from which they set the pace


def findings(store: Snapshot, arm: Arm) -> Iterator[Finding]:
    clues = [
        clue
        for run in arm.runs
        for clue in stored_clues(store, run.run)
        if clue.kind == Kind.RETRACTION and arm.holds(clue.run, clue.epoch)
        if not clue.message.startswith("Testing")
    ]
    if not clues:
        return
    # Every rank of a group logs the same retraction.
    groups: dict[tuple[int | None, str], int] = {}
    for clue in clues:
        key = clue.boot_id, next((w for w in (clue.rank or "").split() if w.startswith("DP")), "")
        groups[key] = max(groups.get(key, 0), clue.events)
    first, times = clues[0], sum(groups.values())
    over = seconds_between(first.ts, max(filter(None, (c.last_ts for c in clues)), default=None))
    details = [f"It happened {count(times, 'time')}" + (f" in {duration(over)}." if over else ".")]
    finding = built_in()["G5"].finding(str(arm), first.message, [first.cite()], details, first.ts)
    constant = times >= max(_MANY, _PER_SAMPLE * total(capture(store, arm).rows))
    yield finding if constant else replace(finding, role="note")
