"""When each rank was working: stretches of batch lines with no long gap."""

from __future__ import annotations

from typing import TYPE_CHECKING

from logscope.rollups.rollup import GAP_S, Rollup, rollup_table
from logscope_parsers.schemas.table import Column

if TYPE_CHECKING:
    import polars as pl

    from logscope.rollups.segment import Segment

_STATS_GAP_S = 3 * GAP_S  # stats lines come only every 10 s


def _fold(segment: Segment) -> pl.DataFrame:
    import polars as pl

    from logscope.rollups.segment import summed

    def stretches(
        lines: pl.DataFrame, kind: str, gap_s: int, size: str, tokens: pl.Expr
    ) -> pl.DataFrame:
        gap = (pl.col("ts") - pl.col("ts").shift()).dt.total_milliseconds().abs()
        return summed(
            lines.drop_nulls("ts").with_columns(
                stretch=(gap > gap_s * 1000).fill_null(True).cum_sum()
            ),
            "stretch",
            samples=pl.len(),
            prefill_tokens=tokens,
            max_size=pl.col(size).max(),
            last_size=pl.col(size).last(),
            last_queued=pl.col("queued").last(),
        ).with_columns(kind=pl.lit(kind))

    none = pl.lit(None, pl.Int64)
    working = segment.stats.filter((pl.col("throughput") > 0) | (pl.col("prompt_throughput") > 0))
    return pl.concat(
        [
            stretches(segment.decode, "decode", GAP_S, "batch_size", none),
            stretches(segment.prefill, "prefill", GAP_S, "running", pl.col("new_tokens").sum()),
            stretches(working, "stats", _STATS_GAP_S, "running", none),
        ]
    )


BUSY = Rollup(
    rollup_table(
        "busy_rollup",
        "lane, kind of line and stretch without a gap; a query joins the rows that touch",
        Column("kind", "text", "decode, prefill, or stats (lines with some throughput)."),
        Column("samples", "int64", "Lines."),
        Column("prefill_tokens", "int64", "Prompt tokens computed."),
        Column("max_size", "int32", "The most requests running."),
        Column("last_size", "int32", "Requests running at the last line."),
        Column("last_queued", "int32", "Requests waiting then."),
    ),
    _fold,
)
