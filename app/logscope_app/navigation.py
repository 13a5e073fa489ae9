"""The dashboard's pages by the question that they answer, and the function that shows each."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from logscope.render.html import tag
from logscope.review import contents
from logscope.review.availability import is_empty
from logscope.review.focus import Focus
from logscope.review.pages import runs
from logscope.review.presentation import Page
from logscope.review.registry import ANALYSES, Topic
from logscope_app import stores, url
from logscope_app.controls import adding, capture, logs, overview, sql, streams
from logscope_app.drawing import draw


def _plain(page: Page, focus: Focus) -> None:
    draw(stores.blocks(page, focus))


def _runs(focus: Focus) -> None:
    _plain(runs.page, focus)
    adding.upload()


_SHOW: dict[str, Callable[[Focus], None]] = {
    **{title: partial(_plain, page) for title, page in contents.PAGES.items()},
    # Only a page with widgets needs a line here.
    "Overview": overview.show,
    "Capture": capture.show,
    "Streams": streams.show,
    "Logs": logs.show,
    "SQL": sql.show,
    "Runs": _runs,
}
PAGES = {title.lower(): title for title in _SHOW}  # by their name in the URL
_TOPICS = {
    "overview": Topic.FAULT,
    "compare": Topic.FIX,
    **{name: analysis.topic for name, analysis in ANALYSES.items()},
    "runs": Topic.TIME,
    "logs": Topic.EVIDENCE,
    "sql": Topic.EVIDENCE,
}
# A button that changes its type loses the keyboard's focus, so only its style changes. The text
# after the slash is for screen readers.
_STYLE = """<style>
.st-key-page .st-key-page-{0} button {{ {1} }}
.st-key-page-{0} button::after {{ content: "" / "({2})"; }}
</style>"""
_CURRENT = "background: #0072b2; border-color: #0072b2; color: #fff", "current page"
_DIMMED = "opacity: .65; border-color: transparent; background: none", "nothing for this run"


def menu(current: str) -> None:
    with st.container(horizontal=True, key="page"):
        for topic in Topic:
            with st.container(width="content", gap=None):
                st.html(str(tag("p", topic, kind="topic")), width="content")
                with st.container(horizontal=True, width="content", gap="xxsmall"):
                    for name in (name for name in _TOPICS if _TOPICS[name] == topic):
                        st.button(PAGES[name], f"page-{name}", on_click=partial(url.go, page=name))
    if current in PAGES:
        st.html(_STYLE.format(current, *_CURRENT))


def dim_empty_pages(current: str, focus: Focus) -> None:
    """Call it last, so that the page does not wait for the others to be looked at."""
    for name, title in PAGES.items():
        if name != current and stores.ask(lambda s, t: s.cached(is_empty, focus, t), title):
            st.html(_STYLE.format(name, *_DIMMED))


def show(name: str, focus: Focus) -> None:
    _SHOW[PAGES[name]](focus)
