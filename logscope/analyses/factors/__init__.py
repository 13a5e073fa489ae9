"""Failure against config, for any outcome: which settings a failure needs, and what to try next.

Config is set per run, so the run is the unit. Findings are associations, not causes.
docs/factors.md gives the rules.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from logscope.analyses.factors.attribution import attribute
from logscope.analyses.factors.designs import CONCURRENCY, design, related
from logscope.analyses.factors.values import Attribution, Measure, Pool, Tally
from logscope.store.snapshot import Snapshot

__all__ = ["CONCURRENCY", "Attribution", "Measure", "Pool", "Tally", "against_config", "records"]


def against_config(
    store: Snapshot, tallies: Sequence[Tally], measure: Measure, together: bool = False
) -> list[Attribution]:
    """One attribution for each group of related runs that has a failing run.

    `together` is for runs that the user named: they are compared related or not.
    """
    groups = [list(tallies)] if together else related(store, tallies)
    return [
        attribute(design(store, group), measure)
        for group in groups
        if any(tally.failures for tally in group)
    ]


def records(found: Iterable[Attribution]) -> dict[str, Any]:
    """The public form. What one model needs is not listed as cleared by another."""
    found = list(found)
    required = _distinct(c for one in found for c in one.required_conditions)
    needed = {condition.key for condition in required}
    return {
        "required": [condition._asdict() for condition in required],
        "not_required": _distinct(
            key for one in found for key in one.not_required if key not in needed
        ),
        "confounded": [list(keys) for keys in _distinct(g for a in found for g in a.confounded)],
        "leads": [
            condition._asdict()
            for condition in _distinct(c for one in found for c in one.lead_conditions)
        ],
        "never_varied": _distinct(key for one in found for key in one.never_varied),
    }


def _distinct(items: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(items))
