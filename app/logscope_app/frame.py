"""What is around every page: the choice of page, run and baseline, and what to say on a fault."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from logscope.errors import LogscopeError, debugging
from logscope.render.blocks import Answer, Link, Paragraph, Tone
from logscope.render.html import stylesheet
from logscope.review.focus import Focus, choose
from logscope.runs.catalog import catalog
from logscope.store.snapshot import Snapshot
from logscope_app import navigation, stores, url
from logscope_app.controls import adding, sharing
from logscope_app.drawing import draw
from logscope_app.navigation import PAGES
from logscope_app.renames import follow_renames

_POLL_S = 3


def show() -> None:
    st.set_page_config(page_title="logscope", page_icon="🔎", layout="wide")
    own = Path(__file__).with_name("frame.css").read_text(encoding="utf-8")
    st.html(f"<style>{stylesheet()}{own}</style>")
    _explained(_view)


def _view() -> None:
    generation = stores.generation()
    _watch(generation)
    names = stores.ask(_names) if generation else []
    if not names:
        adding.welcome()
        return
    follow_renames()
    page = url.get("page").lower() or "overview"
    try:
        focus = stores.ask(choose, url.get("run"), url.get("baseline") or None)
    except LogscopeError as error:
        _bar(page, names, None)
        _dead_end(str(error))
        return
    _bar(page, names, focus)
    if page in PAGES:
        navigation.show(page, focus)
    else:
        _dead_end(f"There is no page {page!r}.")


def _bar(page: str, names: list[str], focus: Focus | None) -> None:
    run = focus.run if focus else None
    with st.container(horizontal=True, vertical_alignment="bottom", key="bar"):
        st.segmented_control(
            "Page",
            list(PAGES),
            format_func=PAGES.__getitem__,
            required=True,
            label_visibility="collapsed",
            # The run is pinned, so that a copied link outlives the next ingest.
            **url.mirror(
                "page", page if page in PAGES else None, lambda to: url.go(page=to, run=run)
            ),
        )
        with st.container(horizontal=True, vertical_alignment="bottom", key="pair"):
            _pair(names, focus)


def _pair(names: list[str], focus: Focus | None) -> None:
    run, baseline = (focus.run, focus.baseline) if focus else (None, None)
    options = url.offered(names, run, baseline)
    st.selectbox("Run", options, **url.mirror("run", run, lambda to: url.go(run=to, baseline=None)))
    st.selectbox(
        "Baseline",
        options,
        index=None,
        placeholder="automatic",
        **url.mirror("baseline", baseline, lambda to: url.put(run=run, baseline=to)),
    )
    if focus:
        sharing.report_button(focus)


def _names(store: Snapshot) -> list[str]:
    """Newest first, each with its epochs if it restarted."""
    return [
        name
        for run in reversed(catalog(store).runs.values())
        for name in (run.run, *(f"{run.run}@{n + 1}" for n in range(run.epochs) if run.restarts))
    ]


def _dead_end(message: str) -> None:
    start = Link("Open the newest run", {"page": "", "run": "", "baseline": ""})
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
