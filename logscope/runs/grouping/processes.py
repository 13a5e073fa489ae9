"""Tells which processes make up one server, where a wrapper tags each process's lines.

Such a tag is `SERVER (PROCESS)`. One launcher can also run several servers, so processes are
joined only where nothing shows them to be apart.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace

from logscope.runs.grouping.model import Life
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


def cut_at_restarts(lives: list[Life]) -> list[Life]:
    """A rank that prints no start-up keeps its tag through a restart: cut it where rank 0 is."""
    cut = [life for life in lives if "(" not in life.tag]
    if len(cut) == len(lives):
        return lives
    for family in _families(lives):
        started = [life for life in family if life.started]
        one_starter = len({life.tag for life in started}) == 1
        borders = [life.first_line for life in started[1:]] if one_starter else []
        for life in family:
            cut += _cut(life, borders) if borders and not life.started else [life]
    return sorted(cut, key=lambda life: (life.source.source_id, life.first_line))


def _cut(life: Life, borders: list[int]) -> list[Life]:
    parts: dict[int, Life] = {}

    def part(line_no: int) -> Life:
        at = bisect_right(borders, line_no)
        return parts.setdefault(at, replace(life, stretches=[], marks=[], statements=[]))

    for stretch in life.stretches:
        part(stretch.line_no).stretches.append(stretch)
    for mark in life.marks:
        part(mark.line_no).marks.append(mark)
    for statement in life.statements:
        part(statement.line_no).statements.append(statement)
    return [one for one in parts.values() if one.stretches]


def _families(lives: list[Life]) -> list[list[Life]]:
    families: dict[tuple[int, str], list[Life]] = {}
    for life in sorted(lives, key=lambda life: life.first_line):
        if "(" in life.tag:
            families.setdefault((life.source.source_id, server_of(life.tag)), []).append(life)
    return list(families.values())


def one_server(servers: list[Life]) -> Iterator[tuple[Life, Life]]:
    """Pairs of lives that are processes of one server."""
    for family in _families(servers):
        groups: list[list[Life]] = []
        for life in sorted(family, key=lambda life: (not life.started, not life.activity)):
            fitting = [group for group in _nearest(life, groups) if _fits(life, group)]
            if fitting:
                yield fitting[0][0], life
                fitting[0].append(life)
            else:
                groups.append([life])


def _nearest(life: Life, groups: list[list[Life]]) -> list[list[Life]]:
    """Those on its own node first, then those that began last before it."""

    def distance(group: list[Life]) -> tuple[bool, bool, int]:
        ahead = life.first_line - group[0].first_line
        return address_of(group[0].tag) != address_of(life.tag), ahead < 0, abs(ahead)

    return sorted(groups, key=distance)[:_MOST_CANDIDATES]


def _fits(life: Life, group: list[Life]) -> bool:
    if any(_are_rivals(life, other) for other in group):
        return False
    started = [other for other in group if other.started]
    if not life.started:
        # Work that ended before the server began is an earlier boot's.
        return not (life.activity and started and life.last_line < started[0].first_line)
    start = life.marked(Mark.START)[0]
    if any(mark.line_no < start.line_no for other in group for mark in other.marked(Mark.READY)):
        return False
    peers = [other for other in started if _last_stage(other) >= int(start.value)]
    size = life.deployment.world_size or 1
    return not peers or (len(peers) < size and all(_are_peers(life, other) for other in peers))


def _last_stage(life: Life) -> int:
    return max(int(mark.value) for mark in life.marked(Mark.START))


def _are_rivals(one: Life, other: Life) -> bool:
    """Each does what only one process of a server does."""
    if one.tag == other.tag or one.engine != other.engine:
        return True
    if (
        one.ranks & other.ranks
        and (one.activity or one.started)
        and (other.activity or other.started)
    ):
        return True
    if _ONE_JOB.search(one.tag.partition("(")[2]) and (one.deployment.world_size or 1) > 1:
        return False
    both_serve = one.activity and other.activity and not (one.ranks or other.ranks)
    return bool(both_serve or (one.marked(Mark.READY) and other.marked(Mark.READY)))


def _are_peers(life: Life, earlier: Life) -> bool:
    """Ranks that each print the same start-up, and not a second try."""
    together = earlier.last_line > life.first_line
    together = together or earlier.period.near(life.period, _PEERS_START_WITHIN_S)
    ports = {s.values.get("port") for one in (life, earlier) for s in one.statements} - {None}
    return together and life.deployment == earlier.deployment and len(ports) < 2
