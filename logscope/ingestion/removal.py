"""Removes runs from a store. A source goes whole or not at all."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from logscope.errors import LogscopeError, unknown
from logscope.ingestion.regroup import commit, read_overrides, read_sources, regroup
from logscope.ingestion.unread_files import forget_beside
from logscope.runs.grouping.records import Source
from logscope.store.dimensions import RUNS
from logscope.store.transaction import Transaction
from logscope.wording import listing


class Removal(NamedTuple):
    runs: list[str]
    warnings: list[str]


def remove(transaction: Transaction, names: Sequence[str], before: datetime | None) -> Removal:
    """Remove the named runs and those that ended before a time."""
    ends = dict(transaction.read(RUNS).select("run", "last_ts").iter_rows())
    named = {name if name in ends else name.rstrip("/") for name in names}
    if mistyped := named - ends.keys():
        raise unknown("run", min(mistyped), ends)
    old = {name for name, end in ends.items() if before and end and end < before}

    sources, overrides = read_sources(transaction), read_overrides(transaction)
    runs_of = regroup(transaction, sources, overrides, set()).runs_of
    held = [(source, set(runs_of.get(source.source_id, ()))) for source in sources]
    gone = _removable(named | old, named, held)
    going = [s for s, runs in held if (runs <= gone if runs else _is_old_text(s, before))]
    paths = {source.path for source in going if source.current}
    going += [source for source in sources if source.is_superseded and source.path in paths]
    warnings = []
    if dropped := {source.source_id: 0 for source in going}:
        transaction.drop(dropped)
        sources = [source for source in sources if source.source_id not in dropped]
        forget_beside(transaction, going, sources)
        overrides = [override for override in overrides if override.source_id not in dropped]
        grouping = regroup(transaction, sources, overrides, set(dropped))
        warnings = commit(transaction, sources, overrides, grouping, dropped)
    return Removal([name for name in ends if name in gone], warnings)


def _removable(gone: set[str], named: set[str], held: list[tuple[Source, set[str]]]) -> set[str]:
    """`gone`, without the runs that share a file with a run that stays. For a `named` one, raise."""
    shared = [
        (source, runs) for source, runs in held if source.kind != "settings" and len(runs) > 1
    ]
    while straddling := [(source, runs) for source, runs in shared if runs & gone and runs - gone]:
        for source, runs in straddling:
            if runs & named:
                raise LogscopeError(
                    f"{source.path} holds {listing(sorted(runs))}, which can only be removed together."
                )
            gone = gone - runs
    return gone


def _is_old_text(source: Source, before: datetime | None) -> bool:
    """Whether a text that is in no run is old enough to remove, by its file's modification time."""
    written = datetime.fromtimestamp(source.mtime_ns // 10**9)
    return source.kind == "log" and before is not None and written < before
