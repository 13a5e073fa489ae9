"""The end of every change to the store: regroup what it affects, fold the rollups, commit."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import polars as pl

from logscope.ingestion.affected import closure
from logscope.ingestion.grouping_input import LineFinder, read_records
from logscope.ingestion.grouping_output import Regrouping, store_grouping
from logscope.ingestion.overlaps import mark_repeats
from logscope.ingestion.renames import record_renames
from logscope.runs.grouping import Draft, group
from logscope.runs.grouping.dependencies import Dependency, on_folders
from logscope.runs.grouping.records import Source, UserOverride, given_run_names
from logscope.runs.grouping.unique_names import NameClaim, unique_names
from logscope.store.dimensions import CHOICES, SOURCES, SPANS
from logscope.store.files import Facts
from logscope.store.grouping_index import DEPENDENCIES, RUN_CLAIMS, SOURCE_RUNS
from logscope.store.refold import Map, refold
from logscope.store.transaction import Transaction
from logscope_parsers.frames import schema

_MOST_SHARE = 0.4  # of the sources; a set that grows is grouped several times
_MOST_ROUNDS = 8


def read_sources(transaction: Transaction) -> list[Source]:
    return [Source(*row) for row in _source_rows(transaction)]


def _source_rows(transaction: Transaction) -> list[tuple[Any, ...]]:
    return transaction.read(SOURCES).select(field.name for field in fields(Source)).rows()


def read_overrides(transaction: Transaction) -> list[UserOverride]:
    return [UserOverride(**row) for row in transaction.read(CHOICES).iter_rows(named=True)]


def regroup(
    transaction: Transaction,
    sources: list[Source],
    overrides: list[UserOverride],
    touched: set[int],
) -> Regrouping:
    """Group anew what a change affects. The result is that of grouping all sources.

    Those `touched` are new, changed or gone, and may repeat others.
    """
    facts = transaction.facts()
    mark_repeats(sources, touched, given_run_names(overrides), facts)
    if transaction.is_current(DEPENDENCIES):
        changed = touched | _changed(transaction, sources, overrides)
        if partly := _regroup_affected(transaction, sources, overrides, changed):
            return partly
    draft = group(read_records(facts, sources, overrides))
    return _tabulated(draft, unique_names(draft.claims), facts)


def _changed(
    transaction: Transaction, sources: list[Source], overrides: list[UserOverride]
) -> set[int]:
    """The sources whose own row, or whose overrides, differ from what is stored."""
    stored = {row[0]: row for row in _source_rows(transaction)}
    rows = (tuple(vars(source).values()) for source in sources)
    differing = {row[0] for row in rows if stored.pop(row[0], None) != row}
    given = set(overrides) ^ set(read_overrides(transaction))
    return differing | stored.keys() | {override.source_id for override in given}


def _regroup_affected(
    transaction: Transaction,
    sources: list[Source],
    overrides: list[UserOverride],
    changed: set[int],
) -> Regrouping | None:
    """Group a set of sources, and widen it until it is closed and renames no other run.

    The result is None if that takes in too much of the store.
    """
    facts, stored = transaction.facts(), transaction.read(DEPENDENCIES)
    fresh = _frame(on_folders(source for source in sources if source.source_id in changed))
    affected = closure(stored, fresh, changed, changed)
    for _ in range(_MOST_ROUNDS):
        if affected is None or len(affected) > _MOST_SHARE * len(sources):
            break
        own = [source for source in sources if source.source_id in affected]
        draft = group(read_records(facts, own, overrides))
        fresh = _frame(draft.dependencies)
        wider = closure(stored, fresh, affected, affected)
        if wider == affected:
            names, renamed = _names_among_stored(transaction, draft, affected)
            if not renamed:
                return _with_stored(transaction, _tabulated(draft, names, facts), affected)
            wider = closure(stored, fresh, affected, affected | renamed)
        affected = wider
    return None


def _names_among_stored(
    transaction: Transaction, draft: Draft, affected: set[int]
) -> tuple[list[str], set[int]]:
    """The names of the draft's runs, and a source of each other run whose name has to change."""
    others = transaction.read(RUN_CLAIMS).filter(~pl.col("first_source").is_in(affected))
    claims = list(map(NameClaim._make, others.select(NameClaim._fields).iter_rows()))
    names = unique_names(claims + draft.claims)
    before = zip(claims, others["run"], names, strict=False)
    return names[len(claims) :], {claim.first_source for claim, old, new in before if old != new}


def _tabulated(draft: Draft, names: list[str], facts: Facts) -> Regrouping:
    rows = draft.tabulate(names, LineFinder(facts).line_at)
    runs_of = {one.source_id: list(rows.runs_of.get(one.source_id, ())) for one in draft.sources}
    claims = dict(zip(names, draft.claims, strict=True))
    return Regrouping(None, rows, claims, _frame(draft.dependencies), runs_of, rows.recognised)


def _with_stored(transaction: Transaction, new: Regrouping, affected: set[int]) -> Regrouping:
    """Complete the grouping of the affected sources with what is stored of the others."""
    is_kept = ~pl.col("source_id").is_in(affected)
    kept = transaction.read(SOURCE_RUNS).filter(is_kept)
    new.replaced = sorted(affected)
    new.dependencies = pl.concat([transaction.read(DEPENDENCIES).filter(is_kept), new.dependencies])
    new.runs_of = dict(kept.select("source_id", "runs").iter_rows()) | new.runs_of
    new.recognised = {*kept.filter("recognised")["source_id"], *new.recognised}
    return new


def _frame(dependencies: list[Dependency]) -> pl.DataFrame:
    columns = list(zip(*dependencies, strict=True))
    return pl.DataFrame(columns, schema(DEPENDENCIES), orient="col")


def commit(
    transaction: Transaction,
    sources: list[Source],
    overrides: list[UserOverride],
    grouping: Regrouping,
    changed: Mapping[int, int],
    apply: Map = map,
    dropped_spans: pl.DataFrame | None = None,
) -> list[str]:
    """Store the grouping, and return a warning for each run that it renames.

    `changed` gives the first line of each source whose facts changed. `dropped_spans` tell the
    runs' earlier names, if the transaction no longer holds them.
    """
    old_spans = transaction.read(SPANS)
    transaction.replace(SOURCES, [vars(source) for source in sources])
    transaction.replace(CHOICES, [override._asdict() for override in overrides])
    store_grouping(transaction, grouping)
    refold(transaction, old_spans, changed, apply)
    warnings = record_renames(transaction, old_spans if dropped_spans is None else dropped_spans)
    transaction.commit()
    return warnings
