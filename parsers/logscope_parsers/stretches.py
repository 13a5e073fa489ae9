"""Sums up each writer's lines between boot marks, so that grouping never reads the lines."""

import polars as pl

from logscope_parsers.marks import Mark
from logscope_parsers.schemas import NO_YEAR

_ACTIVITY_TABLES = ("decode_batches", "prefill_batches", "engine_stats", "graph_counts")
_ACTIVITY_EVENTS = ("watchdog",)
_ZONE_STEP_S = 900  # zones differ from UTC by quarter hours; the rest is buffering
_DAY_S = 86_400
_KEY = ("stretch", "tag")


def stretches(lines: pl.DataFrame, found: list[tuple[str, pl.DataFrame]]) -> pl.DataFrame:
    """The `stretches` rows for `lines`, from which the formats made `found`."""
    cuts = pl.zeros(lines.height, pl.UInt32, eager=True)
    for name, frame in found:
        if name == "marks":
            borders = frame.filter(pl.col("kind").is_in([Mark.START.value, Mark.READY.value]))
            cuts.scatter(borders.get_column("row"), 1)
    lines = lines.with_columns(stretch=lines.get_column("piece") + cuts.cum_sum())
    summary = _summary(lines.filter("own"))
    said = [_said(name, frame, lines) for name, frame in found if frame.height]
    if not said:
        return summary
    totals = (
        pl.concat(said)
        .group_by(_KEY)
        .agg(pl.col("activity", "records").sum(), pl.col("said_engine", "role").max())
    )
    return summary.join(totals, _KEY, "left", maintain_order="left").with_columns(
        engine=pl.coalesce("said_engine", "engine")
    )


def _summary(lines: pl.DataFrame) -> pl.DataFrame:
    printed, wrapper = pl.col("printed_ts"), pl.col("wrapper_ts")
    summary = lines.group_by(_KEY, maintain_order=True).agg(
        pl.col("source_id", "line_no", "ts").first(),
        last_line=pl.col("line_no").last(),
        last_ts=pl.col("ts").last(),
        printed_ts=printed.last(ignore_nulls=True),
        latest=printed.max(),
        wrapper_ts=wrapper.filter(printed.is_not_null()).last(),
        first_wrapper_ts=wrapper.min(),
        engine=pl.col("engine").first(ignore_nulls=True),
        ranks=pl.col("rank").drop_nulls().unique(),
    )
    dated = pl.when(pl.col("latest").dt.year() != NO_YEAR).then("latest")
    return summary.with_columns(
        pl.col("ranks").list.sort(),
        dated_ts=pl.coalesce("first_wrapper_ts", dated),
        utc_offset_s=_offset(printed, wrapper),
    )


def _offset(printed: pl.Expr, wrapper: pl.Expr) -> pl.Expr:
    """The printed clock less the wrapper's. Without a year, only the time of day is compared."""
    seconds = (printed - wrapper).dt.total_seconds()
    within_day = (seconds + 10 * 3600) % _DAY_S - 10 * 3600  # zones run from -10 h to +14 h
    seconds = pl.when(seconds.abs() <= 15 * 3600).then(seconds).otherwise(within_day)
    return (seconds / _ZONE_STEP_S).round() * _ZONE_STEP_S


def _said(name: str, frame: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
    """What one table's rows say about their stretches."""
    active = pl.lit(name in _ACTIVITY_TABLES)
    if name == "events":
        active = pl.col("kind").is_in(_ACTIVITY_EVENTS)

    def optional(column: str) -> pl.Expr:
        return pl.col(column) if column in frame.columns else pl.lit(None, pl.String)

    return frame.select(
        stretch=lines.get_column("stretch").gather(frame.get_column("row")),
        tag=lines.get_column("tag").gather(frame.get_column("row")),
        activity=active.cast(pl.Int64),
        records=pl.lit(1, pl.Int64),
        said_engine=optional("engine"),
        role=optional("role"),
    )
