"""Where findings come from: a module each, found by name.

A module gives `findings(store: Snapshot, arm: Arm) -> Iterable[Finding]`. It is called for every
run, with the whole store, so it should return at once unless `store.holds` what it reads, and
share one query among runs through `store.cached`. It must be light to import.
"""

import importlib
import pkgutil
from collections.abc import Callable, Iterable
from functools import cache

from logscope.diagnosis.finding import Finding
from logscope.runs.catalog import Arm
from logscope.store.snapshot import Snapshot

Source = Callable[[Snapshot, Arm], Iterable[Finding]]


@cache
def load() -> list[Source]:
    names = sorted(module.name for module in pkgutil.iter_modules(__path__))
    return [importlib.import_module(f"{__name__}.{name}").findings for name in names]
