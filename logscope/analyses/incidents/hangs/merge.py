"""A stall, and which signals, dumps and stacks are parts of the same one."""

from bisect import insort
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from logscope.analyses.incidents.activity import BusyInterval
from logscope.analyses.incidents.events import Event
from logscope.analyses.incidents.hangs.dumps import DumpSet
from logscope.analyses.incidents.hangs.stacks import Stack, in_collective, of_ranks
from logscope.analyses.incidents.hangs.values import State
from logscope.runs.catalog import Boot
from logscope.sequences import between, grouped
from logscope_parsers.event_kinds import Kind
from logscope_parsers.ranks import rank_in_file_name

_SAME_TIME_S = 900  # the reports of one hang lie this close, or within two timeouts
_WIDEST_ZONE_S = 15 * 3600


@dataclass(eq=False)
class Stall:
    """The evidence that a server stood still once. `describe` makes a `Hang` of it."""

    boot: Boot | None = None
    state: State = State.HUNG
    signals: list[Event] = field(default_factory=list)
    dumps: DumpSet | None = None
    stacks: list[Stack] = field(default_factory=list)
    before: BusyInterval | None = None  # the last work
    after: BusyInterval | None = None  # the next, if it recovered
    load_s: float = 0  # the time under load before it
    engines: set[int] = field(default_factory=set)  # those that stalled while others worked

    # These sum up the signals. They are asked for at every comparison, so `add` keeps them.
    reach_s: float = field(init=False, default=_SAME_TIME_S)
    reporters: set[tuple[str, object]] = field(init=False, default_factory=set)
    folders: set[str] = field(init=False, default_factory=set)
    _signalled: list[datetime] = field(init=False, default_factory=list)

    def __post_init__(self) -> None:
        signals, self.signals = self.signals, []
        self.add(signals)

    def add(self, signals: list[Event]) -> None:
        self.signals += signals
        for one in signals:
            self.reach_s = max(self.reach_s, 2 * (one.timeout_s or 0))
            self.folders.add(one.path.rpartition("/")[0])
            if one.fatal:
                rank = one.rank or one.fields.get("group_rank") or rank_in_file_name(one.path)
                self.reporters.add((one.kind, rank))
            for ts in filter(None, (one.ts, one.last_ts)):
                insort(self._signalled, ts)

    @property
    def times(self) -> list[datetime]:
        """The times at which the server is known to have been stuck."""
        if self._signalled:
            return self._signalled
        if self.before:
            return [self.before.last_ts]
        heads = self.dumps.heads.values() if self.dumps else ()
        return sorted(head.ts for head in heads if head.ts)

    def distance_s(self, times: list[datetime]) -> float | None:
        if not (times and (mine := self.times)):
            return None
        return max(0.0, (max(mine[0], times[0]) - min(mine[-1], times[-1])).total_seconds())


def join(parts: Iterable[Stall]) -> list[Stall]:
    """Add each part to the stall that it belongs to, or else make it one of its own.

    The parts of boots whose start is logged must come first.
    """
    stalls: list[Stall] = []
    by_key: dict[object, list[Stall]] = {}
    for part in parts:
        recovered = part.state == State.RECOVERED
        alike = by_key.setdefault((part.boot and part.boot.boot_id, recovered and part.after), [])
        is_placed = not part.engines if recovered else part.boot and part.boot.started
        fitting = [one for one in (alike if is_placed else stalls) if _can_join(one, part)]
        if owner := _owner(fitting, part):
            _absorb(owner, part)
        else:
            stalls.append(part)
            alike.append(part)
    return stalls


def _absorb(one: Stall, part: Stall) -> None:
    one.add(part.signals)
    one.dumps, one.boot = one.dumps or part.dumps, one.boot or part.boot
    one.before, one.load_s = one.before or part.before, one.load_s or part.load_s
    # If the server as a whole stalled too, an engine was only the first to show it.
    one.engines = one.engines | part.engines if one.engines and part.engines else set()
    one.state = State.HUNG if part.state == State.HUNG else one.state


