"""One snapshot for all viewers, kept with its answers until an ingest commits."""

from collections.abc import Callable, Iterable
from threading import Lock
from typing import TypeVar, TypeVarTuple

import streamlit as st

from logscope.render.blocks import Block
from logscope.render.cutting import uncut
from logscope.store.manifest import StoreChanged, read_manifest
from logscope.store.opening import open_folder
from logscope.store.snapshot import Snapshot, open_snapshot

T = TypeVar("T")
Ts = TypeVarTuple("Ts")
_MOST_ITEMS = 2000  # of one list; more would stall the browser


def generation() -> bytes | None:
    """It changes with every commit, and if the store is made anew. None for an empty store."""
    manifest = read_manifest(open_folder(None))
    return manifest.to_bytes() if manifest and manifest.tables else None


@st.cache_resource(max_entries=1, show_spinner=False)
def _shared(folder: str, generation: bytes | None) -> tuple[Snapshot, Lock]:
    return open_snapshot(folder), Lock()


def ask(question: Callable[[Snapshot, *Ts], T], *arguments: *Ts) -> T:
    """A snapshot serves one thread at a time, and each viewer has a thread."""

    def attempt() -> T:
        store, lock = _shared(str(open_folder(None)), generation())
        with lock:
            return question(store, *arguments)

    try:
        return attempt()
    except StoreChanged:
        return attempt()


def blocks(page: Callable[[Snapshot, *Ts], Iterable[Block]], *arguments: *Ts) -> list[Block]:
    """The address names the lists that are to be shown whole."""
    with uncut(st.query_params.get_all("all"), _MOST_ITEMS):
        return ask(lambda store: list(page(store, *arguments)))
