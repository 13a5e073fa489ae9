"""What `hangs` finds. Ranks are global integers, and times are on the run's clock."""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from logscope.analyses.incidents.events import STUCK, Event
from logscope.analyses.metrics.iterations import LoopCount
from logscope.evidence import Evidence
from logscope_parsers.event_kinds import Kind

# The kinds of signal, the most informative first, and the note that cites each.
SIGNS = {
    Kind.WATCHDOG: "watchdog",
    Kind.COLLECTIVE_TIMEOUT: "collective timeout",
    Kind.WATCHDOG_STUCK: "blocked watchdog",
    Kind.PROCESS_STATE: "halted process",
    Kind.RAS: "RAS report",
    Kind.SNAPSHOT: "no progress, with requests pending",
    STUCK: "no tokens, with requests running",
    Kind.HEALTH_FAILED: "failed health check",
    Kind.WORKER_WAIT: "waiting for workers",
    Kind.WATCHDOG_BATCH: "dumped batch",
}


def cite_signal(signal: Event) -> Evidence:
    return signal.cite(SIGNS[signal.kind])


def distinct(*places: Evidence | None) -> list[Evidence]:
    """Of the places that cite the same line, keep the first."""
    firsts: dict[tuple[str, int], Evidence] = {}
    for place in filter(None, places):
        firsts.setdefault((place.path, place.line_no), place)
    return list(firsts.values())


class State(StrEnum):
    HUNG = "hung"
    RECOVERED = "recovered"  # work went on afterwards
    POSSIBLE = "possible"  # work stopped for good, but nothing rules out idleness


class Firing(NamedTuple):
    """A rank's first report that it is stuck."""

    rank: int
    label: str | None
    ts: datetime | None
    kind: str  # watchdog, collective_timeout or watchdog_stuck
    place: Evidence


class StackGroup(NamedTuple):
    """Ranks whose main threads stand in the same functions."""

    ranks: list[int]
    size: int  # with the ranks that have no name
    frames: list[str]  # `function (file)`, innermost first, with no bare addresses
    call: str  # what it is blocked in
    caller: str | None  # the program's own function around that
    in_collective: bool
    place: Evidence


class Wait(NamedTuple):
    """Ranks that stand at one operation, and those that have not come to it."""

    ranks: list[int]
    group: str
    description: str
    seq: int
    op: str
    awaited: list[int]
    caller: str | None
    place: Evidence


class BlameKind(StrEnum):
    """The evidence that singles a rank out. `sentences/hangs.py` words each."""

    HALTED = "halted"
    FAULT = "fault"
    RAS_BEHIND = "ras-behind"
    RAS_ERROR = "ras-error"
    RAS_NO_ANSWER = "ras-no-answer"
    HELD_GIL = "held-gil"
    CALL_DIFFERS = "call-differs"
    SIZE_DIFFERS = "size-differs"
    BEHIND = "behind"
    NEVER_ENTERED = "never-entered"
    NEVER_FINISHED = "never-finished"
    OUT_OF_ORDER = "out-of-order"
    NO_DUMP = "no-dump"
    ENGINE_ALONE = "engine-alone"
    SILENT = "silent"
    OUTSIDE_COLLECTIVES = "outside-collectives"
    STACK_DIFFERS = "stack-differs"
    BATCH_DIFFERS = "batch-differs"
    LOOP_BEHIND = "loop-behind"


class Blame(NamedTuple):
    """Ranks that one piece of evidence singles out."""

    ranks: list[int]
    kind: BlameKind
    place: Evidence | None
    theirs: str = ""  # the call, stack or batch of these ranks
    others: str = ""  # that of the other ranks


class Progress(NamedTuple):
    """The last work before a stall."""

    ts: datetime
    batch_size: int | None
    cuda_graph: bool | None
    queued: int | None
    place: Evidence


class Hang(NamedTuple):
    """One hang or stall, however many ranks, nodes and files report it."""

    run: str
    epoch: int | None
    boot_id: int | None
    role: str | None
    state: State
    # What showed it, the most informative first: event kinds, or stuck, dump, stack or silence.
    signs: list[str]
    place: Evidence  # the most informative line
    quote: str | None  # its text
    ts: datetime | None  # its time
    onset: tuple[datetime, datetime] | None  # the stall began between these
    until: datetime | None  # when it recovered, or was last seen stuck
    timeout_s: float | None
    world_size: int | None
    engines: list[int]  # the data-parallel engines that stalled while others worked
    ranks: list[int]  # seen stuck or timing out
    firings: list[Firing]
    files: int  # that hold those
    silent: list[int]  # their logs are here, and they reported nothing
    absent: list[int]  # their logs or dumps are not here
    logged: list[int]  # some log of theirs is here, even if they are absent
    hidden: int  # reports that Ray folded into other ranks' lines
    stacks: list[StackGroup]  # the largest first
    waits: list[Wait]
    blame: list[Blame]
    fault: Evidence | None  # what broke just before; its note is the text
    progress: Progress | None
    batch_sizes: dict[int, int]  # of each rank's stuck batch, where the watchdog dumped it
    pauses: list[datetime]  # of this boot, before the stall
    load_s: float  # this boot's time under load before the stall
    loops: dict[int, LoopCount]  # of each rank, if the server was scraped during the stall
    evidence: list[Evidence]

    @property
    def suspects(self) -> list[int]:
        return sorted({rank for blame in self.blame for rank in blame.ranks})

    @property
    def suspect_stacks(self) -> list[StackGroup]:
        suspects = set(self.suspects)
        return [group for group in self.stacks if suspects.intersection(group.ranks)]

    @property
    def telling_stacks(self) -> list[StackGroup]:
        """The largest group, then the suspects', so that a cut list loses only the others."""
        suspects = set(self.suspects)
        others = sorted(self.stacks[1:], key=lambda group: suspects.isdisjoint(group.ranks))
        return [*self.stacks[:1], *others]

    @property
    def spread_s(self) -> float | None:
        """From the first rank's report to the last one's."""
        times = [firing.ts for firing in self.firings if firing.ts]
        return (max(times) - min(times)).total_seconds() if len(times) > 1 else None
