"""One metric of a job over time: a line for each load, and a rule at each step."""

from collections.abc import Sequence
from datetime import datetime, time
from textwrap import wrap
from typing import Any

import altair as alt

from logscope.analyses.history import History
from logscope.analyses.history.series import Metric, Series
from logscope.render.blocks import Rows
from logscope.render.charts import style
from logscope.sentences.history import UNITS, size

_DAY_MS = 86_400_000
_COLOURS = [style.BLUE, style.GREEN, style.ORANGE, style.PURPLE, style.SKY, style.GREY]


def rows(found: History, job: str, series: Sequence[Series]) -> Rows:
    """The series are of one metric. Runs that have no dates are drawn by their number."""
    metric, runs = series[0].metric, found.jobs[job]
    dated = all(one.day for one in runs)
    places = {
        one.run: style.millis(datetime.combine(one.day, time())) if dated and one.day else number
        for number, one in enumerate(runs, 1)
    }
    steps = {
        largest.after: size(largest).partition(" ")[2]
        for step in found.steps
        for largest, *_ in step.by_metric
        if (step.job, largest.series.metric) == (job, metric)
    }
    heights = {point: 8 + 15 * (at % 2) for at, point in enumerate(steps)}  # labels take turns
    most = style.MOST_POINTS // len(series)
    longest = max(len(one.points) for one in series)
    newest = f", the newest {most:,} of {longest:,} runs" if longest > most else ""
    loads = [one.load for one in series]
    return [
        {
            "title": f"{job}: {metric}{newest}",
            "metric": metric.value,
            "dated": dated,
            "at": places[point.run],
            "run": point.run,
            "line": f"load {one.load:g}"
            if one.load and loads.count(one.load) == 1
            else one.workload,
            "value": point.value,
            "step": steps.get(point),
            "height": heights.get(point),
        }
        for one in series
        for point in one.points[-most:]
    ]


def draw(found: Rows) -> Any:
    found = style.relabelled(found, "line")
    metric, lines = Metric(found[0]["metric"]), list(dict.fromkeys(row["line"] for row in found))
    x = alt.X("at:Q", title="run", scale=alt.Scale(padding=20), axis=style.whole_axis())
    if found[0]["dated"]:
        days = (max(row["at"] for row in found) - min(row["at"] for row in found)) / _DAY_MS
        axis = alt.Axis(format="%m-%d", tickCount=max(1, min(8, days)))
        x = alt.X("at:T", title=None, scale=alt.Scale(type="utc", padding=20), axis=axis)
    # Loads differ by large factors, and on a logarithmic scale equal steps look equal at each.
    spread = metric != Metric.ACCURACY and len(lines) > 1
    scale = (
        alt.Scale(type="log", nice=False, padding=24)
        if spread
        else alt.Scale(padding=24, domainMin=0)
    )
    chart = style.base(found).encode(x)
    values = chart.encode(
        alt.Y("value:Q", title=UNITS[metric] or "score", scale=scale, axis=alt.Axis(tickCount=4)),
        alt.Color("line:N", scale=alt.Scale(domain=lines, range=_COLOURS)),
    )
    steps = chart.transform_filter("datum.step")
    return alt.layer(
        steps.mark_rule(color=style.VERMILION, strokeDash=[4, 3], strokeWidth=1.5),
        values.mark_line(strokeWidth=1.5),
        values.mark_circle(size=28, opacity=1).encode(tooltip=["run:N", "line:N", "value:Q"]),
        steps.mark_text(color=style.VERMILION, align="right", dx=-4).encode(
            y=alt.value(alt.expr("datum.height")), text="step:N"
        ),
        height=190,
        title=alt.Title(wrap(found[0]["title"], style.LABEL_CHARS)),
    )
