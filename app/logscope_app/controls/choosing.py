"""The choice of what is judged: the run, its baseline and the largest batch size."""

import streamlit as st

from logscope.errors import LogscopeError
from logscope.review.focus import Focus, choose
from logscope.runs.catalog import catalog
from logscope.store.snapshot import Snapshot
from logscope_app import stores, url

_NO_BASELINE = "none"  # a run of that name outranks it
_LARGEST_SIZE = 1_000_000


def run_names(store: Snapshot) -> list[str]:
    """Newest first, each with its epochs if it restarted."""
    return [
        name
        for run in reversed(catalog(store).runs.values())
        for name in (run.run, *(f"{run.run}@{n + 1}" for n in range(run.epochs) if run.restarts))
    ]


def focus() -> Focus:
    """What the address selects."""
    baseline = url.get("baseline")
    alone = baseline == _NO_BASELINE and baseline not in stores.ask(catalog).runs
    pair = stores.ask(choose, url.get("run"), None if alone else baseline or None)
    return pair._replace(max_bs=_max_bs(), alone=alone)


def boxes(page: str, names: list[str], chosen: Focus | None) -> None:
    run = chosen.run if chosen else None
    baseline = chosen and (_NO_BASELINE if chosen.alone else chosen.baseline)
    st.selectbox(
        "Run",
        url.offered(names, run),
        **url.mirror("run", run, lambda to: url.go(run=to, baseline=None)),
    )
    st.selectbox(
        "Baseline",
        url.offered([_NO_BASELINE, *names], baseline),
        index=None,
        placeholder="automatic",
        **url.mirror("baseline", baseline, lambda to: url.put(baseline=to)),
    )
    # The size bears on every page's verdicts, so its box stays in sight once it is set.
    if chosen and (chosen.max_bs or page == "capture"):
        st.number_input(
            "Judge up to batch size",
            1,
            _LARGEST_SIZE,
            None,
            placeholder="automatic",
            width=170,
            **url.mirror("max_bs", chosen.max_bs, lambda to: url.put(max_bs=to and str(to))),
        )


def _max_bs() -> int | None:
    if not (text := url.get("max_bs")):
        return None
    if not (text.isdecimal() and len(text) < 9 and 1 <= int(text) <= _LARGEST_SIZE):
        raise LogscopeError(f"This link is damaged: its max_bs is {text!r}, which is no size.")
    return int(text)
