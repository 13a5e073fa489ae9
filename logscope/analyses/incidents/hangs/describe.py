"""Turns the evidence of a stall into a `Hang`: its ranks, its times and who is to blame."""

from datetime import datetime

from logscope.analyses.incidents.activity import BusyInterval
from logscope.analyses.incidents.hangs.context import HangContext
from logscope.analyses.incidents.hangs.merge import Stall
from logscope.analyses.incidents.hangs.rank_status import RankStatus
from logscope.analyses.incidents.hangs.suspects import blame
from logscope.analyses.incidents.hangs.values import (
    Firing,
    Hang,
    Progress,
    State,
    cite_signal,
    distinct,
)
from logscope.analyses.incidents.pauses import Pauses
from logscope.evidence import Evidence


def describe(context: HangContext) -> Hang:
    stall, lead, status = context.stall, context.lead, RankStatus(context)
    blamed = blame(context, status) if stall.state != State.RECOVERED else []
    fault = next((one.cite(one.message[:300]) for one in status.faults), None)
    progress = context.before and _progress(context.before)
    waits = context.dumps.waits if context.dumps else []
    evidence = distinct(
        cite_signal(lead) if lead else None,
        *(wait.place for wait in waits[:1]),
        *(one.place for one in blamed),
        fault and fault._replace(note="the fault"),
        *(group.place for group in context.stacks[:1]),
        progress and progress.place,
    )
    signs = [*dict.fromkeys(signal.kind for signal in context.signals)]
    signs += ["silence"] * bool(context.before and not signs)
    signs += ["dump"] * bool(context.dumps) + ["stack"] * bool(context.stacks)
    return Hang(
        run=context.run,
        epoch=_epoch(stall),
        boot_id=context.boot_id,
        role=context.boot.role if context.boot else None,
        state=stall.state,
        signs=signs,
        place=evidence[0] if evidence else Evidence(stall.stacks[0].path, stall.stacks[0].line_no),
        quote=(lead.message or None) if lead else None,
        ts=lead.ts if lead else next(iter(stall.times), None),
        onset=context.onset,
        until=_until(stall),
        timeout_s=lead.timeout_s if lead else None,
        world_size=context.world_size,
        engines=sorted(stall.engines),
        ranks=status.stuck,
        firings=[
            Firing(rank, event.rank, event.ts, event.kind, cite_signal(event))
            for rank, event in sorted(status.reports.items())
        ],
        files=len({event.path for event in status.reports.values()}),
        silent=status.silent,
        absent=status.absent,
        logged=sorted(status.logged),
        hidden=status.hidden,
        stacks=context.stacks,
        waits=waits,
        blame=blamed,
        fault=fault,
        progress=progress,
        batch_sizes=context.batch_sizes,
        pauses=_pauses(context),
        load_s=stall.load_s,
        loops=context.loops,
        evidence=evidence,
    )


def _progress(work: BusyInterval) -> Progress:
    place = Evidence(work.path, work.line_no, "last progress")
    return Progress(work.last_ts, work.last_size, work.last_graph, work.last_queued, place)


def _until(stall: Stall) -> datetime | None:
    if stall.after:
        return stall.after.first_ts
    if stall.signals:
        return max(stall.times, default=None)
    return stall.boot.last_ts if stall.boot else None


def _epoch(stall: Stall) -> int | None:
    epochs = [signal.epoch for signal in stall.signals]
    epochs += [stall.before.epoch] if stall.before else []
    epochs += [dump.epoch for dump in stall.dumps.by_rank.values()] if stall.dumps else []
    return next(filter(None, epochs), None)


def _pauses(context: HangContext) -> list[datetime]:
    times = context.stall.times
    if not (context.boot and times):
        return []
    return Pauses(context.store, context.run, context.boot_id).times(until=times[0])
