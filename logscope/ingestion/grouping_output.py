"""Puts the rows of regrouped sources in place of their stored ones, and numbers runs and boots."""

from dataclasses import dataclass

import polars as pl

from logscope.runs.grouping import Grouping
from logscope.runs.grouping.tables import Age
from logscope.runs.grouping.tables.configs import ConfigRows
from logscope.runs.grouping.unique_names import NameClaim
from logscope.store.dimensions import BOOTS, CONFIGS, RUNS, SPANS
from logscope.store.files import read_file
from logscope.store.grouping_index import DEPENDENCIES, GROUPING_INDEX, RUN_CLAIMS, SOURCE_RUNS
from logscope.store.transaction import Transaction
from logscope_parsers.frames import schema
from logscope_parsers.schemas.table import Table

FEW_SOURCES = 32  # so few are regrouped sooner than an index is written
_CONFIG_FILE_ROWS = 1 << 16


@dataclass
class Regrouping:
    """The new grouping of some sources, and where all sources now belong."""

    replaced: list[int] | None  # the sources whose stored rows are outdated; None for all
    rows: Grouping
    claims: dict[str, NameClaim]  # by the new name of each regrouped run
    dependencies: pl.DataFrame  # of all sources
    runs_of: dict[int, list[str]]
    recognised: set[int]  # the sources in which anything was understood


def store_grouping(transaction: Transaction, new: Regrouping) -> None:
    def stored(table: Table) -> pl.DataFrame:
        return (
            pl.DataFrame(schema=schema(table)) if new.replaced is None else transaction.read(table)
        )

    claims = stored(RUN_CLAIMS).filter(~pl.col("first_source").is_in(new.replaced or []))
    is_kept = pl.col("run").is_in(claims["run"].implode())
    claimed = [row | new.claims[row["run"]]._asdict() for row in new.rows.runs]
    claims = pl.concat([claims, pl.DataFrame(claimed, schema(RUN_CLAIMS))])
    claims = claims.sort(Age._fields, maintain_order=True)
    position = pl.col("run").replace_strict(
        claims["run"], pl.int_range(claims.height, eager=True), return_dtype=pl.Int32
    )
    runs = pl.concat([stored(RUNS).filter(is_kept), pl.DataFrame(new.rows.runs, schema(RUNS))])

    # Until they are renumbered, the new boots have negative ids.
    negated = -pl.col("boot_id")
    new_boots = pl.DataFrame(new.rows.boots, schema(BOOTS)).with_columns(negated)
    boots = pl.concat([stored(BOOTS).filter(is_kept), new_boots]).sort(
        position, maintain_order=True
    )
    ids = pl.int_range(1, boots.height + 1, dtype=pl.Int32, eager=True)
    boot_id = pl.col("boot_id").replace_strict(
        boots["boot_id"], ids, default=None, return_dtype=pl.Int32
    )
    spans = stored(SPANS).filter(~pl.col("source_id").is_in(new.replaced or []))
    spans = pl.concat([spans, _spans(new.rows).with_columns(negated)])

    transaction.replace(RUNS, runs.with_columns(position=position).sort("position"))
    transaction.replace(BOOTS, boots.with_columns(boot_id))
    transaction.replace(SPANS, spans.with_columns(boot_id))
    if new.replaced is None:
        transaction.replace(CONFIGS, [])
    _store_configs(transaction, _configs(new.rows.configs).with_columns(negated), is_kept, boot_id)
    if len(new.runs_of) > FEW_SOURCES:
        _store_index(transaction, new, claims)
    else:
        transaction.unlist(GROUPING_INDEX)


def _store_index(transaction: Transaction, new: Regrouping, claims: pl.DataFrame) -> None:
    transaction.replace(RUN_CLAIMS, claims)
    transaction.replace(DEPENDENCIES, new.dependencies)
    recognised = [source in new.recognised for source in new.runs_of]
    columns = [list(new.runs_of), list(new.runs_of.values()), recognised]
    transaction.replace(SOURCE_RUNS, pl.DataFrame(columns, schema(SOURCE_RUNS), orient="col"))


def _store_configs(
    transaction: Transaction, new: pl.DataFrame, is_kept: pl.Expr, boot_id: pl.Expr
) -> None:
    """A store can hold millions of settings, so a file in which nothing changes is left as it is."""
    is_unchanged = is_kept & boot_id.eq_missing(pl.col("boot_id"))
    kept, rows = [], pl.DataFrame(schema=schema(CONFIGS))
    for file in transaction.manifest.files(CONFIGS.name):
        owners = read_file(transaction.folder, CONFIGS, file, ("run", "boot_id"))
        is_full = owners.height >= _CONFIG_FILE_ROWS
        if is_full and owners.unique().select(is_unchanged.all()).item():
            kept.append(file)
            continue
        old = read_file(transaction.folder, CONFIGS, file).filter(is_kept)
        rows = pl.concat([rows, old.with_columns(boot_id)])
        if rows.height >= _CONFIG_FILE_ROWS:
            kept.append(transaction.write(CONFIGS, rows))
            rows = rows.clear()
    rows = pl.concat([rows, new.with_columns(boot_id)])
    kept += [transaction.write(CONFIGS, some) for some in rows.iter_slices(_CONFIG_FILE_ROWS)]
    transaction.list_files(CONFIGS, kept)


def _spans(grouping: Grouping) -> pl.DataFrame:
    restarts = pl.DataFrame(grouping.runs, schema(RUNS)).select("run", "restarts")
    spans = pl.DataFrame(grouping.spans, schema(SPANS)).drop("restarts")
    # Only a span with no epoch needs them. On every span, they would cost the square of the boots.
    by_time = pl.when(pl.col("epoch").is_null()).then("run")
    spans = spans.join(restarts, left_on=by_time, right_on="run", how="left", maintain_order="left")
    return spans.with_columns(pl.col("restarts").fill_null([])).select(SPANS.names)


def _configs(rows: ConfigRows) -> pl.DataFrame:
    origins = pl.DataFrame(rows.origins, schema(CONFIGS))
    return origins[pl.Series(rows.origin_at, dtype=pl.UInt32)].with_columns(
        key=pl.Series(rows.keys, dtype=pl.String),
        value=pl.Series(rows.values, dtype=pl.String),
        overrides=pl.Series(rows.overrides, dtype=pl.String),
    )
