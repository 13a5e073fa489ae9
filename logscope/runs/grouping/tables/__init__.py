"""Step 7: turns grouped runs into the rows of `runs`, `boots`, `configs` and `spans`."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from typing import Any, NamedTuple

from logscope.runs.grouping.clocks import Period, covering
from logscope.runs.grouping.config import (
    ResolvedConfig,
    SideFileSettings,
    as_settings,
    logged_settings,
    resolve,
)
from logscope.runs.grouping.config_files import SURROUNDINGS_ALONE
from logscope.runs.grouping.model import BootDraft, FileSection, RunDraft
from logscope.runs.grouping.records import Source, UserOverride
from logscope.runs.grouping.tables.boots import describe
from logscope.runs.grouping.tables.configs import ConfigRows, config_digest
from logscope.runs.grouping.tables.spans import LineAt, SpanBuilder, shift_s
from logscope.runs.names import date_in
from logscope_parsers.marks import Mark
from logscope_parsers.settings.run_file import zone

OverridesFor = Callable[[list[FileSection]], list[UserOverride]]
Rows = list[dict[str, Any]]
_BASELINE_NAME = re.compile(r"(?i)(?<![a-z])(before|base(line)?|control|old)(?![a-z])[^#]*$")
_BASELINE_LEAD = timedelta(seconds=10)


class Age(NamedTuple):
    """What orders the runs, oldest first."""

    launched: datetime
    number: int
    first_source: int
    first_line: int


@dataclass
class Grouping:
    runs: Rows = field(default_factory=list)  # oldest first, with an `Age` in place of `position`
    boots: Rows = field(default_factory=list)
    configs: ConfigRows = field(default_factory=ConfigRows)
    spans: Rows = field(default_factory=list)  # less `restarts`, which are those of the run
    recognised: set[int] = field(default_factory=set)  # sources in which anything was understood
    runs_of: dict[int, dict[str, None]] = field(default_factory=dict)  # per source, in order


class RowBuilder:
    def __init__(self, sources: list[Source], overrides_for: OverridesFor, line_at: LineAt) -> None:
        self._sources = {source.source_id: source for source in sources}
        self._overrides_for = overrides_for
        self._line_at = line_at
        self._result = Grouping()
        self._spanned: set[tuple[int, str, int]] = set()  # summaries, by source, tag and line

    def tabulate(self, runs: list[RunDraft], sections: list[FileSection]) -> Grouping:
        ordered = sorted(runs, key=_newest_last)
        for run in ordered:
            self._add_run(run)
        for run in ordered:
            builder = SpanBuilder(run, _utc_offset(run), self._line_at)
            self._add_others(run.others + run.config_files, builder)
        self._add_others(sections, SpanBuilder(None, None, self._line_at))
        return self._result

    def _add_run(self, run: RunDraft) -> None:
        offset = _utc_offset(run)
        # An override given for the run's other files yields to one given for a boot's own log.
        logged = {override.key for override in self._overrides_for(run.sections)}
        for_others = self._overrides_for(run.others + run.config_files)
        shared = [override for override in for_others if override.key not in logged]
        side_files = SideFileSettings(run)
        digests = set()
        for boot in run.boots:
            user_overrides = as_settings(shared + self._overrides_for(boot.sections))
            config = resolve([*side_files.settings(boot), *logged_settings(boot), *user_overrides])
            self._add_boot(run, boot, config, offset)
            digests.add(config_digest(config))
        if not run.boots:
            config = resolve([*side_files.settings(None), *as_settings(shared)])
            self._result.configs.add(config, {"run": run.name}, self._sources)
            digests.add(config_digest(config))
        served = [boot.clipped(_period_on_run_clock(boot.sections, offset)) for boot in run.boots]
        period = covering(served) if served else _period_on_run_clock(run.others, offset)
        kinds = {section.source.kind for section in run.others if section.source.kind != "settings"}
        if run.reason == SURROUNDINGS_ALONE:  # with no kind, it would be a launch that died early
            kinds.add("surroundings")
        self._result.runs.append(
            {
                "run": run.name,
                **_newest_last(run)._asdict(),
                "reason": run.reason,
                "kinds": sorted((kinds - {"log"}) | {"server"} if run.boots else kinds),
                "first_ts": period.first,
                "last_ts": period.last,
                "restarts": run.restarts,
                "utc_offset_s": offset,
                "baseline": _run_file_value(run, Mark.BASELINE),
                "stated_job": _run_file_value(run, Mark.JOB),
                "aliases": _aliases(run),
                "config_digest": "+".join(sorted(digests)),
            }
        )
        for section in run.sections + run.others + run.config_files:
            self._result.runs_of.setdefault(section.source_id, {})[run.name] = None

    def _add_boot(
        self, run: RunDraft, boot: BootDraft, config: ResolvedConfig, offset: int | None
    ) -> None:
        boot_id = len(self._result.boots) + 1
        period = boot.clipped(_period_on_run_clock(boot.sections, offset))
        row = describe(boot, config) | {
            "run": run.name,
            "boot_id": boot_id,
            "first_ts": period.first,
            "last_ts": period.last,
            "ready_ts": boot.ready_ts,
            "epoch": boot.epoch,
            "last_epoch": boot.last_epoch or len(run.restarts) + 1,
        }
        self._result.boots.append(row)
        owner = {name: row[name] for name in ("run", "boot_id", "role")}
        self._result.configs.add(config, owner, self._sources)
        self._result.spans += SpanBuilder(run, offset, self._line_at).of_boot(boot, boot_id)
        self._spanned |= {summary[:3] for section in boot.sections for summary in section.summaries}
        self._spanned |= {summary[:3] for _, summary in boot.helper_lines}

    def _add_others(self, sections: list[FileSection], span_builder: SpanBuilder) -> None:
        """Make spans of the lines that belong to no boot, joining consecutive ranges."""
        for section in sections:
            ranges: list[list[int]] = [[]]
            for summary in section.summaries:
                if summary[:3] in self._spanned:
                    ranges.append([])
                else:
                    ranges[-1] += [summary.line_no, summary.last_line]
                    self._spanned.add(summary[:3])
            for lines in filter(None, ranges):
                self._result.spans += span_builder.of_other(section, lines[0], lines[-1])


def _aliases(run: RunDraft) -> list[str]:
    """Other names that select a run: its server logs' stems, and the folder of its run.toml."""
    repeats = any(source.repeats_source for source in run.sources)
    sources = run.sources if repeats else [section.source for section in run.sections]
    names = {source.stem for source in sources}
    if run.base_folder in {one.source.folder for one in run.config_files if one.marked(Mark.NAME)}:
        names.add(posixpath.basename(run.base_folder))
    return sorted(f"{name}#{run.number}" if run.earlier else name for name in names)


