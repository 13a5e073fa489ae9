"""From windows to stretches of time, each with one limit, and to the main limit among them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby
from statistics import median
from typing import NamedTuple

from logscope.analyses.bottleneck import changes, imbalance, levels, totals
from logscope.analyses.bottleneck.limits import ORDER, THRESHOLDS, Limit, Reading
from logscope.analyses.bottleneck.window import Window
from logscope.sequences import grouped

_FULL = (Limit.KV_CACHE, Limit.BATCH_LIMIT)
# One rank is enough for these. The rules of changes have already asked that they last.
_OF_ANY_RANK = (Limit.PAUSES, Limit.IMBALANCE, Limit.PREFIX_CACHE)


class Moment(NamedTuple):
    """The windows of all ranks at one time."""

    start: datetime
    end: datetime
    limit: Limit
    windows: list[Window]
    readings: list[Reading]  # of every limit that a server shows, and not only of `limit`


class Stretch(NamedTuple):
    limit: Limit
    moments: list[Moment]

    @property
    def start(self) -> datetime:
        return self.moments[0].start

    @property
    def end(self) -> datetime:
        return self.moments[-1].end

    @property
    def seconds(self) -> float:
        return (self.end - self.start).total_seconds()

    @property
    def windows(self) -> list[Window]:
        return [window for moment in self.moments for window in moment.windows]

    @property
    def readings(self) -> list[Reading]:
        return [r for moment in self.moments for r in moment.readings if r.limit == self.limit]

    @property
    def also(self) -> list[Limit]:
        """The other limits that show in most of its moments."""
        shown = Counter(limit for one in self.moments for limit in {r.limit for r in one.readings})
        others = (limit for limit in ORDER if limit != self.limit)
        return [limit for limit in others if shown[limit] > len(self.moments) / 2]


def stretches(windows: Sequence[Window], peers: Sequence[imbalance.Peer] = ()) -> list[Stretch]:
    """The busy time of one run or fleet. `peers` also name the ranks that have no window."""
    ranks = grouped(sorted(windows, key=lambda window: window.start), lambda w: w.scheduler)
    busy = [w for rank in ranks.values() for w in _without_stalls(levels.with_inferred_cap(rank))]
    if not busy:
        return []
    peers = peers or [
        imbalance.Peer(rank[0].role, rank[0].start, rank[-1].end) for rank in ranks.values()
    ]
    found = []
    for moments in _between_silences(_moments(busy, peers)):
        limits = [moment.limit for moment in moments]
        if not all(moment.windows[0].is_total for moment in moments):
            limits = _without_bursts(limits)
        for limit, same in groupby(zip(limits, moments, strict=True), lambda pair: pair[0]):
            found.append(Stretch(limit, [moment for _, moment in same]))
    return found


def lasting_limits(found: Sequence[Stretch]) -> list[Limit]:
    """The limits that hold for long enough to matter, the longest first."""
    busy = sum(len(stretch.moments) for stretch in found)
    least = max(THRESHOLDS.main_share * busy, min(THRESHOLDS.main_windows, (busy + 1) // 2))
    limited = grouped((one for one in found if one.limit != Limit.NONE), lambda one: one.limit)
    moments = {limit: sum(len(one.moments) for one in own) for limit, own in limited.items()}
    # In a run that passes through many limits, each has only a small share.
    mostly_limited = sum(moments.values()) >= busy / 3
    lasting = [
        limit
        for limit, own in limited.items()
        if moments[limit] >= least
        or (mostly_limited and moments[limit] >= THRESHOLDS.main_windows)
        or any(one.seconds >= THRESHOLDS.main_s for one in own)
        # A limit that still holds at the end is what the user came to ask about.
        or (own[-1] is found[-1] and own[-1].seconds >= THRESHOLDS.slowdown_s)
    ]
    return sorted(lasting, key=lambda limit: (-moments[limit], ORDER.index(limit)))


def _without_stalls(rank: Sequence[Window]) -> Iterator[Window]:
    """Leave out idle windows, and those of a rank that has stopped with its requests."""

    def is_still(window: Window) -> bool:
        return window.generated_tokens == 0 and not window.prompt_tokens and not window.paused_s

    for still, same in groupby(rank, is_still):
        windows = list(same)
        if not still:
            yield from windows
        elif sum(window.seconds for window in windows) < THRESHOLDS.stalled_s:
            yield from (window for window in windows if window.seated or window.waiting)


def _moments(windows: Sequence[Window], peers: Sequence[imbalance.Peer]) -> list[Moment]:
    windows = sorted(windows, key=lambda window: window.start)
    width_s, first = max(1, median(window.seconds for window in windows)), windows[0].start

    def number(window: Window) -> int:
        return round((window.start - first).total_seconds() / width_s)

    together = grouped(windows, number)
    prefill_is_seen = any(window.role == "prefill" for window in windows)
    found: list[Reading] = []
    for window in windows:
        if window.is_total:
            found += totals.readings(window, windows)
        else:
            found += levels.readings(window, prefill_is_seen)
    for server in grouped(windows, lambda window: (window.server, window.boot_id)).values():
        found += changes.readings(server)
    found += imbalance.readings(together, width_s, peers)
    readings = grouped(found, lambda reading: number(reading.window))
    return [_moment(own, readings.get(at, [])) for at, own in together.items()]


def _moment(windows: list[Window], readings: list[Reading]) -> Moment:
    shown, ranks = [], Counter(window.server for window in windows)
    for (server, limit), same in grouped(readings, lambda r: (r.window.server, r.limit)).items():
        if limit in _OF_ANY_RANK or len(same) >= THRESHOLDS.ranks_share * ranks[server]:
            shown += same
    # A role that is full backs requests up unevenly into the other.
    full = {reading.window.role for reading in shown if reading.limit in _FULL}
    limits = {r.limit for r in shown if r.limit != Limit.IMBALANCE or not full - {r.window.role}}
    first = min(limits, key=ORDER.index, default=Limit.NONE)
    return Moment(windows[0].start, max(w.end for w in windows), first, windows, shown)


def _between_silences(moments: Sequence[Moment]) -> Iterator[list[Moment]]:
    together = [moments[0]]
    for moment in moments[1:]:
        if (moment.start - together[-1].end).total_seconds() > THRESHOLDS.idle_s:
            yield together
            together = []
        together.append(moment)
    yield together


def _without_bursts(limits: list[Limit]) -> list[Limit]:
    """A moment between two of one limit takes that limit, and a limit that is too brief is none."""
    if len(limits) < THRESHOLDS.stretch_windows:
        return [limit if limit in (*_FULL, Limit.PAUSES) else Limit.NONE for limit in limits]
    filled = list(limits)
    for at in range(1, len(limits) - 1):
        if filled[at - 1] == limits[at + 1] != Limit.NONE and limits[at] != Limit.PAUSES:
            filled[at] = filled[at - 1]
    kept: list[Limit] = []
    for limit, same in groupby(filled):
        length = len(list(same))
        brief = length < THRESHOLDS.stretch_windows and limit != Limit.PAUSES
        kept += [Limit.NONE if brief else limit] * length
    return kept
