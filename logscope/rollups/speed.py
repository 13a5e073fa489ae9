"""Decode speed by batch size and context length, in buckets of consecutive lines."""

import polars as pl

from logscope.rollups.segment import STEADY_SIZE, Segment, placed, summed
from logscope.rollups.tables import BANDS_PER_DOUBLING

# Blocks for the jackknife are made of whole buckets. A long log has segments enough for that.
_BUCKETS_IN_FIRST_SEGMENT = 30
_BUCKETS_IN_LATER_SEGMENTS = 5
_LONGEST_WINDOW_S = 60
_CLOCK_SLACK = 2


def fold(segment: Segment) -> pl.DataFrame:
    values = ("batch_size", "throughput", "tokens", "accept_length", "gap_s")
    lines = placed(segment.decode, *values, "timed", "paused", "unbroken")
    steps = lines.filter(pl.col("timed") | pl.col("paused")).with_columns(
        steady="unbroken",
        windowed=False,
        steps=1.0,
        seconds=pl.col("batch_size") / pl.col("throughput"),
    )
    if steps.get_column("paused").any():
        steps = _by_the_clock(steps)
    sums = _summed(steps, segment)
    if segment.stats.is_empty():
        return sums
    return pl.concat([sums, _summed(_windows(segment.stats), segment)], how="diagonal_relaxed")


def _by_the_clock(steps: pl.DataFrame) -> pl.DataFrame:
    """Give a pause its time by the clock, where the line that follows leaves it out of its speed.

    A stepped clock or lost lines look the same, so such a line is not steady, and fails no run.
    """
    seconds, gap, timed = pl.col("seconds"), pl.col("gap_s"), pl.col("timed")
    steps_per_line = (gap.filter(timed).sum() / seconds.filter(timed).sum()).over("lane")
    by_clock = gap / steps_per_line
    left_out = pl.col("paused") & by_clock.is_finite() & (by_clock > _CLOCK_SLACK * seconds)
    return steps.with_columns(
        seconds=pl.when(left_out).then(by_clock).otherwise(seconds),
        steady=pl.col("steady") & ~left_out.fill_null(False),
    )


def _windows(stats: pl.DataFrame) -> pl.DataFrame:
    """Periodic lines as decode lines, where as many requests ran at both ends of the window.

    They give the pool's usage in place of its tokens, which orders contexts equally well.
    """
    size = pl.col("running")
    gap = (pl.col("ts") - pl.col("ts").shift()).dt.total_seconds()
    rate, prompt = pl.col("throughput"), pl.col("prompt_throughput")
    held = (
        (pl.col("lane") == pl.col("lane").shift())
        & (gap >= 0)
        & ((size - size.shift()).abs() <= STEADY_SIZE * size)
    )
    # An engine falls silent after one window with no tokens, until it makes some again.
    silent = (rate.shift() == 0) & prompt.shift().eq_missing(0) & (gap > _LONGEST_WINDOW_S)
    stats = stats.with_columns(
        paused=(rate == 0) | silent.fill_null(False), seconds=gap.cast(pl.Float64)
    )
    counted = pl.col("paused") | ((gap <= _LONGEST_WINDOW_S) & (rate > 0))
    return stats.filter(held, counted, size > 0).with_columns(
        steps=pl.when("paused").then(0.0).otherwise(pl.col("seconds") * rate / size),
        batch_size=size,
        tokens="token_usage",
        steady=pl.col("prompt_throughput").eq_missing(0),
        accept_length=pl.lit(None, pl.Float64),
        windowed=True,
    )


def _summed(lines: pl.DataFrame, segment: Segment) -> pl.DataFrame:
    buckets = _BUCKETS_IN_LATER_SEGMENTS if segment.start else _BUCKETS_IN_FIRST_SEGMENT
    size = pl.col("batch_size")
    lines = lines.filter(pl.col("throughput").is_finite()).with_columns(
        band=(size.log(2) * BANDS_PER_DOUBLING - 1e-9).ceil().cast(pl.Int32),
        context=(pl.col("tokens") / size).log(2).round().cast(pl.Int32, strict=False),
        bucket=segment.start + (pl.int_range(pl.len()) * buckets // pl.len()).over("lane"),
        log_rate=pl.when(pl.col("throughput") > 0).then((pl.col("throughput") / size).log()),
    )
    return summed(
        lines,
        "bucket",
        "band",
        "context",
        "steady",
        "paused",
        windowed=pl.col("windowed").first(),
        samples=pl.len(),
        size_sum=size.cast(pl.Int64).sum(),
        log_rate=pl.col("log_rate").sum(),
        steps=pl.col("steps").sum(),
        seconds=pl.col("seconds").sum(),
        accept_samples=pl.col("accept_length").count(),
        accept_sum=pl.col("accept_length").sum(),
    )
