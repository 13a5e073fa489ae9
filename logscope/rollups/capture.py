"""Decode samples per batch size and graph flag, and how eager ones cluster."""

import polars as pl

from logscope.rollups.segment import Segment, placed, summed


def fold_capture(segment: Segment) -> pl.DataFrame:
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


def fold_pairs(segment: Segment) -> pl.DataFrame:
    lines = placed(segment.decode, "batch_size", "previous_size", "cuda_graph", "previous_flag")
    pairs = lines.filter(~pl.col("cuda_graph") & ~pl.col("previous_flag"))
    larger = pl.max_horizontal("batch_size", "previous_size").alias("batch_size")
    return summed(pairs, larger, pairs=pl.len())
