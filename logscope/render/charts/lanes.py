"""One step's work in a lane for each stream, with its syncs and waits; a panel for each arm."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import altair as alt

from logscope.analyses.streams.step_view import HOST, Span, StepView, StreamWait
from logscope.render.blocks import Rows
from logscope.render.charts import style
from logscope.render.charts.style import INK, base
from logscope.sentences.streams import took

_MOST_LANES = 10
_MOST_BARS = 1800  # in a panel
_MOST_WAITS = 400
_THINNEST = 0.001  # of the axis: a span of a few microseconds stays visible
_OTHERS = "other streams"
_WAIT = "waits for an event"
_KINDS = {
    "kernel": style.BLUE,
    "graph": style.SKY,
    "copy": style.GREEN,
    "collective": style.PURPLE,
    "sync": style.VERMILION,
    _WAIT: style.ORANGE,
}


def rows(views: Mapping[str, StepView]) -> Rows:
    """`views` are by title."""
    work = {title: [s for s in view.spans if s.kind in _KINDS] for title, view in views.items()}
    end = max((span.end_ms for spans in work.values() for span in spans), default=1.0)
    found: Rows = []
    for title, view in views.items():
        step = view.step
        busiest = Counter(span.lane for span in work[title] if span.lane != HOST)
        kept = {HOST, *(lane for lane, _ in busiest.most_common(_MOST_LANES))}
        named = {lane: lane if lane in kept else _OTHERS for lane in view.lanes}
        spans = [span._replace(lane=named[span.lane]) for span in work[title]]
        panel = {
            "arm": title,
            "most": end,
            "step": f"{step.name}, {took(step.end_ns - step.start_ns)}",
        }
        found += [{**panel, "lane": lane} for lane in dict.fromkeys(named.values())]
        found += [
            {**panel, "lane": s.lane, "kind": s.kind, "start": s.start_ms}
            | {"end": max(s.end_ms, s.start_ms + end * _THINNEST)}
            | {"name": s.name[:120], "note": s.note, "ms": round(s.end_ms - s.start_ms, 3)}
            for s in _thinned(spans, end)
        ]
        found += [
            {**panel, "lane": named[w.lane], "kind": _WAIT, "start": w.at_ms}
            | {"on": named.get(w.on_lane or w.lane, named[w.lane])}
            for w in drawn_waits(view)
        ]
    return found


def drawn_waits(view: StepView) -> list[StreamWait]:
    """Of many, an even sample."""
    return view.waits[:: len(view.waits) // _MOST_WAITS + 1]


def _thinned(spans: list[Span], end: float) -> list[Span]:
    """Join neighbours of one lane and kind, across the least gap that leaves few enough."""
    spans, gap = sorted(spans, key=lambda span: (span.lane, span.kind, span.start_ms)), end / 1e4
    while len(spans) > _MOST_BARS:
        joined = spans[:1]
        for span in spans[1:]:
            last = joined[-1]
            if last[:2] == span[:2] and span.start_ms - last.end_ms <= gap:
                stop = max(last.end_ms, span.end_ms)
                joined[-1] = last._replace(name="several", note="", end_ms=stop)
            else:
                joined.append(span)
        spans, gap = joined, max(gap * 2, 1e-6)
    return spans


def draw(found: Rows) -> Any:
    found = style.relabelled(found, "arm")
    colour = style.colours("kind", _KINDS, found)
    start = min(0, *(row.get("start", 0) for row in found))
    scale = alt.Scale(domain=[start, found[0]["most"]], nice=False)
    x = alt.X("start:Q", title="ms from the step's start", scale=scale, axis=alt.Axis(tickCount=10))
    titles = dict.fromkeys(row["arm"] for row in found)
    panels = (_panel([row for row in found if row["arm"] == t], x, colour) for t in titles)
    return alt.vconcat(*panels, spacing=18)


def _panel(found: Rows, x: Any, colour: Any) -> Any:
    lanes = [row["lane"] for row in found if "kind" not in row]
    scale = alt.Scale(domain=lanes, paddingInner=0.3, paddingOuter=0.15, type="band")
    y = alt.Y(
        "lane:N", title=None, scale=scale, axis=alt.Axis(minExtent=70, ticks=False, labelPadding=6)
    )
    tip = ["kind:N", "name:N", "ms:Q", "note:N"]
    bars = base([row for row in found if "end" in row]).mark_bar()
    waits = base([row for row in found if "on" in row]).encode(x, y, tooltip=["lane:N", "on:N"])
    return alt.layer(
        bars.encode(x, y, colour, x2="end:Q", tooltip=tip),
        waits.mark_rule(color=INK, opacity=0.45).encode(y2="on:N"),
        waits.mark_point(shape="diamond", filled=True, size=50, opacity=1).encode(colour),
        title=alt.Title(found[0]["arm"], subtitle=found[0]["step"], subtitleColor=INK),
        height=34 * len(lanes),
    )
