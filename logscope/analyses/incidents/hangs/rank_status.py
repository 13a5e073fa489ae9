"""Which ranks of a stall reported, which were seen stuck, and which were not heard from."""

from datetime import timedelta
from functools import cached_property

from logscope.analyses.data_loss import sources
from logscope.analyses.incidents.events import Event
from logscope.analyses.incidents.hangs.context import HangContext
from logscope.runs.catalog import catalog
from logscope.runs.layout import MOST_RANKS
from logscope.sequences import grouped
from logscope_parsers.engines.vocabulary import phrase
from logscope_parsers.event_kinds import TIMEOUTS, Kind
from logscope_parsers.ranks import rank_in_file_name

_AT_ONCE = timedelta(seconds=2)


class RankStatus:
    """Sorts the ranks of one stall by what was heard from them."""

    def __init__(self, context: HangContext) -> None:
        self._context = context
        self.reports: dict[int, Event] = {}  # each rank's most informative one
        watches_rank = phrase("rank_watchdog")
        for signal in context.signals:
            of_rank = signal.kind in TIMEOUTS and watches_rank.search(signal.fields.get("name", ""))
            if of_rank and (rank := self._reporter(signal)) is not None:
                self.reports.setdefault(rank, signal)
        self.hidden = sum(max(0, signal.copies - 1) for signal in self.reports.values())
        self.silent, self.absent = self._unheard()

    def _reporter(self, signal: Event) -> int | None:
        stated = (
            signal.integer("rank"),
            self._context.rank(signal),
            signal.integer("group_rank"),  # PyTorch's oldest releases print no other
        )
        return next((rank for rank in stated if rank is not None), None)

    @cached_property
    def fired(self) -> set[int]:
        """The ranks that reported, or whose watchdog began its dump: a kill can cut its last line."""
        context = self._context
        if not (context.lead and context.lead.kind in (Kind.WATCHDOG, Kind.WATCHDOG_BATCH)):
            return set(self.reports)
        dumped = (context.layout.rank(s.rank) for s in context.stall.stacks if s.boot_id and s.rank)
        return {*self.reports, *context.batch_sizes, *(rank for rank in dumped if rank is not None)}

    @cached_property
    def timed_out(self) -> set[int]:
        """The ranks that fired or raised a timeout. gloo's ends a traceback that names the rank."""
        raised, waited = self._context.raised.items(), phrase("peer_timeout")
        return self.fired | {rank for rank, fault in raised if waited.search(fault.message)}

    @cached_property
    def stuck(self) -> list[int]:
        """A stack shows a rank stuck if it is in a collective, or if nothing else speaks."""
        context = self._context
        ranks = self.timed_out.union(context.dumps.heads if context.dumps else ())
        ranks.update(*map(context.layout.of_engine, context.stall.engines))
        stacked = [group for group in context.stacks if group.in_collective or not ranks]
        return sorted(ranks.union(*(group.ranks for group in stacked)))

    @cached_property
    def faults(self) -> list[Event]:
        """What broke before the stall. An undated error of a rank that timed out may be its end."""
        context = self._context
        return [one for one in context.causes if one.ts or context.rank(one) not in self.reports]

    @cached_property
    def logged(self) -> set[int]:
        """The ranks of which some log is here."""
        context = self._context
        in_server_log = context.layout.seen if context.boot else ()
        return {*self._named_by_logs, *self.reports, *context.raised, *in_server_log}

    @cached_property
    def _named_by_logs(self) -> set[int]:
        """The ranks that the names of log files give, where there is no server."""
        context = self._context
        logs = (
            [] if context.boot else sources(context.store, catalog(context.store).arm(context.run))
        )
        named = {rank_in_file_name(source.path) for source in logs if source.kind == "log"}
        return {rank for rank in named if rank is not None}

    def _unheard(self) -> tuple[list[int], list[int]]:
        context, layout, dumps = self._context, self._context.layout, self._context.dumps
        if not self.reports or self.hidden or self._killed_at_once():
            return [], dumps.absent if dumps else []
        present = self._named_by_logs | {member.rank for member in context.members}
        size = context.world_size or min(
            1 + max([*present, *layout.seen, *self.reports]), MOST_RANKS
        )
        present |= layout.present(size)
        others = layout.peers(self.reports, size) - self.fired
        absent = dumps.absent if dumps else sorted(others - present)
        # A rank that raised an error was heard from, though it did not time out.
        return sorted(others & present - context.raised.keys() - set(absent)), absent

    def _killed_at_once(self) -> bool:
        """Whether a reporter ended the job itself, which leaves the others no time to speak."""
        reports = grouped(self.reports.values(), lambda report: (report.path, report.rank))
        return any(
            fault.line_no > report.line_no
            and fault.ts
            and report.ts
            and fault.ts - report.ts <= _AT_ONCE
            for fault in self._context.deaths
            for report in reports.get((fault.path, fault.rank), [])
        )
