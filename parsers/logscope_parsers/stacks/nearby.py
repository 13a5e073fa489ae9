"""The records around a format's hits, each with the writer that its own line names."""

import polars as pl

from logscope_parsers.formats import Context

_BEFORE, _AFTER = 200, 3000  # lines
_RANK_LEAD = r"^\[(rank[0-9]+)\]: ?"  # what PyTorch puts on each line of an uncaught traceback


def nearby(hits: pl.DataFrame, context: Context) -> pl.DataFrame:
    """In order, with `own` and `writer`. Lines that name no process or rank have the writer ""."""
    rows, marks = pl.col("row").cast(pl.Int64), pl.lit(hits.get_column("row").cast(pl.Int64))
    near = marks.search_sorted(rows - _AFTER) < marks.search_sorted(rows + _BEFORE)
    frame = context.where(near | ~pl.col("own"))
    message = pl.col("message")
    if frame.get_column("message").str.starts_with("[rank").any():
        frame = frame.with_columns(
            rank=pl.coalesce("rank", message.str.extract(_RANK_LEAD)),
            message=message.str.replace(_RANK_LEAD, ""),
        )
    return frame.with_columns(
        message=message.str.strip_chars_end(), writer=pl.coalesce("process", "rank", pl.lit(""))
    )
