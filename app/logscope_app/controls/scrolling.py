"""Brings a part of the page into view. Streamlit itself never scrolls."""

from pathlib import Path

import streamlit as st

_SCRIPT = Path(__file__).with_name("scrolling.js").read_text(encoding="utf-8")


def reveal(selector: str, view: object, focus: str | None = None) -> None:
    """Scroll to the first element that a CSS selector matches, once for each `view`, and give the
    keyboard to the one that `focus` matches. Call it after both were drawn."""
    component = st.components.v2.component("scrolling", js=_SCRIPT)
    component(key="scrolling", data={"selector": selector, "view": repr(view), "focus": focus})