def _run_file_value(run: RunDraft, kind: Mark) -> str | None:
    values = [mark.value for config_file in run.config_files for mark in config_file.marked(kind)]
    return values[-1] if values else None


def _utc_offset(run: RunDraft) -> int | None:
    """The offset of the run's clock from UTC, by run.toml or else by a wrapper's timestamps."""
    if name := _run_file_value(run, Mark.TIMEZONE):
        offset = zone(name).utcoffset(run.period.first or datetime(2000, 1, 1))
        return int(offset.total_seconds()) if offset else 0
    known = (section.clock.utc_offset_s for section in run.sections)
    return next((offset for offset in known if offset is not None), None)


def _period_on_run_clock(sections: list[FileSection], offset: int | None) -> Period:
    periods = []
    for section in sections:
        shift = timedelta(seconds=shift_s(section, offset))
        periods.append(Period(*(ts and ts + shift for ts in section.period)))
    return covering(periods)


def _newest_last(run: RunDraft) -> Age:
    """Order runs by their last launch or, with no times, by the date in their name or their files'.

    Among runs that were launched or copied together, one named like a baseline comes first."""
    sources = run.sources or [config_file.source for config_file in run.config_files]
    day = None if run.period.first else date_in(run.name)
    written = datetime.combine(day, time()) if day else max(one.modified for one in sources)
    starts = [boot.period.first for boot in run.boots if boot.period.first]
    start = max(starts, default=run.period.first or written)
    table_rows = [mark.line_no for other in run.others for mark in other.marked(Mark.RUN)]
    if _BASELINE_NAME.search(run.name) and not table_rows and start.year > 1:
        start -= _BASELINE_LEAD
    first_lines = table_rows or [section.first_line for section in run.sections + run.others]
    return Age(start, run.number, run.first_source.source_id, min(first_lines, default=0))
