"""Turns an incident into a cluster: its ranks, its times and who is to blame."""

from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from logscope.analyses.hangs import blaming, rows
from logscope.analyses.hangs.endings import is_caught, is_fatal
from logscope.analyses.hangs.incidents import STUCK, Finder
from logscope.analyses.hangs.joining import Incident
from logscope.analyses.hangs.onset import REPORTS, onset
from logscope.analyses.hangs.ranks import Layout, in_name
from logscope.analyses.hangs.rows import Event
from logscope.analyses.hangs.stacks import group_stacks, odd_ones
from logscope.analyses.hangs.values import Blame, Cluster, Firing, Progress, StackGroup, State
from logscope.analyses.soundness import sources
from logscope.evidence import Evidence
from logscope.runs.catalog import catalog
from logscope_parsers.event_kinds import Kind

# The most telling first.
_SIGNS = {
    Kind.WATCHDOG: "watchdog",
    Kind.COLLECTIVE_TIMEOUT: "collective timeout",
    Kind.WATCHDOG_STUCK: "blocked watchdog",
    Kind.RAS: "RAS report",
    STUCK: "no tokens, with requests running",
    Kind.HEALTH_FAILED: "failed health check",
    Kind.WORKER_WAIT: "waiting for workers",
}
_RANK_WATCHDOGS = (None, "Scheduler")  # the others watch a process that is no rank
_GLOO = "] Timed out waiting "
_AT_ONCE = timedelta(seconds=2)
_MOST_RANKS = 1 << 16


