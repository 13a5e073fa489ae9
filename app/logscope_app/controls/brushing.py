"""A timeline on which dragging picks a range of time. The range is `from` and `to` in the URL."""

from datetime import datetime, timedelta

import streamlit as st

from logscope.analyses.browsing.typed_times import first_instant, last_instant
from logscope.render.blocks import Chart
from logscope.render.charts import timeline
from logscope.render.charts.style import from_millis, specification
from logscope_app import url

_SHAPE = "%Y-%m-%dT%H:%M:%S"


def picked() -> tuple[datetime | None, datetime | None]:
    """The end takes in the whole of its last unit, be that a second or a day."""
    start, end = url.get("from").strip(), url.get("to").strip()
    return first_instant(start) if start else None, last_instant(end) if end else None


def show(chart: Chart, run: str) -> None:
    key = f"timeline {url.get('page')} {run}"

    def brushed() -> dict[str, str]:
        selection = st.session_state.get(key, {}).get("selection", {})
        if not (ends := selection.get(timeline.BRUSH, {}).get("at")):
            return {}
        start, end = map(from_millis, sorted(ends))
        return {"from": f"{start + timedelta(seconds=0.5):{_SHAPE}}", "to": f"{end:{_SHAPE}}"}

    def write() -> None:
        url.put(**{"from": None, "to": None, "after": None, "before": None, **brushed()})

    # A chart that changes loses its brush, so only a range that came from elsewhere is painted.
    own = brushed() == {name: url.get(name) for name in ("from", "to")}
    rows = chart.rows if own else timeline.shaded(chart.rows, *picked())
    st.vega_lite_chart(
        spec=specification(chart.draw, rows),
        width="stretch",
        theme=None,
        alt=chart.description,
        key=key,
        on_select=write,
    )
