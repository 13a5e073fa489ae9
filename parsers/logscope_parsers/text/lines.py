"""Turns pieces into a frame of lines."""

from itertools import accumulate

import polars as pl

from logscope_parsers.reading.pieces import Piece, count_lines


def split_lines(pieces: list[Piece]) -> pl.DataFrame:
    """One row per line: `row`, `piece`, `source_id`, `line_no`, `text`, and `own`.

    `own` is false for the neighbours' lines.
    """
    ended = [p.data if p.data.endswith(b"\n") else p.data + b"\n" for p in pieces]
    # polars takes text that starts with "x^" for zlib data. An empty line ahead of it costs a copy.
    ahead = [] if ended[0].startswith(b"[") else [b"\n"]
    text = pl.read_lines(b"".join([*ahead, *ended])).to_series()[len(ahead) :].rechunk()
    starts = list(accumulate(map(count_lines, ended[:-1]), initial=0))
    piece = pl.lit(0, pl.UInt32)
    if len(pieces) > 1:
        piece = pl.lit(pl.zeros(len(text), pl.UInt32, eager=True).scatter(starts[1:], 1).cum_sum())

    def spread(values: list[int], dtype: type[pl.DataType] = pl.Int64) -> pl.Expr:
        if len(values) == 1:  # polars holds a constant column as one value
            return pl.lit(values[0], dtype)
        return pl.lit(pl.Series(values, dtype=dtype)).gather(piece)

    firsts = [start + p.before for p, start in zip(pieces, starts, strict=True)]
    nth = pl.col("row") - spread(firsts)  # among the piece's own lines
    lines = text.to_frame("text").with_row_index("row")
    return lines.with_columns(
        piece=piece,
        source_id=spread([p.source_id for p in pieces], pl.Int32),
        line_no=nth + spread([p.first_line for p in pieces]),
        own=(nth >= 0) & (nth < spread([p.lines for p in pieces])),
    )
