"""Step 2: joins sections into boots: rotated files, repeated lines, and the nodes of one launch."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import chain, islice, pairwise

from logscope.runs.grouping.clocks import Period
from logscope.runs.grouping.folders import ancestors
from logscope.runs.grouping.model import WARM_UP_LINES, BootDraft, FileSection, SectionPair
from logscope.runs.grouping.neighbours import ByPlace, ByTime
from logscope.runs.grouping.processes import address_of, cut_at_restarts, process_pairs, server_of
from logscope.runs.grouping.records import WriterSummary
from logscope.runs.union_find import DisjointSets
from logscope.sequences import grouped
from logscope_parsers.marks import Mark

_COPYTRUNCATE_GAP_S = 30
NODES_START_WITHIN_S = 600
_SERVING_STARTS_WITHIN_S = 120  # too soon for another launch to have come between
SILENT_NODE_S = 900  # a node's only lines may come a watchdog's wait after the others' last
NODE_PLACES = 3  # where the other ranks of an excerpt may be: its file, folder and the one above


def join_boots(
    sections: list[FileSection], named: dict[int, str]
) -> tuple[list[BootDraft], list[FileSection]]:
    """Return the boots, and the sections that no server wrote. `named` is each source's `--run`."""
    sections = cut_at_restarts(sections)
    serving = grouped(filter(_serves, sections), lambda section: section.source_id)
    tags = {source_id: {section.tag for section in own} for source_id, own in serving.items()}
    servers = [one for one in sections if _is_server(one, tags.get(one.source_id, set()))]
    groups = DisjointSets(servers)

    def join(one: FileSection, other: FileSection) -> None:
        names = {named.get(section.source_id) for section in (one, other)}
        if len(names - {None}) < 2:
            groups.join(one, other)

    for one, other in _repeat_pairs(servers):
        groups.join(one, other)
    for one, other in _rotation_pairs(sections, set(servers)):
        if other not in groups:
            groups.add(other)
        join(one, other)
    for one, other in _node_pairs(servers):
        starts = _original_starts(groups.of(one) + groups.of(other))
        ranks = [section.deployment.node_rank for section in starts]
        if len(ranks) == len(set(ranks)):
            join(one, other)
    for one, other in chain(
        process_pairs(servers),
        _pairs_without_rank_0(servers, groups),
        _start_up_pairs(servers, groups, named),
    ):
        join(one, other)

    boots = [BootDraft(sorted(group, key=_primary_first)) for group in groups.all()]
    boots.sort(key=lambda boot: boot.order)
    rest = [section for section in sections if section not in groups]
    _attach_helper_lines(boots, rest)
    return boots, rest


def _serves(section: FileSection) -> bool:
    return bool(section.activity or (section.started and not section.only_launches))


def _is_server(section: FileSection, serving_tags: set[str]) -> bool:
    """Whether a server wrote the section. Under `serving_tags`, one starts or works in its file."""
    if section.engine is None or _serves(section):
        return section.engine is not None
    # A bare command is only config, unless errors follow it: then the server died at once.
    is_bare_command = section.only_launches and section.other_records <= 0
    return serving_tags <= {section.tag} and not is_bare_command


def _is_repeat(section: FileSection) -> bool:
    return section.first_line <= (section.source.repeats_lines or 0)


def _original_starts(group: list[FileSection]) -> list[FileSection]:
    return [section for section in group if section.started and not _is_repeat(section)]


def _primary_first(section: FileSection) -> tuple[object, ...]:
    node, began = section.deployment.node_rank or 0, section.period.first or datetime.max
    return _is_repeat(section), not section.started, node, not section.activity, began


def _repeat_pairs(servers: list[FileSection]) -> Iterator[SectionPair]:
    by_writer = grouped(servers, lambda section: (section.source_id, section.tag))
    for section in filter(_is_repeat, servers):
        source = section.source
        line = min(section.last_line, source.repeats_lines or 0) + (source.repeats_offset or 0)
        original = by_writer.get((source.repeats_source or 0, section.tag), [])
        if before := [other for other in original if other.first_line <= line]:
            yield before[-1], section


def _rotation_pairs(
    sections: list[FileSection], servers: set[FileSection]
) -> Iterator[SectionPair]:
    """A rotated file with no start-up continues the boot in which the file before it ends."""
    for rotated in grouped(sections, lambda section: section.writer).values():
        rotated.sort(key=lambda one: (one.source.rotation_order, one.source_id, one.first_line))
        if all(one.period.first for one in rotated):  # times outrank names; names settle ties
            rotated.sort(key=lambda section: section.period)
        for earlier, later in pairwise(rotated):
            if earlier in servers and not later.started and later.source is not earlier.source:
                # An overwritten log is a restart, unless the text goes on at once (copytruncate).
                overwritten = earlier.source.path == later.source.path
                if overwritten and not earlier.period.near(later.period, _COPYTRUNCATE_GAP_S):
                    continue
                servers.add(later)
                yield earlier, later


def _node_pairs(servers: list[FileSection]) -> list[SectionPair]:
    """Pairs of sections that may be nodes of one launch, the likeliest first."""
    pairs = []
    for (address, nodes, *_), launch in grouped(_original_starts(servers), launch_key).items():
        for one, other in _started_near(launch) if address and nodes > 1 else ():
            apart = _starts_apart(one, other)
            waited = _was_still_starting(one, other) or _was_still_starting(other, one)
            together = waited or apart <= NODES_START_WITHIN_S
            if one.deployment.node_rank != other.deployment.node_rank and together:
                pairs.append((-one.shared_path_depth(other), apart, one, other))
    return [(one, other) for *_, one, other in sorted(pairs, key=lambda pair: pair[:2])]


