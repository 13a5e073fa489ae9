"""The share of corrupt trials in each run, with its 95% interval."""

from collections.abc import Iterable
from typing import Any

import altair as alt

from logscope.analyses.corruption.rates import Rate
from logscope.render.blocks import Rows
from logscope.render.charts.style import BLUE, VERMILION, base, colours, relabelled
from logscope.sentences.corruption import tally

_NAME_CHARS = 32
_STATES = {"corrupt": VERMILION, "none seen": BLUE}


def rows(rates: Iterable[Rate]) -> Rows:
    return [
        {
            "run": str(one.arm),
            "state": "corrupt" if one.corrupt else "none seen",
            "rate": one.share,
            "low": one.interval[0],
            "high": one.interval[1],
            "tally": tally(one),
        }
        for one in rates
        if one.interval
    ]


def draw(found: Rows) -> Any:
    """Each run's name and tally stand above its interval, which leaves a phone room for both."""
    found = [
        row | {"label": f"{short['run']}: {row['tally']}"}
        for row, short in zip(found, relabelled(found, "run", _NAME_CHARS), strict=True)
    ]
    scale = alt.Scale(domain=[0, max(row["high"] for row in found)], nice=False)
    axis = alt.Axis(format=".2~%", tickCount=8)
    x = alt.X("rate:Q", title="share corrupt, with its 95% interval", scale=scale, axis=axis)
    y = alt.Y("run:N", scale=alt.Scale(domain=[row["run"] for row in found]), axis=None)
    chart, colour = base(found).encode(y), colours("state", _STATES, found)
    return alt.layer(
        chart.mark_circle(size=110, opacity=1, yOffset=8).encode(
            x, colour, tooltip=["run:N", "tally:N"]
        ),
        chart.mark_rule(strokeWidth=3, yOffset=8).encode(colour, x="low:Q", x2="high:Q"),
        chart.mark_text(align="left", x=0, dy=-7).encode(text="label:N"),
        height=36 * len(found),
    )
