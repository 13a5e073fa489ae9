"""Buttons that save a file which agrees with the controls.

Streamlit's own download button serves what the last finished script prepared, which is stale until
the next one ends. A plain button sends every control's value with its click, so the file is made
after the click, and a script in the page then saves it.
"""

import json
from base64 import b64encode
from collections.abc import Callable
from mimetypes import guess_type
from uuid import uuid4

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from logscope.errors import LogscopeError
from logscope.render.blocks import Answer, Tone
from logscope_app import url
from logscope_app.drawing import draw

_WANTED = "wanted"
# Every later view holds the script too, in case the first never arrives. `id` saves it only once.
_SAVE = """<script>{
  const [id, name, type, base64] = %s;
  window.savedFiles ??= new Set();
  if (!savedFiles.has(id)) {
    savedFiles.add(id);
    const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
    const href = URL.createObjectURL(new Blob([bytes], { type }));
    Object.assign(document.createElement("a"), { href, download: name }).click();
  }
}</script>"""


def button(
    label: str, name: str, write: Callable[[], str], menu: DeltaGenerator | None = None
) -> None:
    """`write` gives the text of the file `name`. The file also arrives if `menu` is closed."""
    key = f"download {label}"

    def want() -> None:
        st.session_state[key] = _WANTED
        url.keep()

    (menu or st).button(label, on_click=want)
    if st.session_state.get(key) == _WANTED:
        try:
            with st.spinner(f"Writing {name}"):
                # If a control changes meanwhile, Streamlit ends this script before the assignment.
                st.session_state[key] = _script(name, write())
        except Exception as error:
            del st.session_state[key]
            if not isinstance(error, LogscopeError):
                raise
            draw([Answer(f"{name} was not written. {error}", Tone.UNSURE)])
    if script := st.session_state.get(key):
        with st.container(key=f"script {label}"):
            st.html(script, unsafe_allow_javascript=True)


def _script(name: str, text: str) -> str:
    content = b64encode(text.encode(errors="replace")).decode()
    values = [uuid4().hex, name, guess_type(name)[0] or "text/plain", content]
    return _SAVE % json.dumps(values).replace("<", r"\u003c")
