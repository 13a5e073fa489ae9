"""What grouping builds: lives make up a boot, and boots and other lives make up a run."""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from os.path import commonprefix
from typing import NamedTuple

from logscope.runs.grouping.clocks import Clock, Period, covering
from logscope.runs.grouping.records import MarkRow, Source, Statement, Stretch, merged
from logscope_parsers.engines.engine import Deployment
from logscope_parsers.engines.known import ENGINES
from logscope_parsers.marks import Mark, Stage

WARM_UP_LINES = 16  # the most batch lines that a warm-up request leaves
_NAMING_DEPTH = 3
_SIDES = {
    **dict.fromkeys(("prefill", "prefiller", "ctx", "context"), "prefill"),
    **dict.fromkeys(("decode", "decoder", "gen", "generation"), "decode"),
}


@dataclass(eq=False)
class Life:
    """What one writer (a tag) put into one source, from one start-up to the next.

    A file that is no log is one life for each tag. The cached properties are for use once the life
    is complete.
    """

    source: Source
    tag: str
    clock: Clock
    stretches: list[Stretch] = field(default_factory=list)
    marks: list[MarkRow] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    ambiguous: bool = False

    def proximity(self, other: "Life") -> int:
        """How much of their paths two lives share, folder by folder."""
        return len(commonprefix([life.source.path.split("/") for life in (self, other)]))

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
        ordered = sorted(self.statements, key=lambda statement: statement.origin != "launch")
        config = merged(ordered)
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

    @property
    def is_recognised(self) -> bool:
        """Whether anything in it was understood, if only its times."""
        return self.source.kind != "log" or any(
            s.records or s.ts or s.ranks for s in self.stretches
        )

    @property
    def is_note(self) -> bool:
        """It only states config, for whatever runs lie at or below it."""
        return self.source.kind == "settings" or (self.only_launches and not self.other_records)

    @cached_property
    def other_records(self) -> int:
        """Records that are neither marks nor settings."""
        settings = sum(len(statement.values) for statement in self.statements)
        return sum(s.records or 0 for s in self.stretches) - len(self.marks) - settings


@dataclass(eq=False)
class Boot:
    """One life of one server, on all its nodes and in all its files."""

    lives: list[Life]  # the first is the one that describes it: node 0, with its start-up
    followers: list[tuple[Life, Stretch]] = field(default_factory=list)  # other tags' lines
    epoch: int = 1
    last_epoch: int | None = None
    # A server that runs on while its partner restarts with another config is in both runs.
    since: datetime | None = None
    until: datetime | None = None

    @property
    def head(self) -> Life:
        return self.lives[0]

    @cached_property
    def period(self) -> Period:
        return covering([life.period for life in self.lives])

    @cached_property
    def writers(self) -> set[tuple[str, str, str]]:
        """The folder, log and tag of each of its lives."""
        return {(life.source.folder, life.source.stream, life.tag) for life in self.lives}

    def clipped(self, period: Period) -> Period:
        """The part of a period that falls in this boot's run."""
        return Period(self.since or period.first, self.until or period.last)

    @cached_property
    def role(self) -> str | None:
        hints = {stretch.role for life in self.lives for stretch in life.stretches} - {None}
        return self.head.deployment.role or (hints.pop() if len(hints) == 1 else None)

    def marked(self, kind: Mark) -> list[tuple[Life, MarkRow]]:
        """Its marks of one kind; the head's come first."""
        own = [(life, mark) for life in self.lives for mark in life.marked(kind)]
        return own + [
            (life, mark)
            for life, stretch in self.followers
            for mark in life.marked(kind)
            if stretch.line_no <= mark.line_no <= stretch.last_line and not life.only_launches
        ]

    @property
    def ready_ts(self) -> datetime | None:
        return next((life.clock.dated(mark.ts) for life, mark in self.marked(Mark.READY)), None)

    @property
    def order(self) -> tuple[datetime, int, int]:
        return self.period.first or datetime.max, self.head.source.source_id, self.head.first_line


@dataclass(eq=False)
class Run:
    """One experiment."""

    boots: list[Boot]
    reason: str
    name: str = ""
    fixed_name: bool = False  # by --run or a table, so never changed
    home: str = ""  # the folder that it is named after, or that holds the file it is named after
    by_stem: bool = False
    earlier: "Run | None" = None  # the run that it is NAME#n of
    number: int = 1
    restarts: list[datetime] = field(default_factory=list)
    others: list[Life] = field(default_factory=list)  # what it holds beside its boots
    notes: list[Life] = field(default_factory=list)  # its settings files, outermost first

    @property
    def origin(self) -> "Run":
        """The run before any restart with another config: NAME, for NAME#n."""
        return self.earlier or self

    @property
    def lives(self) -> list[Life]:
        return [life for boot in self.boots for life in boot.lives]

    @property
    def sources(self) -> list[Source]:
        return list(
            {life.source.source_id: life.source for life in self.lives + self.others}.values()
        )

    @property
    def period(self) -> Period:
        served = [boot.clipped(boot.period) for boot in self.boots]
        return covering(served or [life.period for life in self.others])


class Named(NamedTuple):
    name: str
    reason: str = "named with --run"
