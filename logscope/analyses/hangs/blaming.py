"""Who is to blame, from each kind of evidence but dumps and stacks. A reporter is a victim."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from logscope.analyses.hangs.ranks import Layout
from logscope.analyses.hangs.rows import Event
from logscope.analyses.hangs.values import Blame
from logscope.evidence import Evidence
from logscope_parsers.event_kinds import Kind

# Errors that only say that someone else stopped.
_ECHO = re.compile(
    r"(?i)timed out|timeout|by peer|remote (?:process|peer|worker)|Read error|Broken pipe"
    r"|CancelledError|KeyboardInterrupt|DeadError|DistBackendError|SystemExit"
    r"|DistStoreError|Worker failed with"
)
_SAME_SIZE = re.compile(r"ALLREDUCE|BROADCAST|_BASE$")
_HARMLESS_XIDS = (45, 63, 154)  # cleanup after another error, a remapped row, a change of advice


def is_cause(fault: Event) -> bool:
    if fault.kind == Kind.XID:
        return fault.number("code") not in _HARMLESS_XIDS
    causes = (Kind.EXCEPTION, Kind.GPU_FAULT, Kind.NATIVE_CRASH, Kind.COLLECTIVE_ERROR)
    return fault.kind in causes and not _ECHO.search(fault.message or "")


def by_fault(
    faults: Sequence[Event], layout: Layout, members: Sequence[Any], world_size: int | None
) -> list[Blame]:
    """The ranks that broke before the rest stalled, unless all did."""
    first: dict[int, Event] = {}
    for fault in faults:
        rank = (
            _on_gpu(fault, members)
            if fault.kind == Kind.XID
            else layout.rank(fault.rank, fault.path)
        )
        if rank is not None:
            first.setdefault(rank, fault)
    if not first or len(first) >= (world_size or max(len(layout.seen), 2)):
        return []
    fault = next(iter(first.values()))
    return [Blame(sorted(first), "failed before the rest stalled", fault.place("the fault"))]


def _on_gpu(xid: Event, members: Sequence[Any]) -> int | None:
    """The kernel log names no host, so the GPU's address must fit one rank, or the pid as well."""
    digits = re.sub(r"[:.]", "", re.sub(r"\.\d$", "", xid.get("pci") or "")).lower()
    there = [m for m in members if m.bus_id.lstrip("0") == f"{digits}0".lstrip("0")]
    ranks = {m.rank for m in there if m.pid == xid.number("pid")} or {m.rank for m in there}
    complete = there and len({member.rank for member in members}) == there[0].size
    return ranks.pop() if len(ranks) == 1 and complete else None


def by_ras(signals: Sequence[Event], members: Sequence[Any]) -> Iterator[Blame]:
    reasons = {
        "MISMATCH": "had launched fewer operations than the peers (RAS)",
        "ERROR": "had an NCCL error (RAS)",
    }
    named: set[int] = set()
    for signal in (signal for signal in signals if signal.kind == Kind.RAS):
        ranks = set(signal.get("ranks") or []) if signal.get("whole_job") else set()
        by_pid = {member.rank for member in members if member.pid == signal.number("pid")}
        ranks |= by_pid if len(by_pid) == 1 else set()
        if ranks - named:
            reason = reasons.get(signal.get("status"), "did not answer RAS: dead or frozen")
            yield Blame(sorted(ranks - named), reason, signal.place("RAS"))
            named |= ranks


def by_timeouts(
    timeouts: Mapping[int, Event], context: Sequence[Event], layout: Layout
) -> Iterator[Blame]:
    """PyTorch's messages: a call that differs at one number, or a bystander that is behind."""
    ranked = [(layout.rank(event.rank, event.path), event) for event in context]
    groups = {
        (rank, event.number("seq")): event.get("group")
        for rank, event in ranked
        if event.kind == Kind.COLLECTIVE_STATUS
    }
    calls: dict[tuple[str, int], dict[int, str]] = {}
    for rank, event in timeouts.items():
        op, seq = event.get("op") or "", event.number("seq")
        if seq is not None and (group := groups.get((rank, seq))):
            size = f" of {event.get('numel_in')} elements" if _SAME_SIZE.search(op) else ""
            calls.setdefault((group, seq), {})[rank] = op + size
    for (group, seq), made in calls.items():
        if (odd := minority(made)) and not {"SEND", "RECV", "COALESCED"} & set(made.values()):
            reason = f"called {made[odd[0]]} as #{seq} of group {group}, unlike the rest"
            yield Blame(odd, reason, timeouts[odd[0]].place("the odd call"))
    # A bystander tells its place in the default group only. Ranks that wait in another group are
    # behind there too, so it counts only if no one does.
    if {group for group, _ in calls} == {"0"}:
        awaited = min(seq for _, seq in calls)
        behind = {
            bystander: event
            for bystander, event in ranked
            if event.kind == Kind.DUMP_SIGNAL
            and bystander is not None
            and bystander not in timeouts
            and (enqueued := event.number("enqueued")) is not None
            and enqueued < awaited
        }
        if behind and len(behind) <= len(timeouts):
            place = next(iter(behind.values())).place("last enqueued work")
            yield Blame(sorted(behind), f"never entered #{awaited} of the default group", place)


def by_gil(signals: Sequence[Event], layout: Layout, reporters: int) -> list[Blame]:
    """The one message of PyTorch's that points at its own writer."""
    held = {
        rank: signal
        for signal in signals
        if signal.kind == Kind.WATCHDOG_STUCK
        and "acquire GIL" in (signal.message or "")
        and (rank := layout.rank(signal.rank, signal.path)) is not None
    }
    if not held or 2 * len(held) > reporters:
        return []
    return [Blame(sorted(held), "never released the GIL", held[min(held)].place("no GIL"))]


def by_silence(silent: Sequence[int], reporters: int, place: Evidence) -> list[Blame]:
    """A few silent ranks. Many are a node that was killed before its watchdogs woke."""
    few = len(silent) < reporters or len(silent) == reporters == 1
    reason = "stayed silent while the rest timed out: dead, or idle"
    return [Blame(list(silent), reason, place)] if silent and few else []


def minority(values: Mapping[int, object]) -> list[int]:
    """The ranks outside a clear majority."""
    tally = Counter(values.values()).most_common(1)
    clear = tally and 2 * tally[0][1] > len(values)
    return sorted(rank for rank, value in values.items() if clear and value != tally[0][0])
