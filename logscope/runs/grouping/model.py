"""What grouping builds: sections make up a boot, and boots and other sections make up a run."""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from os.path import commonprefix
from typing import NamedTuple

from logscope.runs.grouping.clocks import Clock, Period, covering
from logscope.runs.grouping.records import BootMark, SettingsRecord, Source, WriterSummary, merged
from logscope_parsers.engines.engine import Deployment
from logscope_parsers.engines.known import ENGINES
from logscope_parsers.marks import Mark, Stage
from logscope_parsers.ranks import rank_label

WARM_UP_LINES = 16  # the most batch lines that a warm-up request leaves
_NAMING_DEPTH = 3
_ROLE_WORDS = {
    **dict.fromkeys(("prefill", "prefiller", "ctx", "context"), "prefill"),
    **dict.fromkeys(("decode", "decoder", "gen", "generation"), "decode"),
}


@dataclass(eq=False)
class FileSection:
    """The lines that one writer (a tag) put into one source, from one start-up to the next.

    A file that is no log has one section for each tag. Read the cached properties only after the
    section is complete.
    """

    source: Source
    tag: str
    clock: Clock
    summaries: list[WriterSummary] = field(default_factory=list)
    marks: list[BootMark] = field(default_factory=list)
    settings: list[SettingsRecord] = field(default_factory=list)
    settings_read: int = 0  # the settings in its lines, whichever boot they are for
    ambiguous: bool = False

    def shared_path_depth(self, other: "FileSection") -> int:
        """The number of leading folders that the paths of two sections share."""
        return len(commonprefix([section.source.path.split("/") for section in (self, other)]))

    def marked(self, kind: Mark) -> list[BootMark]:
        return [mark for mark in self.marks if mark.kind == kind]

    @property
    def source_id(self) -> int:
        return self.source.source_id

    @property
    def writer(self) -> tuple[str, str, str]:
        """The folder, log name and tag, which stay the same through rotation and restarts."""
        return self.source.folder, self.source.log_name, self.tag

    @property
    def first_line(self) -> int:
        return self.summaries[0].line_no

    @property
    def last_line(self) -> int:
        return self.summaries[-1].last_line

    @property
    def activity(self) -> int:
        return sum(summary.activity or 0 for summary in self.summaries)

    @cached_property
    def started(self) -> bool:
        return bool(self.marked(Mark.START))

    @cached_property
    def engine(self) -> str | None:
        return next((summary.engine for summary in self.summaries if summary.engine), None)

    @cached_property
    def ranks(self) -> frozenset[str]:
        """The engine's own rank labels. Torch's `rank3` does not tell which server wrote a line."""
        labels = (rank for summary in self.summaries for rank in summary.ranks)
        return frozenset(label for label in labels if rank_label(label).rank is None)

    @cached_property
    def period(self) -> Period:
        dated = self.clock.dated
        return covering([Period(dated(s.ts), dated(s.last_ts)) for s in self.summaries])

    @cached_property
    def deployment(self) -> Deployment:
        """The deployment that the section's lines describe. Logged arguments outrank the command."""
        ordered = sorted(self.settings, key=lambda record: record.origin != "launch")
        config = merged(ordered)
        described = (
            ENGINES[self.engine].describe(config) if self.engine in ENGINES else Deployment()
        )
        return (
            replace(described, role=self._role_from_names())
            if described.paired and not described.role
            else described
        )

    def _role_from_names(self) -> str | None:
        """Prefill or decode, if the tag, the file's name or a nearby folder names just one."""
        for name in (self.tag, *reversed(self.source.path.split("/")[-_NAMING_DEPTH:])):
            sides = {
                _ROLE_WORDS[word]
                for word in re.findall("[a-z]+", name.lower())
                if word in _ROLE_WORDS
            }
            if len(sides) == 1:
                return sides.pop()
        return None

    @property
    def stages(self) -> set[int]:
        return {int(mark.value) for mark in self.marked(Mark.START)}

    @cached_property
    def only_launches(self) -> bool:
        """Whether the section holds a launch command, and no output of the server itself."""
        marks = (mark for mark in self.marks if mark.kind != Mark.SURROUNDINGS)
        launches = all(m.kind == Mark.START and int(m.value) == Stage.LAUNCH for m in marks)
        return self.started and launches and not self.activity and not self.ranks

    @cached_property
    def only_surroundings(self) -> bool:
        """Whether the section describes a pod, GPUs, packages or a job, and reports no trouble."""
        if not self.marked(Mark.SURROUNDINGS) or self.other_records:
            return False
        if self.source.is_named_as_a_jobs_log:  # its script printed them, and no server followed
            return False
        return self.only_launches or not (self.engine or self.activity or self.ranks)

    @property
    def is_recognised(self) -> bool:
        """Whether anything in the section was understood, if only its times."""
        return self.source.kind != "log" or any(
            s.records or s.ts or s.ranks for s in self.summaries
        )

    @property
    def is_config_file(self) -> bool:
        """Whether the section only states config, for the runs at or below its folder."""
        if self.source.kind == "settings" or self.only_surroundings:
            return True
        return self.only_launches and not self.other_records

    @cached_property
    def other_records(self) -> int:
        """The number of records that are neither boot marks nor settings."""
        return sum(s.records or 0 for s in self.summaries) - len(self.marks) - self.settings_read


