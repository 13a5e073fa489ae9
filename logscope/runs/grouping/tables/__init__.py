"""Step 7: turns grouped runs into the rows of `runs`, `boots`, `configs` and `spans`."""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from logscope.runs.grouping.clocks import Period, covering
from logscope.runs.grouping.config import InForce, SideFiles, as_settings, logged_settings, resolve
from logscope.runs.grouping.model import Boot, Life, Run
from logscope.runs.grouping.records import Choice, Source
from logscope.runs.grouping.tables.boots import describe
from logscope.runs.grouping.tables.configs import ConfigRows, config_digest
from logscope.runs.grouping.tables.spans import LineAt, Spanner, shift_s
from logscope_parsers.marks import Mark
from logscope_parsers.settings.run_file import zone

Rows = list[dict[str, Any]]
_BASELINE_NAME = re.compile(r"(?i)(?<![a-z])(before|base(line)?|control|old)(?![a-z])[^#]*$")
_SIDE_BY_SIDE = timedelta(seconds=10)


@dataclass
class Grouping:
    runs: Rows = field(default_factory=list)
    boots: Rows = field(default_factory=list)
    configs: ConfigRows = field(default_factory=ConfigRows)
    spans: Rows = field(default_factory=list)  # less `restarts`, which are those of the run
    recognised: set[int] = field(default_factory=set)  # sources in which anything was understood
    runs_of: dict[int, dict[str, None]] = field(default_factory=dict)  # per source, in order


class Tabulator:
    def __init__(
        self, sources: list[Source], chosen: Callable[[list[Life]], list[Choice]], line_at: LineAt
    ) -> None:
        self._sources = {source.source_id: source for source in sources}
        self._chosen = chosen
        self._line_at = line_at
        self._result = Grouping()
        self._spanned: set[tuple[int, str, int]] = set()  # stretches, by source, tag and line

    def tabulate(self, runs: list[Run], lives: list[Life]) -> Grouping:
        ordered = sorted(runs, key=_newest_last)
        for position, run in enumerate(ordered):
            self._add_run(run, position)
        for run in ordered:
            self._add_others(run.others + run.notes, Spanner(run, _utc_offset(run), self._line_at))
        self._add_others(lives, Spanner(None, None, self._line_at))
        return self._result

    def _add_run(self, run: Run, position: int) -> None:
        offset = _utc_offset(run)
        # What was chosen for the run's other files gives way to each boot's own history.
        logged = {choice.key for choice in self._chosen(run.lives)}
        shared = [c for c in self._chosen(run.others + run.notes) if c.key not in logged]
        side_files = SideFiles(run)
        digests = set()
        for boot in run.boots:
            choices = as_settings(shared + self._chosen(boot.lives))
            config = resolve([*side_files.statements(boot), *logged_settings(boot), *choices])
            self._add_boot(run, boot, config, offset)
            digests.add(config_digest(config))
        if not run.boots:
            config = resolve([*side_files.statements(None), *as_settings(shared)])
            self._result.configs.add(config, {"run": run.name}, self._sources)
            digests.add(config_digest(config))
        served = [boot.clipped(_on_clock(boot.lives, offset)) for boot in run.boots]
        period = covering(served) if served else _on_clock(run.others, offset)
        kinds = {life.source.kind for life in run.others if life.source.kind != "settings"}
        self._result.runs.append(
            {
                "run": run.name,
                "position": position,
                "reason": run.reason,
                "kinds": sorted((kinds - {"log"}) | {"server"} if run.boots else kinds),
                "first_ts": period.first,
                "last_ts": period.last,
                "restarts": run.restarts,
                "utc_offset_s": offset,
                "baseline": _noted(run, Mark.BASELINE),
                "aliases": _aliases(run),
                "config_digest": "+".join(sorted(digests)),
            }
        )
        for life in run.lives + run.others + run.notes:
            self._result.runs_of.setdefault(life.source.source_id, {})[run.name] = None

    def _add_boot(self, run: Run, boot: Boot, config: InForce, offset: int | None) -> None:
        boot_id = len(self._result.boots) + 1
        period = boot.clipped(_on_clock(boot.lives, offset))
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
        self._result.spans += Spanner(run, offset, self._line_at).of_boot(boot, boot_id)
        self._spanned |= {stretch[:3] for life in boot.lives for stretch in life.stretches}
        self._spanned |= {stretch[:3] for _, stretch in boot.followers}

    def _add_others(self, lives: list[Life], spanner: Spanner) -> None:
        """Span the stretches that no boot has taken, joining those that are consecutive."""
        for life in lives:
            ranges: list[list[int]] = [[]]
            for stretch in life.stretches:
                if stretch[:3] in self._spanned:
                    ranges.append([])
                else:
                    ranges[-1] += [stretch.line_no, stretch.last_line]
                    self._spanned.add(stretch[:3])
            for lines in filter(None, ranges):
                self._result.spans += spanner.of_other(life, lines[0], lines[-1])


def _aliases(run: Run) -> list[str]:
    """What else a user may call it: its server logs' stems, and the folder of its run.toml."""
    repeats = any(source.repeats_source for source in run.sources)
    names = {s.stem for s in (run.sources if repeats else (life.source for life in run.lives))}
    if run.home in {note.source.folder for note in run.notes if note.marked(Mark.NAME)}:
        names.add(posixpath.basename(run.home))
    return sorted(f"{name}#{run.number}" if run.earlier else name for name in names)


def _noted(run: Run, kind: Mark) -> str | None:
    values = [mark.value for note in run.notes for mark in note.marked(kind)]
    return values[-1] if values else None


def _utc_offset(run: Run) -> int | None:
    """From run.toml; else from a wrapper's time beside the first server's."""
    if name := _noted(run, Mark.TIMEZONE):
        offset = zone(name).utcoffset(run.period.first or datetime(2000, 1, 1))
        return int(offset.total_seconds()) if offset else 0
    known = (life.clock.utc_offset_s for life in run.lives)
    return next((offset for offset in known if offset is not None), None)


def _on_clock(lives: list[Life], offset: int | None) -> Period:
    periods = []
    for life in lives:
        shift = timedelta(seconds=shift_s(life, offset))
        periods.append(Period(*(ts and ts + shift for ts in life.period)))
    return covering(periods)


def _newest_last(run: Run) -> tuple[object, ...]:
    """A run is as new as its last launch. One with no time is as new as its file. Of runs
    launched or copied together, one that is named like a baseline is the earlier."""
    sources = run.sources or [note.source for note in run.notes]
    written = datetime.fromtimestamp(max(s.mtime_ns for s in sources) / 1e9, UTC).replace(
        tzinfo=None
    )
    starts = [boot.period.first for boot in run.boots if boot.period.first]
    start = max(starts, default=run.period.first or written)
    rows = [mark.line_no for life in run.others for mark in life.marked(Mark.RUN)]  # of a table
    if _BASELINE_NAME.search(run.name) and not rows and start.year > 1:
        start -= _SIDE_BY_SIDE
    first_line = min(rows or (life.first_line for life in run.lives + run.others), default=0)
    return start, run.number, min(s.source_id for s in sources), first_line
