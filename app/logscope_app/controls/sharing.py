"""The report, as a download."""

from functools import partial

import streamlit as st

from logscope.review.focus import Focus
from logscope.review.report import written
from logscope_app import stores

_FORMS = {"HTML": ("html", "text/html"), "Markdown": ("md", "text/markdown")}


def report_button(focus: Focus) -> None:
    with st.popover("Report"):
        redact = st.checkbox("Redact hosts, addresses, paths, prompts and responses", key="redact")
        for form, (suffix, mime) in _FORMS.items():
            write = partial(stores.ask, written, focus, form == "HTML", redact)
            st.download_button(
                f"Download {form}", write, f"review.{suffix}", mime, on_click="ignore"
            )
