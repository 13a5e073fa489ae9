"""Decode speed by batch size and context length, in buckets of consecutive lines."""

from __future__ import annotations

from typing import TYPE_CHECKING

from logscope.rollups.rollup import Rollup, rollup_table
from logscope_parsers.schemas.table import Column

if TYPE_CHECKING:
    import polars as pl

    from logscope.rollups.segment import Segment

BAND_RATIO = 1.1
# Blocks for the jackknife are made of whole buckets. A long log has segments enough for that.
_BUCKETS_IN_FIRST_SEGMENT = 30
_BUCKETS_IN_LATER_SEGMENTS = 5


def _fold(segment: Segment) -> pl.DataFrame:
    import polars as pl

    from logscope.rollups.segment import summed

    buckets = _BUCKETS_IN_LATER_SEGMENTS if segment.start else _BUCKETS_IN_FIRST_SEGMENT
    size = pl.col("batch_size")
    lines = segment.decode.filter("timed").with_columns(
        band=size.log(BAND_RATIO).floor().cast(pl.Int32),
        context=(pl.col("tokens") / size).log(2).round().cast(pl.Int32, strict=False),
        bucket=segment.start + (pl.int_range(pl.len()) * buckets // pl.len()).over("lane"),
        log_rate=(pl.col("throughput") / size).log(),
    )
    return summed(
        lines,
        "bucket",
        "band",
        "context",
        "steady",
        samples=pl.len(),
        size_sum=size.cast(pl.Int64).sum(),
        log_rate=pl.col("log_rate").sum(),
        accept_samples=pl.col("accept_length").count(),
        accept_sum=pl.col("accept_length").sum(),
    )


SPEED = Rollup(
    rollup_table(
        "speed_rollup",
        "lane, bucket, size band, context and steadiness, of decode lines that follow no gap",
        Column("bucket", "int64", "Rises along the lane; a bucket's lines are consecutive."),
        Column("band", "int32", "floor(log(batch size) / log(1.1))."),
        Column("context", "int32", "round(log2(tokens per request)); null if not logged."),
        Column("steady", "bool", "The line before has like size and flag, and no prefill between."),
        Column("samples", "int64", "Lines."),
        Column("size_sum", "int64", "Their sum of batch sizes."),
        Column("log_rate", "float", "Their sum of ln(throughput / batch size)."),
        Column("accept_samples", "int64", "Lines with a speculative accept length."),
        Column("accept_sum", "float", "Its sum."),
    ),
    _fold,
)
