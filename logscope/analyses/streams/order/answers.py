"""The answers that a trace gives about order."""

from collections import Counter
from dataclasses import dataclass, field
from enum import StrEnum

from logscope.analyses.streams.order.op import Op


class Order(StrEnum):
    ORDERED = "ordered"
    UNKNOWN = "unknown"
    UNORDERED = "unordered"


class Effect(StrEnum):
    """What a device sync adds to the order that holds without it."""

    NOTHING = "orders nothing"
    UNKNOWN = "may order streams"
    HOST = "orders the host after a copy"
    STREAMS = "orders streams"


@dataclass
class Pairs:
    """Pairs of work on two streams, by their order and by whether the second started early."""

    counts: Counter[tuple[Order, bool]] = field(default_factory=Counter)
    firsts: dict[tuple[Order, bool], tuple[Op, Op]] = field(default_factory=dict)

    @property
    def total(self) -> int:
        return self.counts.total()

    @property
    def early(self) -> int:
        return self.counts[Order.UNORDERED, True]

    def count(self, order: Order) -> int:
        return self.counts[order, False] + self.counts[order, True]

    def example(self, order: Order) -> tuple[Op, Op]:
        return self.firsts.get((order, True)) or self.firsts[order, False]

    def doubt(self) -> None:
        """Edges may be missing from the trace, so only an early start shows that there is none."""
        if number := self.counts.pop((Order.UNORDERED, False), 0):
            self.counts[Order.UNKNOWN, False] += number
            self.firsts.setdefault((Order.UNKNOWN, False), self.firsts[Order.UNORDERED, False])


@dataclass
class Ordering:
    streams: int = 0  # that work was issued to; those within a replay are the driver's
    copies: Pairs = field(default_factory=Pairs)  # each copy, and the next work on another stream
    switches: Pairs = field(default_factory=Pairs)  # neighbours in issue order, on two streams
    host_copies: int = 0  # to pinned memory, with a launch after them
    unsynced: int = 0  # those of them with no sync before that launch
    first_unsynced: Op | None = None
    effects: dict[int | None, Effect] = field(default_factory=dict)  # by a sync's correlation
    usual_effect: Effect = Effect.UNKNOWN  # of those that `effects` leaves out
    shows_edges: bool = True  # false if the trace is cut, or has no sync, wait or record at all

    def effect(self, correlation: int | None) -> Effect:
        return self.effects.get(correlation, self.usual_effect)
