"""One step of a trace, with the choice of trace and step."""

import streamlit as st

from logscope.analyses.streams.step_pair import StepPair
from logscope.analyses.streams.step_view import step_view
from logscope.render.charts import lanes
from logscope.render.perfetto import step_trace
from logscope.review.focus import Focus
from logscope.review.pages import streams
from logscope.sentences.streams import took
from logscope_app import downloads, stores, url
from logscope_app.drawing import draw, split_at


def show(focus: Focus) -> None:
    selection = url.get("trace"), url.get("step")
    blocks = stores.blocks(streams.page, focus, *selection)
    above, chart, below = split_at(blocks, lanes.draw)
    draw(above)
    if chosen := stores.ask(streams.pair, focus, *selection):
        _pickers(chosen)
    draw([chart, *below] if chart else below)


def _pickers(chosen: StepPair) -> None:
    steps = {
        str(s.number): f"{s.number}: {s.name}, {took(s.end_ns - s.start_ns)}" for s in chosen.steps
    }
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox(
            "Trace",
            list(chosen.traces),
            **url.mirror("trace", chosen.name, lambda name: url.put(trace=name, step=None)),
        )
        st.selectbox(
            "Step",
            list(steps),
            format_func=steps.__getitem__,
            **url.mirror("step", str(chosen.step.number), lambda number: url.put(step=number)),
        )
        downloads.button(
            "This step for Perfetto",
            f"step-{chosen.step.number}.json",
            lambda: step_trace(stores.ask(step_view, chosen.trace, chosen.step)),
        )
