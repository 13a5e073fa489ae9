"""Failed KV transfers: joins the two sides by request, and tells which side failed first."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

from logscope.analyses.by_run import of_arm
from logscope.diagnosis.clues import Clue, Reader, seconds_between
from logscope.diagnosis.incidents import REACH_S, SKEW_S, Incident, is_transfer
from logscope.runs.catalog import Arm
from logscope.store.snapshot import Snapshot
from logscope.wording import count, duration
from logscope_parsers.event_kinds import Kind

_LEAD_LINES = 100


def _failures(clues: Sequence[Clue]) -> list[Clue]:
    return [clue for clue in clues if is_transfer(clue) and clue.when in ("always", "stopped")]


def _totals(store: Snapshot, arm: Arm) -> list[Any]:
    return of_arm(store, "diagnose_transfers", arm)


def _skew_s(store: Snapshot, arm: Arm) -> float:
    return next((row.skew_s for row in _totals(store, arm) if row.skew_s is not None), 0.0)


def on_one_clock(store: Snapshot, arm: Arm, clues: list[Clue]) -> list[Clue]:
    """With the decode side's times moved to the prefill side's clock."""
    sides = {
        clue.source_id: clue.fields.get("side")
        for clue in _failures(clues)
        if "side" in clue.fields
    }
    if len(set(sides.values())) < 2:
        return clues
    skew = timedelta(seconds=_skew_s(store, arm))
    return [
        replace(clue, ts=clue.ts - skew, last_ts=clue.last_ts - skew)
        if sides.get(clue.source_id) == "Decode" and clue.ts and clue.last_ts
        else clue
        for clue in clues
    ]


def add_transfers(
    store: Snapshot, arm: Arm, clues: Sequence[Clue], found: list[Incident], reader: Reader
) -> None:
    """Failures that follow a server's stop are its echoes. The rest are an incident."""
    stops = [one for one in found if one.stopped]
    own: list[Clue] = []
    for clue in filter(is_transfer, clues):
        host = next((one for one in stops if _follows(clue, one, reader)), None)
        (host.clues if host else own).append(clue)
    failures = _failures(own)
    if not failures:
        return
    first = failures[0]
    causes = (one for one in failures if one.role == "cause" and first.precedes(one, SKEW_S))
    root = next(causes, first)
    leads = [clue for clue in clues if _leads_to(clue, first)]
    members = [*leads, *(clue for clue in own if clue.role != "note")]
    found.append(
        Incident(next(iter(leads), root), members, stopped=False, details=_details(store, arm))
    )


def _leads_to(clue: Clue, failure: Clue) -> bool:
    """A transport's own error, first seen just ahead of the first failure."""
    if clue.when != "lead" or clue.kind == Kind.COMPILE or clue.source_id != failure.source_id:
        return False
    soon = (seconds_between(clue.ts, failure.ts) or 0) <= 2 * SKEW_S or not clue.warm_up
    return (
        soon and clue.warm_up == failure.warm_up and 0 <= failure.first - clue.first <= _LEAD_LINES
    )


def _follows(clue: Clue, stop: Incident, reader: Reader) -> bool:
    after = seconds_between(stop.start, clue.ts)
    if after is None:
        return clue.source_id == stop.root.source_id and clue.first > stop.root.first
    if not stop.explained:  # then whichever came first is the better lead
        return 0 <= after <= REACH_S
    # A peer that is gone stays gone until its server has started again.
    return after >= -SKEW_S and (after <= REACH_S or clue.epoch == stop.root.epoch)


def _details(store: Snapshot, arm: Arm) -> list[str]:
    totals = _totals(store, arm)
    requests, lines, joined = (
        sum(getattr(row, name) for row in totals) for name in ("requests", "lines", "joined")
    )
    details = [f"{count(requests, 'request')} failed, in {count(lines, 'line')}."] if lines else []
    if joined:
        details.append(f"Both sides logged {joined:,} of them, joined by bootstrap_room.")
    if joined and abs(skew := _skew_s(store, arm)) >= 1:
        way = "behind" if skew < 0 else "ahead"
        details.append(f"By those, the decode side's clock is about {duration(abs(skew))} {way}.")
    return details
