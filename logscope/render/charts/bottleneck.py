"""The limit as a band over time, above queue, batch, cache and latency, with a line per rank."""

from collections.abc import Callable
from math import ceil
from statistics import fmean
from typing import Any

import altair as alt

from logscope.analyses.bottleneck.bottlenecks import Bottleneck
from logscope.analyses.bottleneck.limits import THRESHOLDS, Limit
from logscope.analyses.bottleneck.window import Window
from logscope.render.blocks import Rows
from logscope.render.charts import style
from logscope.render.charts.style import base, millis
from logscope.sequences import grouped

_MEASURES: dict[str, Callable[[Window], float | None]] = {
    "Requests waiting": lambda w: None if w.queued is None else w.waiting,
    "Requests running": lambda w: w.running,
    "KV pool in use, %": lambda w: w.kv_usage and 100 * w.kv_usage,
    "Prefix cache hit rate, %": lambda w: w.hit_rate and 100 * w.hit_rate,
    "Acceptance length": lambda w: w.accept_length,
    "Decode step, ms": lambda w: 1000 * (w.mixed_step_s or w.step_s or 0) or None,
}
_MEASURED: dict[str, Callable[[Window], float | None]] = {
    "Time to the first token, s": lambda w: w.ttft_s,
    "Time between tokens, ms": lambda w: w.inter_token_s and 1000 * w.inter_token_s,
}
_COLOURS = (style.BLUE, style.ORANGE, style.GREEN, style.PURPLE, style.SKY, style.VERMILION)
_MOST_IN_LEGEND, _LEGEND_CHARS = 12, 100


def rows(found: Bottleneck, most_ranks: int) -> Rows:
    band: Rows = [
        {
            "part": "limit",
            "limit": one.limit.value,
            "at": millis(one.start),
            "until": millis(one.end),
        }
        for one in found.stretches
    ]
    windows = found.windows
    together = ceil((len(windows) * len(_MEASURES) + len(found.measured)) / style.MOST_POINTS)
    logged = _lines(windows, _MEASURES, together, most_ranks)
    measured = _lines(found.measured, _MEASURED, together, most_ranks)
    if logged and len(rank_names(found)) == 1:  # one server, so one colour and no legend
        measured = [row | {"rank": logged[0]["rank"]} for row in measured]
    return band + logged + measured


def rank_names(found: Bottleneck) -> list[str]:
    logged, measured = (list(_busiest_first(own)) for own in (found.windows, found.measured))
    return logged if len(logged) >= len(measured) else measured


def _busiest_first(windows: list[Window]) -> dict[str, list[Window]]:
    ranks = grouped(windows, lambda window: f"{window.server} {window.rank}".strip())
    return dict(sorted(ranks.items(), key=lambda one: -sum(w.seated + w.waiting for w in one[1])))


def _lines(
    windows: list[Window],
    measures: dict[str, Callable[[Window], float | None]],
    together: int,
    most_ranks: int,
) -> Rows:
    """A point is the mean of `together` windows. A line breaks where its rank was idle."""
    found: Rows = []
    for name, own in list(_busiest_first(windows).items())[:most_ranks]:
        piece = 0
        for at in range(0, len(own), together):
            some = own[at : at + together]
            piece += (some[0].start - own[at - 1].end).total_seconds() > THRESHOLDS.idle_s
            middle = (millis(some[0].start) + millis(some[-1].end)) / 2
            for title, measure in measures.items():
                if values := [value for value in map(measure, some) if value is not None]:
                    point = {"at": middle, "y": round(fmean(values), 2), "piece": piece}
                    found.append({"part": title, "rank": name, **point})
    return found


def draw(found: Rows) -> Any:
    found = style.relabelled(found, "rank")
    parts = grouped(found, lambda row: row["part"])
    band = parts["limit"]
    titles = [title for title in (*_MEASURES, *_MEASURED) if title in parts]
    ranks = sorted({row["rank"] for row in found if "rank" in row})
    columns = max(1, _LEGEND_CHARS // (10 + max(map(len, ranks), default=0)))
    legend = (
        alt.Legend(columns=columns, labelLimit=700) if 1 < len(ranks) <= _MOST_IN_LEGEND else None
    )
    palette = {"range": list(_COLOURS)} if len(ranks) <= len(_COLOURS) else {"scheme": "category20"}
    colour = alt.Color("rank:N", scale=alt.Scale(domain=ranks, **palette), legend=legend)

    def x(labels: bool) -> Any:
        return style.time_axis("at", band[0]["at"], band[-1]["until"], labels)

    panels = [_band(band, x(True))]
    for title in titles:
        y = alt.Y("y:Q", title=None, axis=alt.Axis(tickCount=2, minExtent=48, format=",~f"))
        chart = base(parts[title]).encode(x(title == titles[-1]), y, colour)
        layers = (
            chart.mark_line(strokeWidth=1.5).encode(detail="piece:N"),
            chart.mark_circle(size=12, opacity=1).encode(tooltip=["rank:N", "y:Q"]),
        )
        heading = alt.Title(title, fontSize=13, frame="group", offset=5)
        panels.append(alt.layer(*layers, title=heading, height=56))
    return alt.vconcat(*panels, spacing=12)


def _band(found: Rows, x: Any) -> Any:
    """Each limit has a row of its own, so that no colour has to be looked up."""
    limits = list(dict.fromkeys(row["limit"] for row in found))
    axis = alt.Axis(minExtent=100, ticks=False, domain=False, labelPadding=10)
    y = alt.Y("limit:N", title=None, scale=alt.Scale(domain=limits, paddingInner=0.2), axis=axis)
    layers = [
        base(own)
        .mark_rect(color=style.GREY if keeps_up else style.VERMILION)
        .encode(x, y, x2="until:T", tooltip=["limit:N"])
        for keeps_up, own in grouped(found, lambda row: row["limit"] == Limit.NONE).items()
    ]
    return alt.layer(*layers, height=20 * len(limits))
