"""Decode samples per batch size and graph flag, and how eager ones cluster."""

from __future__ import annotations

from typing import TYPE_CHECKING

from logscope.rollups.rollup import Rollup, rollup_table
from logscope_parsers.schemas.table import Column

if TYPE_CHECKING:
    import polars as pl

    from logscope.rollups.segment import Segment


def _fold_capture(segment: Segment) -> pl.DataFrame:
    import polars as pl

    from logscope.rollups.segment import summed

    per_step = pl.col("batch_size") * pl.col("accept_length").fill_null(1).clip(lower_bound=1)
    step = (per_step / pl.col("throughput")).log()
    lines = segment.decode.with_columns(
        timed_log_step=pl.when("timed").then(step), steady_log_step=pl.when("steady").then(step)
    )
    sums = ("timed", "timed_log_step", "steady", "steady_log_step")
    return summed(
        lines,
        "batch_size",
        "cuda_graph",
        samples=pl.col("weight").sum(),
        **{name: pl.col(name).sum() for name in sums},
    )


def _fold_pairs(segment: Segment) -> pl.DataFrame:
    import polars as pl

    from logscope.rollups.segment import summed

    pairs = segment.decode.filter(~pl.col("cuda_graph") & ~pl.col("previous_flag"))
    larger = pl.max_horizontal("batch_size", "previous_size").alias("batch_size")
    return summed(pairs, larger, pairs=pl.len())


CAPTURE = Rollup(
    rollup_table(
        "capture_rollup",
        "lane, batch size and graph flag",
        Column("batch_size", "int32", "Requests in the step."),
        Column("cuda_graph", "bool", "Whether it replayed a graph; null if not logged."),
        Column("samples", "int64", "Decode lines."),
        Column("timed", "int64", "Those that follow no gap."),
        Column("timed_log_step", "float", "Their sum of ln(seconds a step)."),
        Column("steady", "int64", "Those that also follow a line of like size and flag."),
        Column("steady_log_step", "float", "Their sum of ln(seconds a step)."),
    ),
    _fold_capture,
)

# For any N, the bursts of eager lines at sizes up to N are those lines less these pairs.
EAGER_PAIRS = Rollup(
    rollup_table(
        "eager_pairs_rollup",
        "lane and the larger size of two consecutive eager decode lines",
        Column("batch_size", "int32", "That size."),
        Column("pairs", "int64", "Such pairs."),
    ),
    _fold_pairs,
)