SectionPair = tuple[FileSection, FileSection]


@dataclass(eq=False)
class BootDraft:
    """A boot while it is being grouped: one server from start to stop, on all its nodes."""

    sections: list[FileSection]  # the first is the primary: node 0, with its start-up
    # The lines of helper processes, such as a launcher or a Ray worker, under other tags.
    helper_lines: list[tuple[FileSection, WriterSummary]] = field(default_factory=list)
    epoch: int = 1
    last_epoch: int | None = None
    # A server that runs on while its partner restarts with another config is in both runs.
    since: datetime | None = None
    until: datetime | None = None

    @property
    def primary(self) -> FileSection:
        return self.sections[0]

    @cached_property
    def period(self) -> Period:
        return covering([section.period for section in self.sections])

    @cached_property
    def writers(self) -> set[tuple[str, str, str]]:
        return {section.writer for section in self.sections}

    def clipped(self, period: Period) -> Period:
        """The part of a period that falls in this boot's run."""
        return Period(self.since or period.first, self.until or period.last)

    @cached_property
    def role(self) -> str | None:
        hints = {summary.role for section in self.sections for summary in section.summaries} - {
            None
        }
        return self.primary.deployment.role or (hints.pop() if len(hints) == 1 else None)

    def marked(self, kind: Mark) -> list[tuple[FileSection, BootMark]]:
        """The boot's marks of one kind, starting with those of its primary section."""
        own = [(section, mark) for section in self.sections for mark in section.marked(kind)]
        return own + [
            (section, mark)
            for section, summary in self.helper_lines
            for mark in section.marked(kind)
            if summary.line_no <= mark.line_no <= summary.last_line and not section.only_launches
        ]

    @property
    def ready_ts(self) -> datetime | None:
        return next(
            (section.clock.dated(mark.ts) for section, mark in self.marked(Mark.READY)), None
        )

    @property
    def order(self) -> tuple[datetime, int, int]:
        return (self.period.first or datetime.max, self.primary.source_id, self.primary.first_line)


@dataclass(eq=False)
class RunDraft:
    """A run while it is being grouped: one experiment, with its boots and other files."""

    boots: list[BootDraft]
    reason: str
    name: str = ""
    fixed_name: bool = False  # the name was given by --run or a table, and is never changed
    base_folder: str = ""  # the folder that names the run, or holds the file that does
    named_after_file: bool = False
    earlier: "RunDraft | None" = None  # for NAME#n, the run NAME
    number: int = 1
    restarts: list[datetime] = field(default_factory=list)
    others: list[FileSection] = field(default_factory=list)  # traces, dumps, responses and the like
    config_files: list[FileSection] = field(default_factory=list)  # outermost first

    @property
    def origin(self) -> "RunDraft":
        """The run before any restart with another config: NAME, for NAME#n."""
        return self.earlier or self

    @property
    def sections(self) -> list[FileSection]:
        return [section for boot in self.boots for section in boot.sections]

    @property
    def sources(self) -> list[Source]:
        by_id = {section.source_id: section.source for section in self.sections + self.others}
        return list(by_id.values())

    @property
    def first_source(self) -> Source:
        """The source that was ingested first."""
        sources = self.sources or [config_file.source for config_file in self.config_files]
        return min(sources, key=lambda source: source.source_id)

    @property
    def period(self) -> Period:
        served = [boot.clipped(boot.period) for boot in self.boots]
        return covering(served or [section.period for section in self.others])


class RunName(NamedTuple):
    name: str
    reason: str = "named with --run"
