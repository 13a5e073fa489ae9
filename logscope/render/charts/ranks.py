"""The ranks of one hang against time: when each stood still, and when it said so."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import altair as alt

from logscope.analyses.incidents.hangs import Hang
from logscope.render.blocks import Rows
from logscope.render.charts import style
from logscope.render.charts.style import INK, base, millis
from logscope.wording import ranges

_MOST_ROWS = 32
_LONGEST_TIMEOUT_S = 86_400
_ONSET = "when the stall began"
_STATES = {
    _ONSET: style.ORANGE,
    "stuck": style.BLUE,
    "suspect": style.VERMILION,
    "no report": style.GREY,
    "no log": style.SKY,
    "no dump": style.PURPLE,
}


def rows(one: Hang) -> Rows:
    """Empty if nothing dates the hang, or no rank is named."""
    fired = {firing.rank: millis(firing.ts) for firing in one.firings if firing.ts}
    times = [*fired.values(), *(millis(t) for t in (*(one.onset or ()), one.ts, one.until) if t)]
    groups = list(_groups(one))
    if not (times and groups):
        return []
    began = millis(one.onset[1]) if one.onset else min(times)
    if max(times) <= began:  # the reports have no times, and came a timeout later
        if not one.timeout_s:
            return []
        times.append(began + min(one.timeout_s, _LONGEST_TIMEOUT_S) * 1000)
    found: Rows = []
    for state, ranks in groups:
        reports = [fired[rank] for rank in ranks if rank in fired]
        label = f"rank {ranges(ranks, 3)}"
        until = max(reports, default=max(times))
        found.append({"rank": label, "state": state, "at": began, "until": until})
        found += [
            {"rank": label, "reported": f"{style.from_millis(at):%H:%M:%S}", "at": at}
            for at in sorted({min(reports), max(reports)} if reports else ())
        ]
    if one.onset:
        found.append({"state": _ONSET, "at": millis(one.onset[0]), "until": began})
    if one.progress:
        found.append({"event": "last progress", "at": millis(one.progress.ts)})
    return found


def _groups(one: Hang) -> Iterator[tuple[str, list[int]]]:
    """A row for each rank. With many, neighbours in one state share a row, or else all do."""
    states = {
        rank: state
        for state, ranks in (
            ("stuck", one.ranks),
            ("no log", one.absent),
            ("no dump", sorted(set(one.absent).intersection(one.logged))),
            ("no report", one.silent),
            ("suspect", one.suspects),
        )
        for rank in ranks
    }
    ranks = sorted(states)
    if len(ranks) <= _MOST_ROWS:
        return ((states[rank], [rank]) for rank in ranks)
    if sum(1 for _ in groupby(ranks, states.get)) > _MOST_ROWS:
        ranks.sort(key=states.__getitem__)
    return ((state, list(alike)) for state, alike in groupby(ranks, states.__getitem__))


def draw(found: Rows) -> Any:
    times = [row[end] for row in found for end in ("at", "until") if end in row]
    x = style.time_axis("at", min(times), max(times))
    bars = [row for row in found if "rank" in row and "state" in row]
    y = alt.Y(
        "rank:N",
        title=None,
        scale=alt.Scale(domain=[row["rank"] for row in bars], type="band", padding=0.2),
        axis=alt.Axis(ticks=False, labelPadding=6),
    )
    colour = style.colours("state", _STATES, found)
    onset = base([row for row in found if row.get("state") == _ONSET])
    events = base([row for row in found if "event" in row]).encode(x)
    return alt.layer(
        onset.mark_rect(opacity=0.35).encode(x, colour, x2="until:T"),
        base(bars).mark_bar().encode(x, y, colour, x2="until:T", tooltip=["rank:N", "state:N"]),
        base([row for row in found if "reported" in row])
        .mark_point(shape="diamond", filled=True, size=80, color=INK, opacity=1)
        .encode(x, y, tooltip=["rank:N", "reported:N"]),
        events.mark_rule(strokeDash=[5, 4], color=INK),
        events.mark_text(baseline="bottom", y=-3).encode(text="event:N"),
        height=max(50, len(bars) * (22 if len(bars) <= 8 else 16)),
    )
