"""The report, as a download."""

from functools import partial

import streamlit as st

from logscope.review.focus import Focus
from logscope.review.report import written
from logscope_app import downloads, stores, url

_SUFFIXES = {"HTML": "html", "Markdown": "md"}


def report_button(focus: Focus) -> None:
    menu = st.popover("Report")
    redact = menu.checkbox(
        "Redact hosts, addresses, paths, prompts and responses", key="redact", on_change=url.keep
    )
    for form, suffix in _SUFFIXES.items():
        name = f"review-redacted.{suffix}" if redact else f"review.{suffix}"
        write = partial(stores.ask, written, focus, form == "HTML", redact)
        downloads.button(f"Download {form}", name, write, menu)
