"""Tiles each source with spans, which tie its lines to a run, boot, epoch, phase and clock."""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Any

from logscope.runs.grouping.model import WARM_UP_LINES, BootDraft, FileSection, RunDraft
from logscope_parsers.marks import Mark

# The first of a source's lines, from one number to another, that is stamped at or after a time.
LineAt = Callable[[int, int, int, datetime], int | None]


def shift_s(section: FileSection, run_offset_s: int | None) -> int:
    """The seconds that put a section's times on the run's clock. A log of unknown zone needs none."""
    own = section.clock.utc_offset_s
    if own is None or (run_offset_s is None and section.source.kind == "log"):
        return 0
    return (run_offset_s or 0) - own


class SpanBuilder:
    """Makes the spans of one run, or of no run."""

    def __init__(self, run: RunDraft | None, utc_offset_s: int | None, line_at: LineAt) -> None:
        self._run = run
        self._restarts = run.restarts if run else []
        self._offset = utc_offset_s
        self._line_at = line_at

    def of_boot(self, boot: BootDraft, boot_id: int) -> Iterator[dict[str, Any]]:
        ranges = [(section, section.first_line, section.last_line) for section in boot.sections]
        ranges += [(helper, lines.line_no, lines.last_line) for helper, lines in boot.helper_lines]
        last_epoch = boot.last_epoch or len(self._restarts) + 1
        serving_from = self._serving_from(boot)
        for section, start, end in ranges:
            first = self._line(section, start, end, boot.since) if boot.since else start
            last = self._line(section, start, end, boot.until) - 1 if boot.until else end
            if first > last:
                continue
            serving = serving_from(section, first, last)
            epochs = [
                self._line(section, first, last, restart)
                for restart in self._restarts[boot.epoch - 1 : last_epoch - 1]
            ]
            for span in self._cut(section, first, last, [serving or first, *epochs]):
                line, phase = span["first_line"], "unknown"
                if serving is not None:
                    phase = "serving" if line >= serving else "warm-up"
                epoch = boot.epoch + bisect_right(epochs, line)
                yield span | {"boot_id": boot_id, "phase": phase, "epoch": epoch}

    def of_other(self, section: FileSection, first: int, last: int) -> Iterator[dict[str, Any]]:
        for span in self._cut(section, first, last, []):
            yield span | {"phase": "unknown", "epoch": None if self._restarts else 1}

    def _serving_from(self, boot: BootDraft) -> Callable[[FileSection, int, int], int | None]:
        """A function that gives the line of a section's range from which the boot served."""
        readies, ready = boot.marked(Mark.READY), boot.ready_ts
        ready_lines = {section.source_id: mark.line_no for section, mark in reversed(readies)}
        warming = sum(section.activity for section in boot.sections) <= WARM_UP_LINES
        never_served = warming and boot.marked(Mark.LISTENING)

        def line(section: FileSection, first: int, last: int) -> int | None:
            if section.source_id in ready_lines:
                return ready_lines[section.source_id]
            if ready:
                shifted = ready + timedelta(seconds=shift_s(readies[0][0], self._offset))
                return self._line(section, first, last, shifted)
            return last + 1 if never_served else None

        return line

    def _line(self, section: FileSection, first: int, last: int, when: datetime) -> int:
        if when == datetime.max or not (section.period.first and section.period.last):
            return last + 1 if when == datetime.max else first
        when -= timedelta(seconds=shift_s(section, self._offset))
        if when <= section.period.first:
            return first
        if when > section.period.last:
            return last + 1
        found = self._line_at(section.source_id, first, last, section.clock.printed(when))
        return last + 1 if found is None else found

    def _cut(
        self, section: FileSection, first: int, last: int, cuts: list[int]
    ) -> Iterator[dict[str, Any]]:
        source = section.source
        repeated = source.repeats_lines or -1
        starts = sorted({first, *(cut for cut in (*cuts, repeated + 1) if first < cut <= last)})
        for start, stop in zip(starts, [*starts[1:], last + 1], strict=True):
            yield {
                "source_id": source.source_id,
                "tag": section.tag,
                "first_line": start,
                "last_line": stop - 1,
                "path": source.path,
                "run": self._run.name if self._run else None,
                "anchor": section.clock.anchor,
                "shift_s": shift_s(section, self._offset),
                "mirror": source.lines + 1 if source.reversed else None,
                "duplicate": start <= repeated,
            }
