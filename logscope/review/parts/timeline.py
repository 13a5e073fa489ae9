"""The run against time, for the overview and above the logs."""

from collections.abc import Iterator

from logscope.analyses.timeline import Marker, RunTimeline, timeline
from logscope.render.blocks import Block, Chart, Folded, Heading, Paragraph, Table
from logscope.render.charts import timeline as chart
from logscope.render.cutting import cut
from logscope.review.focus import Focus, diagnosis
from logscope.store.snapshot import Snapshot
from logscope.wording import duration

_MOST_MARKS = 100


def _timeline(store: Snapshot, run: str) -> RunTimeline | None:
    faults = [
        Marker("fault", one.ts, 1, one.evidence[0]._replace(note=one.title))
        for one in diagnosis(store, run).incidents
        if one.ts and one.evidence
    ]
    line = timeline(store, Focus(run).arm(store), faults)
    return line if line and (line.points or line.marks) else None


def blocks(store: Snapshot, focus: Focus) -> Iterator[Block]:
    if not (line := store.cached(_timeline, focus.run)):
        advice = "There is no timeline: collect a server log whose batch lines have times."
        yield Paragraph(advice, quiet=True)
        return
    length = duration((line.end - line.start).total_seconds())
    yield Heading(f"Timeline: {length} from {line.start:%Y-%m-%d %H:%M:%S}")
    yield Chart("Batch size, throughput and queue against time", chart.draw, chart.rows(line))
    marks = cut(sorted(line.marks, key=lambda mark: mark.group == "pause"), _MOST_MARKS, "mark")
    rows = [
        (f"{mark.ts:%m-%d %H:%M:%S}", mark.group, mark.times, mark.place)
        for mark in sorted(marks.shown, key=lambda mark: mark.ts)
    ]
    if rows:
        table = Table(("time", "mark", "lines", "first"), rows)
        yield Folded("The lines behind the marks", [table, *marks.note], marks.was_asked_for)


def strip(store: Snapshot, focus: Focus) -> Chart | None:
    """The marks and the batch size alone."""
    line = store.cached(_timeline, focus.run)
    if not (line and any(point.measure == "size" for point in line.points)):
        return None
    return Chart("Batch size against time", chart.draw, chart.rows(line, ("size",)))