def launch_key(section: FileSection) -> tuple[str | None, int, str | None, str | None]:
    deployment = section.deployment
    return deployment.launch_address, deployment.nnodes or 1, deployment.model, deployment.role


def _started_near(launch: list[FileSection]) -> Iterator[SectionPair]:
    """The pairs that started close together, among all sections that used one launch address."""
    offsets = [section.clock.utc_offset_s or 0 for section in launch]
    slack_s = NODES_START_WITHIN_S + max(offsets) - min(offsets)
    periods = [starting(section) for section in launch]
    timed = ByTime((period, at) for at, period in enumerate(periods))
    untimed = [at for at, period in enumerate(periods) if not period.first]
    for at, period in enumerate(periods):
        near = [*timed.near(period, slack_s), *untimed] if period.first else range(len(launch))
        yield from ((launch[at], launch[other]) for other in sorted(near) if other > at)


def starting(section: FileSection) -> Period:
    """The time in which a node waits for the others."""
    return Period(section.period.first, _capture_time(section) or section.period.first)


def _capture_time(section: FileSection) -> datetime | None:
    captures = (section.clock.dated(mark.ts) for mark in section.marked(Mark.CAPTURE_BEGIN))
    return next(filter(None, captures), None)


def _was_still_starting(early: FileSection, late: FileSection) -> bool:
    """Whether a node had not begun to capture when another started. A node waits for all others."""
    first, begun, capturing = early.period.first, late.period.first, _capture_time(early)
    return bool(first and begun and capturing and first <= begun <= capturing)


def _starts_apart(one: FileSection, other: FileSection) -> float:
    if not (one.period.first and other.period.first):
        return NODES_START_WITHIN_S if one.source.folder == other.source.folder else float("inf")
    seconds = (one.period.first - other.period.first).total_seconds()
    if one.clock.utc_offset_s is not None and other.clock.utc_offset_s is not None:
        seconds -= one.clock.utc_offset_s - other.clock.utc_offset_s
    return abs(seconds)


def lacks_rank_0(section: FileSection) -> bool:
    return bool(section.ranks) and all(re.search("[1-9]", rank) for rank in section.ranks)


def _pairs_without_rank_0(
    servers: list[FileSection], groups: DisjointSets[FileSection]
) -> Iterator[SectionPair]:
    """An excerpt without rank 0 is no whole server, so it joins the nearest that has other ranks."""

    def completes(section: FileSection, other: FileSection) -> bool:
        return other.engine == section.engine and not any(
            a.ranks & b.ranks for a in groups.of(section) for b in groups.of(other)
        )

    ranked = ByPlace((one.source.path, one.period, one) for one in servers if one.ranks)
    for section in servers:
        if lacks_rank_0(section) and not any(other.started for other in groups.of(section)):
            places = islice(ancestors(section.source.path), NODE_PLACES)
            searches = (ranked.near(place, section.period, SILENT_NODE_S) for place in places)
            fitting = ([other for other in near if completes(section, other)] for near in searches)
            if near := next(filter(None, fitting), None):
                yield section, min(near, key=lambda other: other.period.gap_s(section.period) or 0)


def _start_up_pairs(
    servers: list[FileSection], groups: DisjointSets[FileSection], named: dict[int, str]
) -> Iterator[SectionPair]:
    """Pair a start-up that was saved by itself, as by `head`, with the only excerpt beside it."""
    places: dict[tuple[str | None, str], list[FileSection]] = {}
    for section in servers:
        name = named.get(section.source_id)
        places.setdefault((name, "" if name else section.source.folder), []).append(section)
    for (name, _), together in places.items():
        if len(together) != 2 or any(len(groups.of(section)) > 1 for section in together):
            continue
        start, rest = sorted(together, key=lambda section: not section.started)
        if rest.started or not start.marked(Mark.READY) or start.activity > WARM_UP_LINES:
            continue
        roles = {BootDraft([section]).role for section in together} - {None}
        writers = {server_of(section.tag) for section in together} - {""}
        alike = start.engine == rest.engine and len(roles) < 2 and len(writers) < 2
        if alike and start.period.last and rest.period.first:
            gap_s = (rest.period.first - start.period.last).total_seconds()
            if gap_s >= 0 and (name or gap_s <= _SERVING_STARTS_WITHIN_S):
                yield start, rest


def _attach_helper_lines(boots: list[BootDraft], rest: list[FileSection]) -> None:
    """Give lines under another tag (a Ray worker, a launcher) to the one boot that was running."""
    in_boots = ((section, boot) for boot in boots for section in boot.sections)
    in_source = grouped(in_boots, lambda pair: pair[0].source_id)
    for section in rest:
        near = sorted(in_source.get(section.source_id, []), key=lambda pair: pair[0].first_line)
        for summary in section.summaries if near else []:
            if boot_then := _boot_running_at(section.tag, summary, near):
                boot_then.helper_lines.append((section, summary))


def _boot_running_at(
    tag: str, summary: WriterSummary, near: list[tuple[FileSection, BootDraft]]
) -> BootDraft | None:
    latest = {o.tag: (o, boot) for o, boot in near if o.first_line <= summary.line_no}
    running = list(latest.values()) or near[:1]
    if "(" in tag:  # a process belongs to a live boot, of its own server and node if possible
        running = [p for p in running if server_of(p[0].tag) == server_of(tag)] or running
        newest = max(section.first_line for section, _ in running)
        running = [p for p in running if p[0].last_line >= newest]
        running = [p for p in running if address_of(p[0].tag) == address_of(tag)] or running
    boots = {boot for _, boot in running}
    return boots.pop() if len(boots) == 1 else None
