"""One pass over what a process issued, which keeps for each stream what is known to precede it.

Work is numbered as it is issued. A clock maps each stream to the last of its work that is sure to
be done, so a question of order is one look-up. An edge whose ends the trace does not name might
cover anything issued before it: that bound is one number, and makes an answer unknown.
"""

from collections.abc import Callable, Iterable

from logscope.analyses.streams.orders import STREAMS, Effect, Op, Order, Ordering, Pairs

Clock = dict[int, int]
_EARLY_NS = 1_000  # older traces round GPU times to a microsecond
_SKEW_NS = 100_000  # between the host's clock and the GPU's
_KEPT_EVENTS = 1 << 16
_UNKNOWN, _UNORDERED, _ORDERED = Order.UNKNOWN, Order.UNORDERED, Order.ORDERED  # quicker to look up


_Issued = tuple[int, Op]  # its number, and the work
# A blocking call that has yet to return, the work that will then be done, and the bound of doubt.
_Return = tuple[Op, Clock, int]


class Sweep:
    def __init__(
        self, null_streams: Iterable[int], blocking_streams: Iterable[int], switches: bool
    ):
        null, blocking = list(null_streams), list(blocking_streams)
        self._peers = dict.fromkeys(null, blocking) | dict.fromkeys(blocking, null)
        self._judges_switches = switches
        self._found = Ordering()
        self._at = 0
        self._clocks: dict[int, Clock] = {}
        self._implicit: dict[int, list[int]] = {}  # the legacy default stream's ties, by lane
        self._issued: Clock = {}  # the last work of each stream
        self._host: Clock = {}  # done, by every kind of sync but the device's
        self._drained: Clock = {}  # done, by device syncs
        self._doubts: dict[int | None, int] = {}  # by stream; under None, for all of them
        self._unnamed_sync = self._unnamed_query = (0, 0)  # the last: its number, and its end
        self._events: dict[int, tuple[Clock, int]] = {}
        self._older_events: dict[int, tuple[Clock, int]] = {}
        self._blocked: dict[int | None, _Return] = {}  # by thread
        self._device_sync: Op | None = None
        self._since_device_sync: set[int] = set()
        self._previous: _Issued | None = None
        self._copies: list[_Issued] = []  # that await work on another stream
        self._last_copy = 0
        self._to_host: list[_Issued] = []  # that await a launch
        self._pinned: Clock = {}  # the last copy that the host's own reads or writes could race
        self._seen_call = self._seen_edge = self._blind = False

    def run(self, ops: Iterable[Op], whole: bool = True, all_calls: bool = False) -> Ordering:
        """`all_calls`: the profiler is known to record every sync and wait, though none is seen."""
        self._seen_edge = all_calls
        edges: dict[str, Callable[[Op], None]] = {
            "event_record": self._record,
            "stream_wait": self._wait,
            "device_sync": self._sync_device,
            **dict.fromkeys(("stream_sync", "stream_query"), self._sync_stream),
            **dict.fromkeys(("event_sync", "event_query"), self._sync_event),
        }
        for self._at, op in enumerate(ops, 1):
            if self._blocked:
                self._settle(op)
            if edge := edges.get(op.op):
                self._seen_edge = True
                edge(op)
            else:
                self._work(op)
            if not self._seen_call and op.thread is not None:
                self._seen_call = True
        self._settle(None)
        return self._result(whole)

    def _result(self, whole: bool) -> Ordering:
        found = self._found
        found.streams, found.shows_edges = len(self._issued), whole and self._seen_edge
        if not found.shows_edges:
            found.copies.doubt()
            found.switches.doubt()
        if not whole or self._blind:
            found.effects = dict.fromkeys(found.effects, Effect.UNKNOWN)
        return found

    def _work(self, op: Op) -> None:
        lane, at = op.lane, self._at
        if lane is None:
            self._blind = True
        else:
            clock = self._clocks.get(lane)
            if clock is None or lane in self._implicit:
                clock = self._clock(lane)
            clock[lane] = self._issued[lane] = at
            if self._device_sync and lane not in self._since_device_sync:
                self._credit_device_sync(self._device_sync, lane)
        if self._judges_switches:
            previous, self._previous = self._previous, (at, op)
            if previous and previous[1].lane != lane and previous[1].correlation != op.correlation:
                self._judge(self._found.switches, previous, op)
        # Any work settles the copies of all other lanes, so those that wait are of one lane.
        if self._copies and self._copies[0][1].lane != lane:
            for copy in self._copies:
                self._judge(self._found.copies, copy, op)
            self._copies = []
        if self._to_host and op.op not in ("copy", "fill"):
            self._judge_host_reads()
        if lane is not None and (op.op == "copy" or op.detail):
            self._copy((at, op), lane)

    def _copy(self, copy: _Issued, lane: int) -> None:
        at, op = copy
        if op.detail == "no_call" and not self._seen_call:
            return  # it was issued before the trace began
        if op.line_no == self._last_copy and op.op == "copy":
            return  # given again for the driver's call within the runtime's
        if op.op == "copy":
            self._last_copy = op.line_no
            self._copies.append(copy)
        if op.detail in ("to_host", "from_host"):
            self._pinned[lane] = at
        if op.detail == "to_host":
            self._to_host.append(copy)
        elif op.detail == "awaited":
            self._blocked[op.thread] = (op, *self._snapshot(lane))
        elif op.detail == "staged":  # the call returns once the data is on its way
            self._unnamed_query = at + 1, op.end_ns or 0

    def _judge(self, pairs: Pairs, first: _Issued, second: Op) -> None:
        at, op = first
        lane, end_ns, start_ns = op.lane, op.end_ns, second.start_ns
        if lane is not None and self._is_done(lane, at, second.lane):
            answer = _ORDERED, False
        elif op.detail == "no_call" or lane is None or second.correlation is None:
            answer = _UNKNOWN, False
        elif end_ns and start_ns is not None and start_ns + _EARLY_NS < end_ns:
            answer = _UNORDERED, True  # whatever edge there might have been, it did not hold
        else:
            unsure = second.lane is None or at < self._doubt(second.lane)
            unsure = unsure or _may_cover(self._unnamed_sync, first)
            unsure = unsure or _may_cover(self._unnamed_query, first)
            answer = _UNKNOWN if unsure else _UNORDERED, False
        pairs.counts[answer] += 1
        if answer not in pairs.firsts:
            pairs.firsts[answer] = op, second

    def _judge_host_reads(self) -> None:
        found = self._found
        for copy in self._to_host:
            at, op = copy
            done = op.lane is not None and self._is_done(op.lane, at, None)
            found.host_copies += 1
            if not done and not _may_cover(self._unnamed_sync, copy):
                found.unsynced += 1
                found.first_unsynced = found.first_unsynced or op
        self._to_host.clear()

    def _is_done(self, lane: int, at: int, before: int | None) -> bool:
        """Whether that work precedes what is now issued to the lane `before`, or by the host."""
        return (
            (before is not None and self._clocks[before].get(lane, 0) >= at)
            or self._host.get(lane, 0) >= at
            or self._drained.get(lane, 0) >= at
        )

    def _credit_device_sync(self, sync: Op, lane: int) -> None:
        """The first work of a stream after a device sync: did it need that sync?"""
        self._since_device_sync.add(lane)
        clock, host, effects = self._clocks[lane], self._host, self._found.effects
        needed = [
            at
            for other, at in self._drained.items()
            if at > max(clock.get(other, 0), host.get(other, 0))
        ]
        if not needed:
            return
        if max(needed) > max(self._doubt(lane), self._unnamed_sync[0], self._unnamed_query[0]):
            effects[sync.correlation] = Effect.STREAMS
        elif effects[sync.correlation] == Effect.NOTHING:
            effects[sync.correlation] = Effect.UNKNOWN
        _merge(clock, self._drained)

    def _clock(self, lane: int) -> Clock:
        """The lane's clock, with the order that the legacy default stream imposes."""
        clock = self._clocks.get(lane)
        if clock is None:
            clock = self._clocks[lane] = {}
            stream = lane % STREAMS
            for peer in self._peers.get(stream, ()):
                if (other := lane - stream + peer) in self._clocks:
                    self._implicit.setdefault(lane, []).append(other)
                    self._implicit.setdefault(other, []).append(lane)
        for other in self._implicit.get(lane, ()):
            _merge(clock, self._clocks[other])
            self._raise_doubt(lane, self._doubts.get(other, 0))
        return clock

    def _doubt(self, lane: int) -> int:
        return max(self._doubts.get(lane, 0), self._doubts.get(None, 0))

    def _raise_doubt(self, lane: int | None, at: int) -> None:
        self._doubts[lane] = max(self._doubts.get(lane, 0), at)

    def _snapshot(self, lane: int | None) -> tuple[Clock, int]:
        """What is done once the lane's work so far is, and the bound of what may be."""
        return ({}, self._at) if lane is None else (self._clock(lane).copy(), self._doubt(lane))

    def _recorded(self, event: int | None) -> tuple[Clock, int]:
        found = event and (self._events.get(event) or self._older_events.get(event))
        return found or ({}, self._at)

    def _record(self, op: Op) -> None:
        if op.event is not None:
            if len(self._events) >= _KEPT_EVENTS:
                self._older_events, self._events = self._events, {}
            self._events[op.event] = self._snapshot(op.lane)

    def _wait(self, op: Op) -> None:
        clock, doubt = self._recorded(op.event)
        if op.lane is None:
            doubt = self._at
        else:
            _merge(self._clock(op.lane), clock)
        self._raise_doubt(op.lane, doubt)

    def _sync_stream(self, op: Op) -> None:
        self._block(op, *self._snapshot(op.lane))

    def _sync_event(self, op: Op) -> None:
        self._block(op, *self._recorded(op.event))

    def _block(self, op: Op, clock: Clock, doubt: int) -> None:
        if op.detail == "unanswered":
            clock, doubt = {}, max(doubt, 1 + max(clock.values(), default=0))
        self._blocked[op.thread] = op, clock, doubt

    def _sync_device(self, op: Op) -> None:
        """It drains the thread's current device, which Nsight does not name."""
        devices = {lane // STREAMS for lane in self._issued}
        if len(devices) <= 1:
            drained, doubt = self._issued.copy(), 0
        elif op.lane is None:
            drained, doubt = {}, self._at
        else:
            device = op.lane // STREAMS
            drained = {lane: at for lane, at in self._issued.items() if lane // STREAMS == device}
            doubt = max(map(self._doubt, drained), default=0)
            for lane in list(drained):
                _merge(drained, self._clocks[lane])
        self._blocked[op.thread] = op, drained, doubt

    def _settle(self, now: Op | None) -> None:
        """A sync orders only what is issued once it has returned, which matters across threads."""
        for thread, call in list(self._blocked.items()):
            if now is None or thread == now.thread or (call[0].end_ns or 0) <= now.issued_ns:
                del self._blocked[thread]
                self._returned(*call)

    def _returned(self, op: Op, clock: Clock, doubt: int) -> None:
        if doubt and op.op.endswith("query"):
            self._unnamed_query = max(self._unnamed_query[0], doubt), op.end_ns or 0
        elif doubt:
            self._unnamed_sync = max(self._unnamed_sync[0], doubt), op.end_ns or 0
        if op.op != "device_sync":
            _merge(self._host, clock)
            return
        guards = any(
            at <= clock.get(lane, 0) and not self._is_done(lane, at, None)
            for lane, at in self._pinned.items()
        )
        effect = Effect.HOST if guards else Effect.UNKNOWN if doubt else Effect.NOTHING
        self._found.effects.setdefault(op.correlation, effect)
        _merge(self._drained, clock)
        self._device_sync, self._since_device_sync = op, set()


def _may_cover(sync: tuple[int, int], work: _Issued) -> bool:
    """A sync that returned before the work ended did not wait for it."""
    return work[0] < sync[0] and (work[1].end_ns or 0) <= sync[1] + _SKEW_NS


def _merge(clock: Clock, other: Clock) -> None:
    for lane, at in other.items():
        if at > clock.get(lane, 0):
            clock[lane] = at
