"""Where the findings come from that are not events: a module each.

A module gives `findings(store: Snapshot, arm: Arm) -> Iterable[Finding]`. It is called for every
run, with the whole store, so it should share one query among runs through `store.cached`.
"""

import importlib
from collections.abc import Callable, Iterable

from logscope.diagnosis.finding import Finding
from logscope.runs.catalog import Arm, catalog
from logscope.store.snapshot import Snapshot

Source = Callable[[Snapshot, Arm], Iterable[Finding]]

# Each module, and whether a store can give it anything. Imports are much of a short command.
_NEEDS: dict[str, Callable[[Snapshot], bool]] = {
    "corruption": lambda store: store.holds("responses"),
    "drift": lambda store: store.holds("decode_batches"),
    "gpu_stalls": lambda store: store.holds("traces"),
    "graphs": lambda store: store.holds("decode_batches"),
    "off_grid": lambda store: True,
    "pressure": lambda store: store.holds("events"),
    "probes": lambda store: store.holds("probe_recordings"),
    "upgrades": lambda store: len(catalog(store).runs) > 1,
}


def load(store: Snapshot) -> list[Source]:
    names = (name for name, needs in _NEEDS.items() if needs(store))
    return [importlib.import_module(f"{__name__}.{name}").findings for name in names]
