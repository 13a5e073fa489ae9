"""The end of every change to the store: group the sources anew, fold the rollups, commit."""

from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime
from functools import partial
from typing import Any

import polars as pl

from logscope.ingestion.overlaps import mark_repeats
from logscope.runs.grouping import Grouping, group
from logscope.runs.grouping.records import Choice, MarkRow, Records, Setting, Source, Stretch
from logscope.store.dimensions import BOOTS, CHOICES, CONFIGS, RUNS, SOURCES, SPANS
from logscope.store.files import Facts
from logscope.store.refold import Map, refold
from logscope.store.transaction import Transaction
from logscope_parsers.schemas.logs import LINES, MARKS, SETTINGS, STRETCHES
from logscope_parsers.schemas.table import Table


def read_sources(transaction: Transaction) -> list[Source]:
    return [Source(**row) for row in transaction.read(SOURCES).iter_rows(named=True)]


def read_choices(transaction: Transaction) -> list[Choice]:
    return [Choice(**row) for row in transaction.read(CHOICES).iter_rows(named=True)]


def regroup(
    transaction: Transaction, sources: list[Source], choices: list[Choice], touched: set[int]
) -> Grouping:
    """`touched` are the sources that are new, changed or gone: their neighbours may repeat them."""
    facts = transaction.facts()
    named = {choice.source_id: choice.value for choice in choices if choice.key is None}
    mark_repeats(sources, touched, named, facts)

    def rows(table: Table, row: Any) -> list[Any]:
        return list(map(row._make, facts.read(table, None, row._fields).select(row._fields).rows()))

    records = Records(
        sources, choices, rows(STRETCHES, Stretch), rows(MARKS, MarkRow), rows(SETTINGS, Setting)
    )
    return group(records, partial(_line_at, facts))


def commit(
    transaction: Transaction,
    sources: list[Source],
    choices: list[Choice],
    grouping: Grouping,
    changed: Mapping[int, int],
    apply: Map = map,
) -> None:
    """`changed` gives, per source, the line from which its facts were added or dropped."""
    old_spans = transaction.read(SPANS)
    transaction.replace(SOURCES, [asdict(source) for source in sources])
    transaction.replace(CHOICES, [choice._asdict() for choice in choices])
    transaction.replace(SPANS, grouping.spans)
    transaction.replace(BOOTS, grouping.boots)
    transaction.replace(RUNS, grouping.runs)
    transaction.replace(CONFIGS, grouping.configs)
    refold(transaction, old_spans, changed, apply)
    transaction.commit()


def _line_at(facts: Facts, source_id: int, first: int, last: int, ts: datetime) -> int | None:
    for part in facts.parts(LINES, source_id):
        if (
            part["last_line"] >= first
            and part["first_line"] <= last
            and (part["last_ts"] or ts) >= ts
        ):
            lines = facts.read_part(LINES, part, ("source_id", "line_no", "ts")).filter(
                pl.col("source_id") == source_id,
                pl.col("line_no").is_between(first, last),
                pl.col("ts") >= ts,
            )
            if lines.height:
                return int(lines.select(pl.col("line_no").min()).item())
    return None
