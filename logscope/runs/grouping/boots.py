"""Step 2: joins lives into boots: rotated pieces, repeated lines, and the nodes of one launch."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import islice, pairwise

from logscope.runs.grouping.clocks import Period
from logscope.runs.grouping.folders import ancestors
from logscope.runs.grouping.model import WARM_UP_LINES, Boot, Life
from logscope.runs.grouping.neighbours import ByPlace, ByTime
from logscope.runs.grouping.processes import address_of, cut_at_restarts, one_server, server_of
from logscope.runs.grouping.records import Stretch
from logscope.runs.grouping.union_find import Groups
from logscope_parsers.marks import Mark

_NODES_START_WITHIN_S = 600
_SERVING_STARTS_WITHIN_S = 120  # too soon for another launch to have come between
_SILENT_NODE_S = 900  # a node's only lines may come a watchdog's wait after the others' last


def join_boots(lives: list[Life], named: dict[int, str]) -> tuple[list[Boot], list[Life]]:
    """The boots, and the lives that are no server's. `named` is the `--run` of each source."""
    lives = cut_at_restarts(lives)
    by_source: dict[int, list[Life]] = {}
    for life in lives:
        by_source.setdefault(life.source.source_id, []).append(life)
    serving = {at: {x.tag for x in mine if _serves(x)} for at, mine in by_source.items()}
    servers = [life for life in lives if _is_server(life, serving[life.source.source_id])]
    groups = Groups(servers)

    def join(one: Life, other: Life) -> None:
        names = {named.get(life.source.source_id) for life in (one, other)}
        if len(names - {None}) < 2:
            groups.join(one, other)

    for one, other in _repeats(servers):
        groups.join(one, other)
    for one, other in _rotations(lives, set(servers)):
        if other not in groups:
            groups.add(other)
        join(one, other)
    for one, other in _nodes(servers):
        ranks = [
            life.deployment.node_rank for end in (one, other) for life in _originals(groups.of(end))
        ]
        if len(ranks) == len(set(ranks)):
            join(one, other)
    for one, other in one_server(servers):
        join(one, other)
    for one, other in _headless_nodes(servers, groups):
        join(one, other)
    for one, other in _start_ups(servers, groups, named):
        join(one, other)

    boots = sorted(
        (Boot(sorted(group, key=_head_first)) for group in groups.all()), key=lambda b: b.order
    )
    rest = [life for life in lives if life not in groups]
    _follow(boots, rest)
    return boots, rest


def _serves(life: Life) -> bool:
    return bool(life.activity or (life.started and not life.only_launches))


def _is_server(life: Life, serving_tags: set[str]) -> bool:
    """`serving_tags` are those under which a server starts or works in the life's source."""
    if life.engine is None or _serves(life):
        return life.engine is not None
    # A bare command is only config, unless errors follow it: then the server died at once.
    return serving_tags <= {life.tag} and (not life.only_launches or life.other_records > 0)


def _is_repeat(life: Life) -> bool:
    return life.first_line <= (life.source.repeats_lines or 0)


def _originals(group: list[Life]) -> list[Life]:
    return [life for life in group if life.started and not _is_repeat(life)]


def _head_first(life: Life) -> tuple[object, ...]:
    node = life.deployment.node_rank or 0
    return (
        _is_repeat(life),
        not life.started,
        node,
        not life.activity,
        life.period.first or datetime.max,
    )


def _repeats(servers: list[Life]) -> Iterator[tuple[Life, Life]]:
    by_writer: dict[tuple[int | None, str], list[Life]] = {}
    for life in servers:
        by_writer.setdefault((life.source.source_id, life.tag), []).append(life)
    for life in filter(_is_repeat, servers):
        source = life.source
        line = min(life.last_line, source.repeats_lines or 0) + (source.repeats_offset or 0)
        before = [
            o for o in by_writer.get((source.repeats_source, life.tag), []) if o.first_line <= line
        ]
        if before:
            yield before[-1], life


def _rotations(lives: list[Life], servers: set[Life]) -> Iterator[tuple[Life, Life]]:
    """A piece of a log that has no start-up goes on with the boot that the piece before ends in."""
    streams: dict[tuple[str, str, str], list[Life]] = {}
    for life in lives:
        streams.setdefault((life.source.folder, life.source.stream, life.tag), []).append(life)
    for stream in streams.values():
        stream.sort(key=lambda life: (life.source.age, life.source.source_id, life.first_line))
        if all(life.period.first for life in stream):  # times outrank names; names settle ties
            stream.sort(key=lambda life: life.period)
        for earlier, later in pairwise(stream):
            if earlier in servers and not later.started and later.source is not earlier.source:
                # An overwritten log is a restart, unless the text goes on at once (copytruncate).
                if earlier.source.path == later.source.path and not earlier.period.near(
                    later.period, 30
                ):
                    continue
                servers.add(later)
                yield earlier, later


def _nodes(servers: list[Life]) -> list[tuple[Life, Life]]:
    """Pairs that may be nodes of one launch, the likeliest first."""
    launches: dict[tuple[object, ...], list[Life]] = {}
    for life in _originals(servers):
        d = life.deployment
        if d.launch_address and (d.nnodes or 1) > 1:
            launches.setdefault((d.launch_address, d.nnodes, d.model, d.role), []).append(life)
    pairs = []
    for launch in launches.values():
        for one, other in _started_near(launch):
            apart = _starts_apart(one, other)
            together = apart <= _NODES_START_WITHIN_S or _waited(one, other) or _waited(other, one)
            if one.deployment.node_rank != other.deployment.node_rank and together:
                pairs.append((-one.proximity(other), apart, one, other))
    return [(one, other) for *_, one, other in sorted(pairs, key=lambda pair: pair[:2])]


