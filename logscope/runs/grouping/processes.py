"""Tells which processes make up one server, where a wrapper tags each process's lines.

Such a tag is `SERVER (PROCESS)`. One launcher can also run several servers, so processes are
joined only where nothing shows them to be apart.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace

from logscope.runs.grouping.model import FileSection, SectionPair
from logscope.sequences import grouped
from logscope_parsers.marks import Mark

_PEERS_START_WITHIN_S = 10
_MOST_CANDIDATES = 64
_ONE_JOB = re.compile(r"(?:[a-z]+\d+|\S+,\d+)\)$")  # torchrun's and mpirun's ranks
_ADDRESS = re.compile(r"ip=([^ )]+)")


def server_of(tag: str) -> str:
    return tag.partition("(")[0].rstrip()


def address_of(tag: str) -> str | None:
    found = _ADDRESS.search(tag)
    return found[1] if found else None


def cut_at_restarts(sections: list[FileSection]) -> list[FileSection]:
    """Cut a rank's section where rank 0 restarts, since other ranks may print no start-up."""
    cut = [section for section in sections if "(" not in section.tag]
    if len(cut) == len(sections):
        return sections
    for processes in _process_groups(sections):
        started = [section for section in processes if section.started]
        one_starter = len({section.tag for section in started}) == 1
        borders = [section.first_line for section in started[1:]] if one_starter else []
        for section in processes:
            cut += _cut(section, borders) if borders and not section.started else [section]
    tagged = {section.source_id for section in sections if "(" in section.tag}
    return sorted(cut, key=lambda one: (one.source_id, one.source_id in tagged and one.first_line))


def _cut(section: FileSection, borders: list[int]) -> list[FileSection]:
    parts: dict[int, FileSection] = {}

    def part(line_no: int) -> FileSection:
        at = bisect_right(borders, line_no)
        return parts.setdefault(at, replace(section, summaries=[], marks=[], settings=[]))

    for summary in section.summaries:
        part(summary.line_no).summaries.append(summary)
    for mark in section.marks:
        part(mark.line_no).marks.append(mark)
    for record in section.settings:
        part(record.line_no).settings.append(record)
    return [one for one in parts.values() if one.summaries]


def _process_groups(sections: list[FileSection]) -> list[list[FileSection]]:
    tagged = [section for section in sections if "(" in section.tag]
    tagged.sort(key=lambda section: section.first_line)
    return list(grouped(tagged, lambda one: (one.source_id, server_of(one.tag))).values())


def process_pairs(servers: list[FileSection]) -> Iterator[SectionPair]:
    """Pairs of sections that are processes of one server."""
    for processes in _process_groups(servers):
        groups: list[list[FileSection]] = []
        for section in sorted(processes, key=lambda one: (not one.started, not one.activity)):
            fitting = [group for group in _nearest(section, groups) if _can_join(section, group)]
            if fitting:
                yield fitting[0][0], section
                fitting[0].append(section)
            else:
                groups.append([section])


def _nearest(section: FileSection, groups: list[list[FileSection]]) -> list[list[FileSection]]:
    """Order groups by distance: the section's own node first, then the latest start before it."""

    def distance(group: list[FileSection]) -> tuple[bool, bool, int]:
        ahead = section.first_line - group[0].first_line
        return address_of(group[0].tag) != address_of(section.tag), ahead < 0, abs(ahead)

    return sorted(groups, key=distance)[:_MOST_CANDIDATES]


def _can_join(section: FileSection, group: list[FileSection]) -> bool:
    if any(_are_separate_servers(section, other) for other in group):
        return False
    started = [other for other in group if other.started]
    if not section.started:
        # Work that ended before the server began is an earlier boot's.
        return not (section.activity and started and section.last_line < started[0].first_line)
    start = section.marked(Mark.START)[0]
    if any(mark.line_no < start.line_no for other in group for mark in other.marked(Mark.READY)):
        return False
    peers = [other for other in started if max(other.stages) >= int(start.value)]
    size = section.deployment.world_size or 1
    has_room = not peers or len(peers) < size
    return has_room and all(_are_peer_ranks(section, other) for other in peers)


def _are_separate_servers(one: FileSection, other: FileSection) -> bool:
    """Whether both processes do something that only one process of a server does."""
    if one.tag == other.tag or one.engine != other.engine:
        return True
    both_run = all(section.activity or section.started for section in (one, other))
    if both_run and one.ranks & other.ranks:
        return True
    if _ONE_JOB.search(one.tag.partition("(")[2]) and (one.deployment.world_size or 1) > 1:
        return False
    both_serve = one.activity and other.activity and not (one.ranks or other.ranks)
    return bool(both_serve or (one.marked(Mark.READY) and other.marked(Mark.READY)))


def _are_peer_ranks(section: FileSection, earlier: FileSection) -> bool:
    """Whether two start-ups are printed by ranks of one launch, and are not a launch and its retry."""
    together = earlier.last_line > section.first_line
    together = together or earlier.period.near(section.period, _PEERS_START_WITHIN_S)
    ports = {s.values.get("port") for one in (section, earlier) for s in one.settings} - {None}
    return together and section.deployment == earlier.deployment and len(ports) < 2
