"""Step 1: cuts each writer's lines into lives, where a server starts."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import pairwise
from typing import TypeVar

from logscope.runs.grouping.clocks import Clock, clock_of
from logscope.runs.grouping.model import Life
from logscope.runs.grouping.records import MarkRow, Records, Source, Statement, Stretch
from logscope.runs.settings import is_identity
from logscope_parsers.engines.known import ENGINES
from logscope_parsers.marks import Mark, Stage

_REPRINT_S = 10  # as a library, an engine can print its arguments twice


_Row = TypeVar("_Row", Stretch, MarkRow, Statement)


def cut_lives(records: Records) -> list[Life]:
    stretches, marks, statements = (
        _by_writer(records.stretches),
        _by_writer(records.marks),
        _by_writer(records.statements),
    )
    lives = []
    for source in (source for source in records.sources if not source.set_aside):
        at = source.source_id
        writers = stretches.get(at, {})
        clock = clock_of(source, [stretch for mine in writers.values() for stretch in mine])
        for tag, mine in writers.items():
            said = marks.get(at, {}).get(tag, []), statements.get(at, {}).get(tag, [])
            lives += _cut(source, clock, mine, *said)
    return lives


def _cut(
    source: Source,
    clock: Clock,
    stretches: list[Stretch],
    marks: list[MarkRow],
    statements: list[Statement],
) -> list[Life]:
    """The lives of one tag of one source."""
    marks = _with_ready(marks, stretches)
    mark_lines = [mark.line_no for mark in marks]
    stated: dict[int, list[dict[str, str]]] = {}
    for statement in statements:
        stated.setdefault(statement.line_no, []).append(statement.values)
    lives = [Life(source, stretches[0].tag, clock)]
    for stretch in stretches:
        mine = marks[
            bisect_left(mark_lines, stretch.line_no) : bisect_right(mark_lines, stretch.last_line)
        ]
        start = next((mark for mark in mine if mark.kind == Mark.START), None)
        if start and _begins_boot(lives[-1], start, stated):
            lives.append(Life(source, stretch.tag, clock))
        lives[-1].stretches.append(stretch)
        lives[-1].marks += mine
    lives = _rejoined(lives)
    _share_statements(lives, statements)
    _drop_cut_retry(lives)
    for earlier, later in pairwise(lives):
        if _interleave(earlier, later):
            earlier.ambiguous = later.ambiguous = True
    return lives


def _with_ready(marks: list[MarkRow], stretches: list[Stretch]) -> list[MarkRow]:
    """The web server's start is a ready line, if the engine last heard from says so."""
    named = [(s.line_no, ENGINES[s.engine]) for s in stretches if s.engine in ENGINES]
    lines = [line_no for line_no, _ in named]

    def is_ready(mark: MarkRow) -> bool:
        return named[max(0, bisect_right(lines, mark.line_no) - 1)][1].ready_with_http

    return [
        mark._replace(kind=Mark.READY.value)
        if named and mark.kind == Mark.HTTP_STARTED and is_ready(mark)
        else mark
        for mark in marks
    ]


def _rejoined(lives: list[Life]) -> list[Life]:
    """A process that only imported the engine, such as a client, began no boot."""
    kept = lives[:1]
    for life in lives[1:]:
        ready_again = life.marked(Mark.READY) and kept[-1].marked(Mark.READY)
        if (
            life.stages == {Stage.IMPORT}
            and not life.marked(Mark.CAPTURE_BEGIN)
            and not ready_again
        ):
            kept[-1].stretches += life.stretches
            kept[-1].marks += life.marks
        else:
            kept.append(life)
    return kept


def _drop_cut_retry(lives: list[Life]) -> None:
    """A log that ends as a failed boot is tried again, before any engine starts, ends in that boot."""
    if len(lives) < 2:
        return
    failed, retry = lives[-2:]
    if (
        Stage.ENGINE in failed.stages - retry.stages
        and not (failed.activity or failed.marked(Mark.READY) or retry.other_records)
        and all(mark.kind == Mark.START for mark in retry.marks)
        and _settings(retry) <= _settings(failed)
    ):
        failed.stretches += lives.pop().stretches


def _settings(life: Life) -> set[tuple[str, str, str]]:
    return {
        (statement.origin, key, value)
        for statement in life.statements
        for key, value in statement.values.items()
        if not is_identity(key)
    }


def _begins_boot(life: Life, start: MarkRow, stated: dict[int, list[dict[str, str]]]) -> bool:
    if life.activity or life.marked(Mark.READY):
        return True
    if int(start.value) == Stage.IMPORT:
        return bool(life.marked(Mark.CAPTURE_BEGIN))
    earlier = [mark for mark in life.marked(Mark.START) if int(mark.value) != Stage.IMPORT]
    if not earlier:
        return False  # nearly every log has some lines ahead of its arguments
    last = earlier[-1]
    if start.value != last.value:
        return int(start.value) < int(last.value)
    if all(mark.rank != start.rank for mark in earlier if mark.value == start.value):
        return False
    soon = start.ts and last.ts and abs((start.ts - last.ts).total_seconds()) <= _REPRINT_S
    same = stated.get(start.line_no) == stated.get(last.line_no)
    return not (
        soon
        and same
        and life.marks[-1] is last
        and life.stretches[-1].last_line - last.line_no < 20
    )


def _share_statements(lives: list[Life], statements: list[Statement]) -> None:
    firsts = [life.first_line for life in lives]
    for statement in statements:
        at = max(0, bisect_right(firsts, statement.line_no) - 1)
        # A traced variable comes ahead of the command that it is meant for.
        ahead = statement.origin == "launch" and at + 1 < len(lives)
        if ahead and all(mark.line_no < statement.line_no for mark in lives[at].marked(Mark.START)):
            at += 1
        lives[at].statements.append(statement)


def _interleave(earlier: Life, later: Life) -> bool:
    """Whether two servers started under one tag before either was ready, and both lived."""
    if (
        not earlier.started
        or earlier.marked(Mark.READY)
        or earlier.activity
        or earlier.only_launches
    ):
        return False
    one, other = earlier.deployment, later.deployment
    if one.launch_address and one.launch_address == other.launch_address:
        return False  # nodes of one launch, or a second try
    lists = {mark.value for mark in later.marked(Mark.CAPTURED)}
    return len(later.marked(Mark.READY)) > 1 or len(lists) > 1


def _by_writer(rows: Iterable[_Row]) -> dict[int, dict[str, list[_Row]]]:
    grouped: dict[int, dict[str, list[_Row]]] = {}
    for row in rows:
        grouped.setdefault(row.source_id, {}).setdefault(row.tag, []).append(row)
    return grouped