class Description:
    def __init__(self, finder: Finder, incident: Incident) -> None:
        self.finder, self.incident = finder, incident
        self.store, self.run = finder.store, finder.run
        self.boot, self.job, self.before = incident.boot, incident.job, incident.before
        order = list(_SIGNS)
        self.signals = sorted(incident.signals, key=lambda signal: order.index(signal.kind))
        self.lead = self.signals[0] if self.signals else None
        labels = [row.rank for row in (*self.signals, *incident.stacks)]
        self.layout = Layout(self.boot, labels)

    def cluster(self) -> Cluster:
        incident, before, lead = self.incident, self.before, self.lead
        silent, absent = self.unheard
        blame = self._blame(silent) if incident.state != State.RECOVERED else []
        fault = self.faults[0].place((self.faults[0].message or "")[:300]) if self.faults else None
        progress = before and Progress(
            before.last_ts,
            before.last_size,
            before.last_graph,
            before.last_queued,
            Evidence(before.path, before.line_no, "last progress"),
        )
        waits = self.job.waits if self.job else []
        places = [
            lead.place(_SIGNS[lead.kind]) if lead else None,
            waits[0].place if waits else None,
            *(one.place for one in blame),
            fault and fault._replace(note="the fault"),
            self.stacks[0].place if self.stacks else None,
            progress.place if progress else None,
        ]
        evidence = list({place[:2]: place for place in reversed(places) if place}.values())
        evidence.sort(key=places.index)
        signs = [*dict.fromkeys(signal.kind for signal in self.signals)]
        signs += ["dump"] * bool(self.job) + ["stack"] * bool(self.stacks)
        times = incident.times
        return Cluster(
            run=self.run,
            epoch=self._epoch(),
            boot_id=self.boot.boot_id if self.boot else None,
            role=self.boot.role if self.boot else None,
            state=incident.state,
            signs=signs if self.signals or not before else ["silence", *signs],
            place=evidence[0] if evidence else Evidence(*incident.stacks[0][2:4]),
            quote=lead.message if lead else None,
            ts=lead.ts if lead else times[0] if times else None,
            onset=onset(self.incident, self.lead),
            until=self._until(),
            timeout_s=lead.timeout_s if lead else None,
            world_size=self.world_size,
            ranks=self._stuck(),
            firings=[
                Firing(rank, event.rank, event.ts, event.kind, event.place(_SIGNS[event.kind]))
                for rank, event in sorted(self.reports.items())
            ],
            files=len({event.path for event in self.reports.values()}),
            silent=silent,
            absent=absent,
            hidden=self.hidden,
            stacks=self.stacks,
            waits=waits,
            blame=blame,
            fault=fault,
            progress=progress,
            batch_sizes=self.batch_sizes,
            pauses=[e.ts for e in self._pauses() if e.ts],
            load_s=sum(
                spell.load_s
                for spell in self.finder.spells.get(self.boot.boot_id if self.boot else None, [])
                if before and spell.first_ts <= before.first_ts
            ),
            evidence=evidence,
        )

    @cached_property
    def reports(self) -> dict[int, Event]:
        """Each rank's most telling report."""
        reports: dict[int, Event] = {}
        for signal in self.signals:
            of_rank = signal.kind in REPORTS and signal.get("name") in _RANK_WATCHDOGS
            if of_rank and (rank := self._reporter(signal)) is not None:
                reports.setdefault(rank, signal)
        return reports

    def _reporter(self, signal: Event) -> int | None:
        stated = (
            signal.number("rank"),
            self.layout.rank(signal.rank, signal.path),
            signal.number("group_rank"),  # PyTorch's oldest releases print no other
        )
        return next((rank for rank in stated if rank is not None), None)

    @cached_property
    def interrupted(self) -> set[int]:
        """Ranks whose watchdog began its dump. A kill or the log's end may cut off its last line."""
        labels = [stack.rank for stack in self.incident.stacks if stack.boot_id]
        ranks = {self.layout.rank(label) for label in labels if label}.union(self.batch_sizes)
        fired = self.lead and self.lead.kind == Kind.WATCHDOG
        return {rank for rank in ranks if rank is not None and fired}

    @cached_property
    def hidden(self) -> int:
        return sum(max(0, signal.copies - 1) for signal in self.reports.values())

    @cached_property
    def stacks(self) -> list[StackGroup]:
        return group_stacks(self.incident.stacks, self.layout)

    @cached_property
    def members(self) -> list[Any]:
        """The processes of the largest NCCL communicator."""
        everyone = rows.communicators(self.store, self.run)
        paths = {signal.path for signal in self.signals}
        boot_id = self.boot.boot_id if self.boot else None
        mine = [m for m in everyone if (m.boot_id == boot_id if boot_id else m.path in paths)]
        if not mine and len({member.size for member in everyone}) == 1 and not boot_id:
            mine = everyone
        largest = max((member.size for member in mine), default=0)
        return [member for member in mine if member.size == largest]

    @cached_property
    def world_size(self) -> int | None:
        stated = [
            self.boot.world_size if self.boot else None,
            len(self.job.world) if self.job else None,
            self.members[0].size if self.members else None,
        ]
        return next((size for size in stated if size and 0 < size <= _MOST_RANKS), None)

    @cached_property
    def unheard(self) -> tuple[list[int], list[int]]:
        """The silent ranks, and the absent ones."""
        if not self.reports or self.hidden or self._killed_at_once():
            return [], self.job.absent if self.job else []
        logs = sources(self.store, catalog(self.store).arm(self.run)) if not self.boot else []
        named = {in_name(source.path) for source in logs if source.kind == "log"}
        present = {rank for rank in named if rank is not None} | {m.rank for m in self.members}
        size = self.world_size or 1 + max([*present, *self.layout.seen, *self.reports])
        size = min(size, _MOST_RANKS)
        present |= self.layout.present(size)
        others = self.layout.peers(self.reports, size) - self.reports.keys() - self.interrupted
        absent = self.job.absent if self.job else sorted(others - present)
        # A rank that raised an error was heard from, though it did not time out.
        return sorted(others & present - self.raised.keys() - set(absent)), absent

    @cached_property
    def raised(self) -> dict[int, Event]:
        """Each rank's last exception around the stall."""
        ranks = (
            (self.layout.rank(fault.rank, fault.path), fault)
            for fault in self._around(rows.faults)
            if fault.kind == Kind.EXCEPTION
            and self._is_near(fault, self._since())
            and not self._handled(fault)
        )
        return {rank: fault for rank, fault in ranks if rank is not None}

    def _handled(self, fault: Event) -> bool:
        """Whether it is an exception that was logged on the way, with work after it."""
        before = self.before
        later = before and before.path == fault.path and before.line_no > fault.line_no
        return bool(later and is_caught(fault.get("header") or "") and not is_fatal(fault))

    def _killed_at_once(self) -> bool:
        """Whether a reporter ended the job itself, which leaves the others no time to speak."""
        return any(
            fault.kind == Kind.ENGINE_DEAD
            and (fault.path, fault.rank) == (report.path, report.rank)
            and fault.line_no - report.line_no > 0
            and fault.ts
            and report.ts
            and fault.ts - report.ts <= _AT_ONCE
            for fault in self._around(rows.faults)
            for report in self.reports.values()
        )

    def _stuck(self) -> list[int]:
        """A stack shows a rank stuck if it is in a collective, or if nothing else speaks."""
        ranks = {*self.reports, *self.interrupted, *(self.job.heads if self.job else ())}
        # gloo's timeout ends a traceback, of which only the first line names the rank.
        ranks.update(rank for rank, fault in self.raised.items() if _GLOO in (fault.message or ""))
        stacked = (group for group in self.stacks if group.in_collective or not ranks)
        return sorted(ranks.union(*(group.ranks for group in stacked)))

    def _around(self, read: rows.Reader) -> list[Event]:
        return rows.around(self.store, read, self.run, self.boot.boot_id if self.boot else None)

    def _is_near(self, event: Event, since: datetime | None) -> bool:
        """Whether it lies between `since` and the last report."""
        times = self.incident.times
        if event.ts and since and times:
            return since <= event.ts <= times[-1] + timedelta(seconds=120)
        # Nothing dates it: it counts if it shares a file with the reports, or is named for a rank.
        mine = event.path in {signal.path for signal in self.signals}
        return mine or in_name(event.path) is not None

    @cached_property
    def context(self) -> list[Event]:
        since = self.incident.times[0] - timedelta(seconds=120) if self.incident.times else None
        return [e for e in self._around(rows.context) if self._is_near(e, since)]

    def _since(self) -> datetime | None:
        """An error that the server outlived is no cause."""
        if self.before:
            return self.before.last_ts - timedelta(seconds=10)
        began = onset(self.incident, self.lead)
        return began and began[0] - timedelta(seconds=30)

    @cached_property
    def faults(self) -> list[Event]:
        """What broke around the onset, before anyone reported the stall."""
        since = self._since()
        first = next((signal for signal in self.signals if signal.fatal), self.lead)
        return [
            fault
            for fault in self._around(rows.faults)
            if blaming.is_cause(fault)
            and (fault.kind != Kind.EXCEPTION or fault.rank or is_fatal(fault))
            and self._is_near(fault, since)
            and not self._handled(fault)
            and not (first and fault.path == first.path and fault.line_no > first.line_no)
            and not (first and first.ts and fault.ts and fault.ts > first.ts)
            and not (self.layout.rank(fault.rank, fault.path) in self.reports and not fault.ts)
        ]

    @cached_property
    def batch_sizes(self) -> dict[int, int]:
        dumped = (event for event in self.context if event.kind == Kind.WATCHDOG_BATCH)
        sizes = ((self.layout.rank(e.rank, e.path), e.number("batch_size")) for e in dumped)
        return {rank: size for rank, size in sizes if rank is not None and size is not None}

    def _blame(self, silent: list[int]) -> list[Blame]:
        """The first kind of evidence that names anyone decides."""
        if self.job and (found := self.job.blame()):
            return found
        timeouts = {r: e for r, e in self.reports.items() if e.kind == Kind.COLLECTIVE_TIMEOUT}
        found = (
            blaming.by_fault(self.faults, self.layout, self.members, self.world_size)
            or list(blaming.by_ras(self.signals, self.members))
            or blaming.by_gil(self.signals, self.layout, len(self.reports))
            or list(blaming.by_timeouts(timeouts, self.context, self.layout))
        )
        # Dumps that name no one outrank the leads below, and Ray's folding makes those worthless.
        if found or self.hidden or (self.job and not self.job.absent):
            return found
        # PyTorch's first abort gets the other ranks killed, so there one silent rank is the most.
        lone = len(silent) == 1 and not self.unheard[1]
        # A node on which no one timed out, and one rank lost its peers, was ended by that rank.
        ended = self.layout.neighbours(self.raised) - self.layout.neighbours(self.reports)
        # Gaps in an excerpt of unknown size are as likely to be lines that were left out.
        whole = lone or self.world_size or self.before
        if (
            self.lead
            and (self.lead.kind == Kind.WATCHDOG or lone)
            and whole
            and ended.isdisjoint(silent)
        ):
            place = self.lead.place(_SIGNS[self.lead.kind])
            found = blaming.by_silence(silent, len(self.interrupted.union(self.reports)), place)
        staged = self.boot and (self.boot.pp_size or 1) > 1  # stages rightly differ
        return found or ([] if staged else odd_ones(self.stacks) or self._by_batch_size())

    def _by_batch_size(self) -> list[Blame]:
        labels = (event.rank or "" for event in self.reports.values())
        if any("DP" in label or "PP" in label for label in labels):
            return []
        odd = blaming.minority(self.batch_sizes)
        reason = f"held a batch of {self.batch_sizes[odd[0]]}, unlike the rest" if odd else ""
        return [Blame(odd, reason, None)] if odd else []

    def _until(self) -> datetime | None:
        if after := self.incident.after:
            return after.first_ts
        times = self.incident.times if self.signals else [self.boot.last_ts if self.boot else None]
        return times[-1] if times else None

    def _epoch(self) -> int | None:
        epochs = [signal.epoch for signal in self.signals]
        epochs += [self.before.epoch] if self.before else []
        epochs += [dump.epoch for dump in self.job.dumps.values()] if self.job else []
        return next(filter(None, epochs), None)

    def _pauses(self) -> list[Event]:
        times = self.incident.times
        return [
            event
            for event in self._around(rows.context)
            if event.kind == Kind.PAUSE
            and self.boot
            and event.boot_id == self.boot.boot_id
            and event.ts
            and times
            and event.ts <= times[0]
        ]
