"""The share of samples that were captured at each batch size, above their number, for each arm."""

import json
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping
from typing import Any

import altair as alt

from logscope.analyses.capture import Capture
from logscope.analyses.size_ranges import Zoom, size_ranges
from logscope.render.blocks import Rows
from logscope.render.charts import style
from logscope.render.charts.style import GREY, INK, base
from logscope.sequences import grouped
from logscope.wording import spans

_MOST_BARS = 64
_VISIBLE_SHARE = 0.03
_UNSEEN = "never seen"
_MODES = {"captured": style.BLUE, "eager": style.VERMILION, "no flag": GREY, _UNSEEN: GREY}
_TIP = [
    alt.Tooltip("sizes:N", title="batch size"),
    "mode:N",
    "samples:Q",
    alt.Tooltip("share:Q", format=".1%"),
]


def bars(arms: Mapping[str, Capture], judged: int | None, zoom: Zoom) -> list[tuple[int, int]]:
    """The sizes of each bar. No bar lies across a ceiling, or across the last size `judged`."""
    samples: Counter[int] = Counter()
    for one in arms.values():
        samples.update({s.batch_size: s.captured + s.eager + s.unknown for s in one.sizes})
    ends = [end for end in (judged, *(one.ceiling for one in arms.values())) if end]
    first, last = zoom.first or min([1, *samples]), zoom.last or max([1, *ends, *samples])
    return size_ranges(samples, first, max(first, last), ends, _MOST_BARS)


def rows(arms: Mapping[str, Capture], ranges: list[tuple[int, int]]) -> Rows:
    """`arms` are by title. All bars are equally wide, so `at` is a bar's number."""
    lows, highs = zip(*ranges, strict=True)
    found: Rows = []
    for title, one in arms.items():
        counts: list[Counter[str]] = [Counter() for _ in ranges]
        for size in one.sizes:
            if lows[0] <= size.batch_size <= highs[-1]:
                counts[bisect_right(lows, size.batch_size) - 1].update(
                    {"captured": size.captured, "eager": size.eager, "no flag": size.unknown}
                )
        for at, (sizes, own) in enumerate(zip(ranges, counts, strict=True)):
            bar = {"arm": title, "sizes": spans([sizes]), "at": at, "total": own.total()}
            bar |= {"left": at - 0.42, "right": at + 0.42}
            if sizes[1] == one.ceiling:
                bar |= {"ceiling": f"ceiling {one.ceiling}", "edge": at + 0.5}
            below = 0.0
            for mode, n in (+own or {_UNSEEN: 0}).items():
                share = n / max(1, own.total())
                part = {"mode": mode, "samples": n, "share": share, "y": below, "y2": below + share}
                found.append(bar | part)
                below += share
    return found


def draw(found: Rows) -> Any:
    colour = style.colours("mode", _MODES, found)
    arms = grouped(style.relabelled(found, "arm"), lambda row: row["arm"])
    panels = (panel for own in arms.values() for panel in (_shares(own, colour), _totals(own)))
    return alt.vconcat(*panels, spacing=10)


def _x(field: str, found: Rows, labelled: bool) -> Any:
    names = list(dict.fromkeys(row["sizes"] for row in found))
    axis = alt.Axis(
        values=list(range(len(names))),
        labelExpr=f"{json.dumps(names)}[datum.value]",
        labelOverlap="greedy",
        labelAngle=0 if all(map(str.isdecimal, names)) else -90,
        labelSeparation=2,
        labelFlush=False,
        labels=labelled,
        ticks=labelled,
        grid=False,
        titlePadding=4,
    )
    scale = alt.Scale(domain=[-0.5, len(names) - 0.5], nice=False, zero=False)
    return alt.X(f"{field}:Q", scale=scale, axis=axis, title="batch size" if labelled else None)


def _shares(found: Rows, colour: Any) -> Any:
    def x(field: str) -> Any:
        return _x(field, found, labelled=False)

    def y(field: str) -> Any:
        axis = alt.Axis(format=".0%", values=[0, 0.5, 1], minExtent=44, titlePadding=4)
        return alt.Y(f"{field}:Q", title="share", scale=alt.Scale(domain=[0, 1]), axis=axis)

    seen = base([row for row in found if row["samples"]]).mark_rect()
    unseen = base([row for row in found if not row["samples"]])
    # One eager sample among thousands makes a bar too low to see.
    slight = base([r for r in found if r["mode"] == "eager" and r["share"] < _VISIBLE_SHARE])
    mark: dict[str, Any] = {"filled": True, "opacity": 1, "yOffset": -6}
    ends = [row for row in found if "ceiling" in row][:1]
    ceiling = base(ends).encode(x("edge"))
    side = "right" if ends and 2 * ends[0]["at"] >= found[-1]["at"] else "left"
    return alt.layer(
        seen.encode(x("left"), y("y"), colour, x2="right:Q", y2="y2:Q", tooltip=_TIP),
        unseen.mark_point(shape="cross", angle=45, size=36, **mark).encode(
            x("at"), y("y"), colour, tooltip=_TIP
        ),
        slight.mark_point(shape="triangle-down", size=70, **mark).encode(
            x("at"), y("y2"), colour, tooltip=_TIP
        ),
        ceiling.mark_rule(strokeDash=[5, 4], color=INK),
        ceiling.mark_text(align=side, baseline="bottom", y=-11).encode(text="ceiling:N"),
        title=found[0]["arm"],
        height=100,
    )


def _totals(found: Rows) -> Any:
    axis = style.whole_axis(tickCount=2, minExtent=44, titlePadding=4)
    return (
        base([row for row in found if not row["y"]])
        .mark_rect(color=GREY)
        .encode(
            _x("left", found, labelled=True),
            alt.Y("total:Q", title="samples", axis=axis),
            x2="right:Q",
            y2=alt.datum(0),
            tooltip=[_TIP[0], alt.Tooltip("total:Q", title="samples")],
        )
        .properties(height=44)
    )
