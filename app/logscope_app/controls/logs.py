"""All ranks merged by time, with filters; or the lines around the evidence that the URL names."""

from functools import partial
from typing import Any

import streamlit as st

from logscope.analyses.browsing import merged
from logscope.analyses.browsing.typed_times import dated
from logscope.errors import LogscopeError
from logscope.evidence import Evidence
from logscope.render.blocks import Answer, Tone
from logscope.review.focus import Focus
from logscope.review.pages import logs
from logscope.review.parts import timeline
from logscope_app import stores, url
from logscope_app.controls import brushing, scrolling
from logscope_app.drawing import draw


def show(focus: Focus) -> None:
    if path := url.get("file"):
        _evidence(focus, Evidence(path, _number("line", 1)))
    else:
        _merged(focus)


def _evidence(focus: Focus, place: Evidence) -> None:
    radius = min(_number("around", logs.RADIUS), logs.MOST_RADIUS)
    draw(stores.blocks(logs.evidence, place, radius, focus.run))
    scrolling.reveal("table.code tr:has(mark)", (place, radius))


def _merged(focus: Focus) -> None:
    _date_times(focus)
    opening = st.container()
    _filters(focus)
    try:
        times = brushing.picked()
    except LogscopeError as error:
        with opening:
            draw([Answer(str(error), Tone.UNSURE)])
        return
    wanted = merged.Filter(tuple(url.get_all("rank")), url.get("kind"), *times, url.get("text"))
    if chart := stores.ask(timeline.strip, focus):
        brushing.show(chart, focus.run)
    cursor = _cursor(url.get("before") or url.get("after"))
    backward = bool(url.get("before"))
    page = stores.ask(lambda store: merged.page(store, focus.arm(store), wanted, cursor, backward))
    with opening:
        draw([logs.answer(focus.run, page, wanted != merged.Filter())])
    _pager(page, "above")
    draw([logs.table(page.lines, wanted.text)])
    _pager(page, "below")
    if label := st.session_state.pop("paged", None):
        # At either end, the button that was pressed is disabled, and the way back takes its place.
        label = "Later" if not page.earlier else "Earlier" if not page.later else label
        scrolling.reveal("table.code tr", (cursor, backward), f".st-key-{label}-above button")


def _date_times(focus: Focus) -> None:
    """Give a time of day its date in the address, where it then keeps its meaning."""
    run = stores.ask(lambda store: focus.arm(store).runs[0])
    typed = {name: url.get(name).strip() for name in ("from", "to")}
    whole = {name: dated(text, run.first_ts, run.last_ts) for name, text in typed.items()}
    if whole != typed:
        url.put(**whole)


def _filters(focus: Focus) -> None:
    def narrow(name: str, value: str | list[str] | None) -> None:
        url.put(**{name: value, "after": None, "before": None})

    def mirror(name: str, value: object) -> dict[str, Any]:
        return url.mirror(name, value, partial(narrow, name))

    ranks, kinds = stores.ask(
        lambda store: [offer(store, focus.arm(store)) for offer in (merged.ranks, merged.kinds)]
    )
    rank, kind = url.get_all("rank"), url.get("kind")
    with st.container(horizontal=True):
        st.text_input("Text", placeholder="any", **mirror("text", url.get("text")))
        st.multiselect("Rank", url.offered(ranks, *rank), placeholder="all", **mirror("rank", rank))
        st.selectbox(
            "Kind",
            url.offered(kinds, kind),
            None,
            placeholder="all",
            **mirror("kind", kind or None),
        )
        for name in ("from", "to"):
            shown = url.get(name).replace("T", " ")
            st.text_input(name.title(), placeholder="[date] hh:mm", **mirror(name, shown))


def _pager(page: merged.Page, where: str) -> None:
    if not (page.earlier or page.later):
        return
    steps: tuple[tuple[str, object, dict[str, str]], ...] = (
        ("Start", page.earlier, {}),
        ("Earlier", page.earlier, {"before": _spelled(page.earlier)}),
        ("Later", page.later, {"after": _spelled(page.later)}),
        ("End", page.later, {"before": "end"}),
    )
    with st.container(horizontal=True):
        for label, possible, change in steps:
            move = partial(_move, label, change)
            st.button(label, f"{label} {where}", on_click=move, disabled=not possible)


def _move(label: str, change: dict[str, str]) -> None:
    url.put(**{"before": None, "after": None, **change})
    st.session_state["paged"] = label


def _spelled(cursor: merged.Cursor | None) -> str:
    return "_".join(map(str, cursor or ()))


def _cursor(text: str) -> merged.Cursor | None:
    if text in ("", "end"):
        return merged.END if text else None
    numbers = text.split("_")
    if len(numbers) != 3 or not all(
        n.removeprefix("-").isdecimal() and len(n) < 19 for n in numbers
    ):
        raise LogscopeError(f"This link is damaged: {text!r} is no place in the logs.")
    return merged.Cursor(*map(int, numbers))


def _number(name: str, default: int) -> int:
    text = url.get(name) or str(default)
    if not text.isdecimal() or len(text) > 18:
        raise LogscopeError(f"This link is damaged: its {name} is {text!r}, which is no number.")
    return int(text)
