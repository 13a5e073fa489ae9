"""What is around every page: the choice of run, baseline and page, and what to say on a fault."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from logscope.errors import LogscopeError, debugging
from logscope.render.blocks import Answer, Link, Paragraph, Tone
from logscope.render.html import stylesheet
from logscope.review.focus import Focus
from logscope_app import automatic_baseline, navigation, stores, url
from logscope_app.controls import adding, choosing, sharing
from logscope_app.drawing import draw
from logscope_app.navigation import PAGES
from logscope_app.renames import follow_renames

_POLL_S = 3


def show() -> None:
    st.set_page_config(page_title="logscope", page_icon="🔎", layout="wide")
    own = Path(__file__).with_name("frame.css").read_text(encoding="utf-8")
    st.html(f"<style>{stylesheet()}{own}</style>")
    url.remember()
    _explained(_view)
    url.drawn()


def _view() -> None:
    generation = stores.generation()
    _watch(generation)
    names = stores.ask(choosing.run_names) if generation else []
    if not names:
        adding.welcome()
        return
    follow_renames()
    page = url.get("page").lower() or "overview"
    try:
        focus, notes = automatic_baseline.restore(choosing.focus())
    except LogscopeError as error:
        _bar(page, names, None)
        _dead_end(str(error))
        return
    if not url.get("run"):  # so that the address means the same after the next ingest
        url.put(run=focus.run)
    _bar(page, names, focus)
    if page not in PAGES:
        _dead_end(f"There is no page {page!r}.")
        return
    st.set_page_config(page_title=f"{PAGES[page]} · {focus.run} · logscope")
    with st.container():  # the widgets below keep their places, with or without a note
        draw(notes)
    navigation.show(page, focus)
    automatic_baseline.record(focus)
    navigation.dim_empty_pages(page, focus)


def _bar(page: str, names: list[str], focus: Focus | None) -> None:
    with st.container(key="bar"):
        with st.container(horizontal=True, vertical_alignment="bottom", key="pair"):
            choosing.boxes(page, names, focus)
            if focus:
                sharing.report_button(focus)
        navigation.menu(page)


def _dead_end(message: str) -> None:
    start = Link("Open the newest run", {"page": "", "run": "", "baseline": "", "max_bs": ""})
    draw([Answer(message, Tone.UNSURE), Paragraph([start, ", or pick one above."])])


@st.fragment(run_every=_POLL_S)
def _watch(shown: bytes | None) -> None:
    try:
        changed = stores.generation() != shown
    except LogscopeError:
        changed = True
    if changed:
        st.rerun()


def _explained(view: Callable[[], None]) -> None:
    try:
        view()
    except LogscopeError as error:
        draw([Answer(str(error), Tone.UNSURE)])
    except Exception as error:
        if debugging():
            raise
        advice = f"{error!r}. Start the dashboard with LOGSCOPE_DEBUG=1 to see where."
        draw([Answer("logscope could not make this page.", Tone.BAD), Paragraph(advice)])
