"""One thing that a process issued: work, a sync, a wait or an event's record."""

from typing import NamedTuple

STREAMS = 1 << 32  # a lane is its device times this, plus its stream


class Op(NamedTuple):
    """A row of `queries/trace_order.sql`, which lists the kinds and the details."""

    source_id: int
    pid: int
    correlation: int | None
    kind: str
    lane: int | None
    thread: int | None
    issued_ns: int
    start_ns: int | None
    end_ns: int | None
    line_no: int
    event: int | None
    detail: str | None

    @property
    def stream(self) -> int | None:
        return None if self.lane is None else self.lane % STREAMS
