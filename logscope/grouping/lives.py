"""Cuts each writer's lines into lives: the part of a boot that one source and tag hold."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from logscope.grouping.clocks import Clock, Period, covering
from logscope.grouping.records import MarkRow, Setting, Source, Stretch
from logscope.runs.settings import is_identity
from logscope_parsers.engines.engine import Deployment
from logscope_parsers.engines.known import ENGINES
from logscope_parsers.marks import Mark, Stage

WARM_UP_LINES = 16  # the most batch lines that a warm-up request leaves
_REPRINT_S = 10  # as a library, an engine can print its arguments twice
_NAMING_DEPTH = 3
_SIDES = {
    **dict.fromkeys(("prefill", "prefiller", "ctx", "context"), "prefill"),
    **dict.fromkeys(("decode", "decoder", "gen", "generation"), "decode"),
}


@dataclass(eq=False)
class Life:
    """The cached properties are for use once the life is complete."""

    source: Source
    tag: str
    clock: Clock
    stretches: list[Stretch] = field(default_factory=list)
    marks: list[MarkRow] = field(default_factory=list)
    settings: list[Setting] = field(default_factory=list)
    ambiguous: bool = False

    def marked(self, kind: Mark) -> list[MarkRow]:
        return [mark for mark in self.marks if mark.kind == kind]

    @property
    def first_line(self) -> int:
        return self.stretches[0].line_no

    @property
    def last_line(self) -> int:
        return self.stretches[-1].last_line

    @property
    def activity(self) -> int:
        return sum(stretch.activity or 0 for stretch in self.stretches)

    @cached_property
    def started(self) -> bool:
        return bool(self.marked(Mark.START))

    @cached_property
    def engine(self) -> str | None:
        return next((stretch.engine for stretch in self.stretches if stretch.engine), None)

    @cached_property
    def ranks(self) -> frozenset[str]:
        """The engine's own labels; torch's `rank3` says nothing about which server wrote a line."""
        labels = (rank for stretch in self.stretches for rank in stretch.ranks)
        return frozenset(label for label in labels if not label.startswith("rank"))

    @cached_property
    def period(self) -> Period:
        dated = self.clock.dated
        return covering([Period(dated(s.ts), dated(s.last_ts)) for s in self.stretches])

    @cached_property
    def deployment(self) -> Deployment:
        """What its own lines say. Logged arguments outrank the command that they came from."""
        ordered = sorted(self.settings, key=lambda setting: setting.origin != "launch")
        config = {setting.key: setting.value for setting in ordered}
        said = ENGINES[self.engine].describe(config) if self.engine in ENGINES else Deployment()
        return replace(said, role=self._named_side()) if said.paired and not said.role else said

    def _named_side(self) -> str | None:
        """The side that its tag, its file's name or the nearest folders name, if just one."""
        for name in (self.tag, *reversed(self.source.path.split("/")[-_NAMING_DEPTH:])):
            sides = {_SIDES[word] for word in re.findall("[a-z]+", name.lower()) if word in _SIDES}
            if len(sides) == 1:
                return sides.pop()
        return None

    @property
    def stages(self) -> set[int]:
        return {int(mark.value) for mark in self.marked(Mark.START)}

    @cached_property
    def only_launches(self) -> bool:
        """It names a launch command, and no server answers under the same tag."""
        launches = all(m.kind == Mark.START and int(m.value) == Stage.LAUNCH for m in self.marks)
        return self.started and launches and not self.activity and not self.ranks

    @cached_property
    def other_records(self) -> int:
        """Records that are neither marks nor settings."""
        return sum(s.records or 0 for s in self.stretches) - len(self.marks) - len(self.settings)


def cut_lives(
    source: Source,
    clock: Clock,
    stretches: list[Stretch],
    marks: list[MarkRow],
    settings: list[Setting],
) -> list[Life]:
    """The lives of one tag of one source."""
    marks = _with_ready(marks, stretches)
    mark_lines = [mark.line_no for mark in marks]
    stated: dict[int, list[tuple[str, str]]] = {}
    for setting in settings:
        stated.setdefault(setting.line_no, []).append((setting.key, setting.value))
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
    _share_settings(lives, settings)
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
        and {s[3:] for s in retry.settings if not is_identity(s.key)}
        <= {s[3:] for s in failed.settings}
    ):
        failed.stretches += lives.pop().stretches


def _begins_boot(life: Life, start: MarkRow, stated: dict[int, list[tuple[str, str]]]) -> bool:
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


def _share_settings(lives: list[Life], settings: list[Setting]) -> None:
    firsts = [life.first_line for life in lives]
    for setting in settings:
        at = max(0, bisect_right(firsts, setting.line_no) - 1)
        # A traced variable comes ahead of the command that it is meant for.
        ahead = setting.origin == "launch" and at + 1 < len(lives)
        if ahead and all(mark.line_no < setting.line_no for mark in lives[at].marked(Mark.START)):
            at += 1
        lives[at].settings.append(setting)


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
