"""Ways to fill the store without a terminal."""

from collections.abc import Sequence
from io import BytesIO

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from logscope.demo import samples_folder
from logscope.errors import LogscopeError
from logscope.ingestion.ingest import ingest
from logscope.ingestion.uploads import NameTaken, ingest_uploads
from logscope.prose import command
from logscope.render.blocks import Answer, Heading, Paragraph, Tone
from logscope.render.ingest import blocks
from logscope.store.opening import open_folder
from logscope_app import url
from logscope_app.drawing import draw


def welcome() -> None:
    where = f"It is {open_folder(None)}. What " + command("ingest") + " adds shows up here too."
    empty = Answer("The store is empty. Add your logs, or try the sample incidents.")
    draw([empty, Paragraph(where, quiet=True)])
    if st.button("Load the samples", type="primary", key="samples"):
        with st.spinner("Reading the samples"):
            ingest([str(samples_folder())])
        st.rerun()
    upload()


def upload() -> None:
    draw([Heading("Add files")])
    if summary := st.session_state.pop("ingested", None):
        draw([*blocks(summary), *(Answer(warning, Tone.UNSURE) for warning in summary.warnings)])
    # The form keeps its files while a question is open. A new key empties it.
    with st.form(f"upload-{st.session_state.get('uploads', 0)}", border=False):
        files = st.file_uploader(
            "Server logs, stack dumps, GPU traces or responses, compressed or not",
            accept_multiple_files=True,
        )
        run = st.text_input("Name of the run", placeholder="optional", width=320).strip()
        submitted = st.form_submit_button("Ingest")
    if submitted and files:
        _ingest(files, run or None)
    if files and (taken := st.session_state.get("name taken")):
        question = " Add the files to that run, or give them another name?"
        draw([Answer(f"{taken}{question}", Tone.UNSURE)])
        if st.button("Add to that run"):
            _ingest(files, taken.run, add_to_run=True)


def _ingest(files: Sequence[UploadedFile], run: str | None, add_to_run: bool = False) -> None:
    st.session_state.pop("name taken", None)
    contents = [(file.name, BytesIO(file.getvalue())) for file in files]
    try:
        with st.spinner("Reading"):
            summary = ingest_uploads(contents, run, add_to_run=add_to_run)
            # Streamlit may stop this script at its next call, since the store has changed.
            st.session_state["ingested"] = summary
            st.session_state["uploads"] = st.session_state.get("uploads", 0) + 1
    except NameTaken as error:
        st.session_state["name taken"] = error
    except LogscopeError as error:
        draw([Answer(str(error), Tone.UNSURE)])
    else:
        url.go(page="runs")
        st.rerun()