def _owner(fitting: list[Stall], part: Stall) -> Stall | None:
    """Pick the stall nearest in time. If nothing dates them, pick the only one or a server's last."""
    distances = {one: one.distance_s(part.times) for one in fitting}
    near = {
        one: distance
        for one, distance in distances.items()
        if distance is not None and distance <= max(one.reach_s, part.reach_s)
    }
    if near:
        return min(near, key=near.__getitem__)
    # Dumps tell UTC, and a log's zone is often unknown.
    slack_s = _WIDEST_ZONE_S if part.dumps else 0
    undated = [
        one for one in fitting if (distances[one] or 0) <= slack_s and _same_calls(one, part)
    ]
    undated = [one for one in undated if one.folders & part.folders] or undated
    of_servers = all(one.boot and one.boot.started for one in undated)
    return undated[-1] if undated and (len(undated) == 1 or of_servers) else None


def _same_calls(one: Stall, part: Stall) -> bool:
    """Dumps belong to PyTorch's timeouts only if they hold an operation that those name."""
    if not (dumps := one.dumps or part.dumps):
        return True
    timeouts = (s for s in (*one.signals, *part.signals) if s.kind == Kind.COLLECTIVE_TIMEOUT)
    named = {signal.integer("seq") for signal in timeouts} - {None}
    return not named or any(wait.seq in named for wait in dumps.waits)


def _can_join(one: Stall, part: Stall) -> bool:
    if State.RECOVERED in (one.state, part.state):
        together = one.engines and part.engines and one.distance_s(part.times) == 0
        same = one.state == part.state and one.boot == part.boot
        return same and bool(one.after == part.after or together)
    if one.boot and part.boot and one.boot.boot_id != part.boot.boot_id:
        roles = {one.boot.role, part.boot.role} - {None}
        if len(roles) > 1 or (one.boot.started and part.boot.started):
            return False
    return not (one.reporters & part.reporters or (one.dumps and part.dumps))


class _Reach:
    """Finds the stalls that a time may belong to, without comparing it with all of them."""

    def __init__(self, stalls: list[Stall]) -> None:
        self._stalls = stalls
        self._undated = [at for at, one in enumerate(stalls) if not one.times]
        self._reach_s = 1 + max((one.reach_s for one in stalls), default=0)
        dated = [(at, one.times) for at, one in enumerate(stalls) if one.times]
        self._starts = sorted((_seconds(times[0]), at) for at, times in dated)
        self._longest_s = max(((t[-1] - t[0]).total_seconds() for _, t in dated), default=0)

    def at(self, ts: datetime | None) -> list[Stall]:
        if ts is None:
            return self._stalls
        first, last = _seconds(ts) - self._reach_s - self._longest_s, _seconds(ts) + self._reach_s
        near = [at for _, at in between(self._starts, first, last, lambda start: start[0])]
        return [self._stalls[at] for at in sorted(near + self._undated)]


def _seconds(ts: datetime) -> float:
    return (ts - datetime.min).total_seconds()


def _snapshot_of(stack: Stack, snapshots: set[str]) -> str | None:
    folder = stack.path.rpartition("/")[0]
    return folder if folder in snapshots else None


def share_stacks(stalls: list[Stall], stacks: Iterable[Stack], snapshots: set[str]) -> None:
    """A stack dump in a log belongs to the stall of its time; a file of its own, to the last.

    One in a folder of `snapshots` belongs only to a stall that this snapshot shows.
    """
    loose = []
    by_boot = grouped(
        (one for one in stalls if one.boot), lambda one: one.boot and one.boot.boot_id
    )
    indexes = {boot_id: _Reach(own) for boot_id, own in by_boot.items()}
    everywhere = _Reach(stalls)
    by_snapshot = grouped(stacks, lambda stack: _snapshot_of(stack, snapshots))
    for stall in stalls:
        for folder in sorted(stall.folders & snapshots):
            stall.stacks += of_ranks(by_snapshot.get(folder, []))
    for stack in by_snapshot.get(None, []):
        reached = indexes.get(stack.boot_id, everywhere).at(stack.ts)
        times = [stack.ts] if stack.ts else []
        distances = {one: one.distance_s(times) or 0 for one in reversed(reached)}
        if near := [one for one, distance in distances.items() if distance <= one.reach_s]:
            min(near, key=lambda one: (distances[one], one.state != State.HUNG)).stacks.append(
                stack
            )
        elif stack.format == "pyspy" and not stack.boot_id:
            loose.append(stack)
    # One look at a live server often finds it in a collective, so alone it proves no hang.
    if len(loose) > 1 and any(in_collective(stack.frames) for stack in loose):
        stalls.append(Stall(state=State.POSSIBLE, stacks=loose))