def _started_near(launch: list[Life]) -> Iterator[tuple[Life, Life]]:
    """The pairs that are worth comparing, out of all that ever used one address."""
    offsets = [life.clock.utc_offset_s or 0 for life in launch]
    slack_s = _NODES_START_WITHIN_S + max(offsets) - min(offsets)
    starting = [Period(life.period.first, _capturing(life) or life.period.first) for life in launch]
    timed = ByTime((period, at) for at, period in enumerate(starting))
    untimed = [at for at, period in enumerate(starting) if not period.first]
    for at, period in enumerate(starting):
        near = [*timed.near(period, slack_s), *untimed] if period.first else range(len(launch))
        yield from ((launch[at], launch[other]) for other in sorted(near) if other > at)


def _capturing(life: Life) -> datetime | None:
    captures = (life.clock.dated(mark.ts) for mark in life.marked(Mark.CAPTURE_BEGIN))
    return next(filter(None, captures), None)


def _waited(early: Life, late: Life) -> bool:
    """Whether a node was still starting when another began, however late: it waits for them all."""
    first, begun, capturing = early.period.first, late.period.first, _capturing(early)
    return bool(first and begun and capturing and first <= begun <= capturing)


def _starts_apart(one: Life, other: Life) -> float:
    if not (one.period.first and other.period.first):
        return _NODES_START_WITHIN_S if one.source.folder == other.source.folder else float("inf")
    seconds = (one.period.first - other.period.first).total_seconds()
    if one.clock.utc_offset_s is not None and other.clock.utc_offset_s is not None:
        seconds -= one.clock.utc_offset_s - other.clock.utc_offset_s
    return abs(seconds)


def _headless_nodes(servers: list[Life], groups: Groups[Life]) -> Iterator[tuple[Life, Life]]:
    """An excerpt without rank 0 is no server by itself: it joins the nearest with other ranks."""

    def completes(life: Life, other: Life) -> bool:
        return other.engine == life.engine and not any(
            a.ranks & b.ranks for a in groups.of(life) for b in groups.of(other)
        )

    ranked = ByPlace((life.source.path, life.period, life) for life in servers if life.ranks)
    for life in servers:
        headless = life.ranks and all(re.search("[1-9]", rank) for rank in life.ranks)
        if headless and not any(other.started for other in groups.of(life)):
            places = islice(ancestors(life.source.path), 3)  # its file, folder and the one above
            searches = (ranked.near(place, life.period, _SILENT_NODE_S) for place in places)
            fitting = ([other for other in near if completes(life, other)] for near in searches)
            if near := next(filter(None, fitting), None):
                yield life, min(near, key=lambda other: other.period.gap_s(life.period) or 0)


def _start_ups(
    servers: list[Life], groups: Groups[Life], named: dict[int, str]
) -> Iterator[tuple[Life, Life]]:
    """A start-up saved by itself, as by `head`, and the only excerpt beside it, which follows it."""
    places: dict[tuple[str | None, str], list[Life]] = {}
    for life in servers:
        name = named.get(life.source.source_id)
        places.setdefault((name, "" if name else life.source.folder), []).append(life)
    for (name, _), held in places.items():
        if len(held) != 2 or any(len(groups.of(life)) > 1 for life in held):
            continue
        start, rest = sorted(held, key=lambda life: not life.started)
        if rest.started or not start.marked(Mark.READY) or start.activity > WARM_UP_LINES:
            continue
        roles = {Boot([life]).role for life in held} - {None}
        writers = {server_of(life.tag) for life in held} - {""}
        alike = start.engine == rest.engine and len(roles) < 2 and len(writers) < 2
        if alike and start.period.last and rest.period.first:
            gap_s = (rest.period.first - start.period.last).total_seconds()
            if gap_s >= 0 and (name or gap_s <= _SERVING_STARTS_WITHIN_S):
                yield start, rest


def _follow(boots: list[Boot], rest: list[Life]) -> None:
    """Lines under another tag (a Ray worker, a launcher) belong to the one boot then running."""
    in_source: dict[int, list[tuple[Life, Boot]]] = {}
    for boot in boots:
        for life in boot.lives:
            in_source.setdefault(life.source.source_id, []).append((life, boot))
    for life in rest:
        near = sorted(in_source.get(life.source.source_id, []), key=lambda pair: pair[0].first_line)
        for stretch in life.stretches if near else []:
            if boot_then := _running(life.tag, stretch, near):
                boot_then.followers.append((life, stretch))


def _running(tag: str, stretch: Stretch, near: list[tuple[Life, Boot]]) -> Boot | None:
    latest = {o.tag: (o, boot) for o, boot in near if o.first_line <= stretch.line_no}
    running = list(latest.values()) or near[:1]
    if "(" in tag:  # a process: its own server's and node's boots first, and no dead ones
        running = [p for p in running if server_of(p[0].tag) == server_of(tag)] or running
        newest = max(life.first_line for life, _ in running)
        running = [p for p in running if p[0].last_line >= newest]
        running = [p for p in running if address_of(p[0].tag) == address_of(tag)] or running
    boots = {boot for _, boot in running}
    return boots.pop() if len(boots) == 1 else None
