"""One rank or pod carries the load, while its peers of the same role have little."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from statistics import fmean
from typing import NamedTuple

from logscope.analyses.bottleneck.limits import THRESHOLDS, Limit, Reading
from logscope.analyses.bottleneck.window import Window
from logscope.sequences import grouped


class Peer(NamedTuple):
    """A rank that could take requests. An idle one logs nothing, and so has no window."""

    role: str | None
    since: datetime
    until: datetime


def readings(
    moments: Mapping[int, Sequence[Window]], width_s: float, peers: Sequence[Peer]
) -> Iterator[Reading]:
    """`moments` holds the windows by their number, which counts `width_s`."""
    reach = int(THRESHOLDS.skew_s / width_s / 2)
    for role, of_role in grouped(peers, lambda peer: peer.role).items():
        if len(of_role) < 2:
            continue
        own = {at: [w for w in windows if w.role == role] for at, windows in moments.items()}
        periods = [peer for peer in of_role if peer.since <= peer.until]
        starts, ends = sorted(one.since for one in periods), sorted(one.until for one in periods)
        # Ranks that fell behind together drain unequally. That is no skew, unless it grows again.
        backlog: dict[tuple[str, int | None, str], float] = {}
        for at, windows in own.items():
            busiest = max(windows, key=_load, default=None)
            if not busiest or _load(busiest) < THRESHOLDS.skewed_load:
                backlog = {} if busiest and not busiest.waiting else backlog
                continue
            up = bisect_right(starts, busiest.start) - bisect_left(ends, busiest.start)
            around = [w for near in range(at - reach, at + reach + 1) for w in own.get(near, ())]
            if not (skew := _skew(busiest, around, up)):
                continue
            if skew.is_shared:
                backlog = {window.scheduler: _load(window) for window in windows}
            elif skew.is_large and _load(busiest) > backlog.get(busiest.scheduler, 0):
                backlog.pop(busiest.scheduler, None)
                yield Reading(Limit.IMBALANCE, busiest, skew.load, skew.usual)


class _Skew(NamedTuple):
    load: float  # of the busiest rank
    usual: float  # the mean of its peers
    is_large: bool
    is_shared: bool  # its peers queue too


def _load(window: Window) -> float:
    return window.seated + window.waiting


def _skew(busiest: Window, around: Sequence[Window], up: int) -> _Skew | None:
    ranks = grouped(around, lambda window: window.scheduler)
    own = ranks.pop(busiest.scheduler)
    if (others := max(up - 1, len(ranks))) < 1:
        return None
    load, waiting = fmean(map(_load, own)), fmean(window.waiting for window in own)
    usual = sum(fmean(map(_load, rank)) for rank in ranks.values()) / others
    queues = [fmean(window.waiting for window in rank) for rank in ranks.values()]
    peers_waiting = sum(queue for queue in queues if queue >= THRESHOLDS.least_queue)
    burdened = waiting >= THRESHOLDS.least_queue or busiest.role == "prefill"
    least = THRESHOLDS.skewed_load if burdened else THRESHOLDS.skewed_load_unqueued
    queues_alone = waiting >= THRESHOLDS.skewed_load and not peers_waiting
    factor = THRESHOLDS.queueing_skew if queues_alone else THRESHOLDS.skew
    is_shared = peers_waiting > THRESHOLDS.shared_backlog * waiting
    return _Skew(load, usual, load >= max(least, factor * usual), is_shared)
