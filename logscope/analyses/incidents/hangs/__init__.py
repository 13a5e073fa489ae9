"""Hangs, each across its ranks, nodes and files. docs/hangs.md has the rules.

`detect` finds stalls and `merge` joins their parts. `describe` makes a `Hang` of each, with its
`onset`, the `rank_status` of every rank, and its `suspects`.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from logscope.analyses.by_run import in_arm
from logscope.analyses.incidents.hangs.context import HangContext
from logscope.analyses.incidents.hangs.describe import describe
from logscope.analyses.incidents.hangs.detect import StallDetector
from logscope.analyses.incidents.hangs.values import Hang, State
from logscope.runs.catalog import Arm, catalog
from logscope.store.snapshot import Snapshot

__all__ = ["COLUMNS", "Hang", "State", "hangs", "hangs_of", "hung", "records"]

COLUMNS = {
    "run": str,
    "role": str,
    "ranks": list[int],
    "suspects": list[int],
    "state": str,
    "silent": list[int],
    "absent": list[int],
    "hidden": int,
    "onset_from": datetime,
    "onset_to": datetime,
    "path": str,
    "line_no": int,
}


def hangs_of(store: Snapshot, arm: Arm) -> list[Hang]:
    """An arm's hangs, oldest first. One that nothing dates belongs to its run's first epoch."""
    return [dated.hang for dated in in_arm(store, arm, _of_run)]


def hung(store: Snapshot, arm: Arm) -> bool:
    return any(hang.state == State.HUNG for hang in hangs_of(store, arm))


def hangs(store: Snapshot, runs: Sequence[str] = ()) -> list[Hang]:
    """The hangs of the runs named, or of all."""
    return [hang for arm in catalog(store).each(runs) for hang in hangs_of(store, arm)]


def records(found: Iterable[Hang]) -> list[dict[str, Any]]:
    """The public form: one row per hang."""
    return [
        {
            "run": one.run,
            "role": one.role,
            "ranks": one.ranks,
            "suspects": one.suspects,
            "state": one.state.value,
            "silent": one.silent,
            "absent": one.absent,
            "hidden": one.hidden,
            "onset_from": one.onset and one.onset[0],
            "onset_to": one.onset and one.onset[1],
            "path": one.place.path,
            "line_no": one.place.line_no,
        }
        for one in found
    ]


class _Dated(NamedTuple):
    run: str
    epoch: int
    hang: Hang


def _of_run(store: Snapshot, run: str) -> list[_Dated]:
    found = (describe(HangContext(store, run, one)) for one in StallDetector(store, run).find())
    return [_Dated(run, hang.epoch or 1, hang) for hang in found]
