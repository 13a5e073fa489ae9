"""A read-only console."""

import streamlit as st

from logscope.errors import LogscopeError
from logscope.render.blocks import Answer, Block, Quote, Tone
from logscope.review.focus import Focus
from logscope.review.pages import sql as console
from logscope_app import downloads, stores, url
from logscope_app.drawing import draw


def show(focus: Focus) -> None:
    sql = url.get("sql")
    found = None
    opening: Block = console.answer(None)
    blocks: list[Block] = []
    if sql.strip():
        try:
            found = _result(sql)
            opening, blocks = console.answer(found), list(console.result(found))
        except LogscopeError as error:
            opening, blocks = Answer("That query did not run.", Tone.UNSURE), [Quote(str(error))]
    draw([opening])
    st.text_area(
        "Query",
        placeholder="SELECT * FROM runs",
        label_visibility="collapsed",
        height=130,
        **url.mirror("sql", sql, lambda typed: url.put(sql=typed)),
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        # Leaving the box commits its text.
        st.button("Run", type="primary", key="run-query", on_click=url.keep)
        downloads.button("Download CSV", console.csv_name(found), lambda: console.csv(found))
    draw([console.examples(), *blocks, *console.reference()])


def _result(sql: str) -> console.Result:
    """The last result is kept, so that the CSV holds the very rows that the page shows."""
    asked = sql, stores.generation()
    kept: dict[object, console.Result] = st.session_state.get("result", {})
    if asked not in kept:
        kept = st.session_state["result"] = {asked: console.ask(stores.ask(lambda s: s), sql)}
    return kept[asked]
