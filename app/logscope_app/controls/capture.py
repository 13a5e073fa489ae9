"""The share captured at each batch size, with the choice of sizes to draw."""

import streamlit as st

from logscope.analyses.size_ranges import Zoom
from logscope.errors import LogscopeError
from logscope.render.charts import capture as chart
from logscope.review.focus import Focus
from logscope.review.pages import capture
from logscope_app import stores, url
from logscope_app.drawing import draw, split_at

_BOXES = {"first_size": "Draw sizes from", "last_size": "Draw sizes to"}  # by name in the address
_LARGEST_SIZE = 999_999


def show(focus: Focus) -> None:
    sizes = {name: _size(name) for name in _BOXES}
    blocks = stores.blocks(capture.page, focus, Zoom(*sizes.values()))
    above, drawn, below = split_at(blocks, chart.draw)
    draw(above)
    if drawn:
        with st.container(horizontal=True):
            for name, size in sizes.items():
                _box(name, size)
        draw([drawn, *below])


def _size(name: str) -> int | None:
    text = url.get(name)
    if text and not (text.isdecimal() and len(text) <= len(str(_LARGEST_SIZE)) and int(text)):
        raise LogscopeError(f"This link is damaged: its {name} is {text!r}, which is no size.")
    return int(text) if text else None


def _box(name: str, size: int | None) -> None:
    mirrored = url.mirror(name, size, lambda to: url.put(**{name: str(to or "")}))
    st.number_input(_BOXES[name], 1, _LARGEST_SIZE, None, placeholder="any", width=135, **mirrored)
