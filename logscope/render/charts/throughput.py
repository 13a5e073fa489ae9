"""Tokens a second against batch size, a line for each arm."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt

from logscope.analyses.throughput import Speed
from logscope.analyses.throughput.comparison import BENCHMARK
from logscope.render.blocks import Rows
from logscope.render.charts.style import BLUE, ORANGE, base, relabelled, whole_axis

_LEGEND_CHARS = 36


def rows(arms: Mapping[str, Sequence[Speed]]) -> Rows:
    """`arms` are by title, the baseline first."""
    return [
        {"arm": title, "size": s.batch_size, "rate": round(s.tokens_per_s, 1), "lines": s.samples}
        for title, speeds in arms.items()
        for s in speeds
        if s.basis != BENCHMARK
    ]


def draw(found: Rows) -> Any:
    found = relabelled(found, "arm", _LEGEND_CHARS)
    arms = list(dict.fromkeys(row["arm"] for row in found))

    def scale(*values: Any) -> Any:
        return alt.Scale(domain=arms, range=list(values[-len(arms) :]))

    chart = base(found).encode(
        alt.X(
            "size:Q",
            title="batch size",
            scale=alt.Scale(zero=True),
            axis=whole_axis(tickCount=12),
        ),
        alt.Y("rate:Q", title="tokens a second per rank", axis=alt.Axis(tickCount=5)),
        alt.Color("arm:N", scale=scale(ORANGE, BLUE), legend=alt.Legend(direction="vertical")),
    )
    points = chart.mark_point(size=70, strokeWidth=2, opacity=1).encode(
        alt.Shape("arm:N", scale=scale("square", "circle")),
        tooltip=["arm:N", alt.Tooltip("size:Q", title="batch size"), "rate:Q", "lines:Q"],
    )
    # Merged with the others, a legend that is turned off would turn them off too.
    return alt.layer(
        chart.mark_line(strokeWidth=1.5).encode(
            alt.StrokeDash("arm:N", scale=scale([1, 0], [5, 4]), legend=None)
        ),
        points,
        height=240,
    ).resolve_legend(strokeDash="independent")
