"""Was the server told to halt? While it is paused, silence and failed health checks are no stall."""

from datetime import datetime, timedelta

from logscope.analyses.incidents.events import Event, stall_context
from logscope.sequences import between, grouped
from logscope.store.snapshot import Snapshot
from logscope_parsers.engines.vocabulary import phrase
from logscope_parsers.event_kinds import Kind

_REQUESTS = (Kind.PAUSE, Kind.RESUME, Kind.SHUTDOWN)
_JUST_BEFORE = timedelta(seconds=60)
_CHECK = timedelta(seconds=25)  # a health check that began in a pause can fail this long after it


class Pauses:
    """The requests that one boot got to pause, to resume and to stop."""

    def __init__(self, store: Snapshot, run: str, boot_id: int | None) -> None:
        self._timed = store.whole.cached(_requests, run, boot_id)

    def times(self, until: datetime) -> list[datetime]:
        """When each pause began."""
        return [ts for ts, event in self._timed if event.kind == Kind.PAUSE and ts <= until]

    def fill(self, last_work: datetime, until: datetime) -> bool:
        """Whether pauses or a shutdown cover nearly all the time from the last work until then."""
        start, unpaused, paused = min(last_work, until), timedelta(), None
        for ts, event in self._since(last_work, until):
            if event.kind in (Kind.PAUSE, Kind.SHUTDOWN):
                unpaused += timedelta() if paused else max(timedelta(), ts - start)
                paused = True
            elif event.kind == Kind.RESUME and paused:
                start, paused = max(start, ts), False
        unpaused += timedelta() if paused else until - start
        return paused is not None and unpaused < _JUST_BEFORE

    def contain(self, last_work: datetime, first: datetime, last: datetime) -> bool:
        """Whether one pause contains both these times, however long the server idled before it."""
        began = None
        for ts, event in self._since(last_work, last):
            if event.kind == Kind.PAUSE:
                began = began or ts
            elif event.kind == Kind.RESUME and ts < last - _CHECK:
                began = None
        return bool(began and began <= first)

    def ended_before(self, last_work: datetime, until: datetime) -> bool:
        """Whether the server was told to resume, in time to have answered by then."""
        last = self._since(last_work, until)[-1:]
        return any(event.kind == Kind.RESUME and ts < until - _CHECK for ts, event in last)

    def draining(self, last_work: datetime) -> list[datetime]:
        """When, since the last work, a shutdown was still waiting for requests."""
        waits = phrase("draining")
        return [ts for ts, event in self._timed if ts > last_work and waits.search(event.message)]

    def _since(self, last_work: datetime, until: datetime) -> list[tuple[datetime, Event]]:
        """Work ends a pause, so requests from before the last work do not count."""
        start = min(last_work, until) - _JUST_BEFORE
        return between(self._timed, start, until, lambda request: request[0])


def _requests(store: Snapshot, run: str, boot_id: int | None) -> list[tuple[datetime, Event]]:
    """The boot's requests, in order of time."""
    events = store.cached(context_by_boot, run).get(boot_id, [])
    return [(event.ts, event) for event in events if event.ts and event.kind in _REQUESTS]


def context_by_boot(store: Snapshot, run: str) -> dict[int | None, list[Event]]:
    return grouped(stall_context(store, run), lambda event: event.boot_id)
