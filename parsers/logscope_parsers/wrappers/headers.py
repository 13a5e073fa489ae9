"""The headers that `tail` and `head` print between files: `==> name <==`."""

from collections.abc import Sequence

import polars as pl

from logscope_parsers.reading.pieces import PIECE_BYTES, Piece

_HEADER = r"^==> ([\w./@+~ -]+?)(?:\.[0-9]{1,3})?(?:\.gz)? <==\s*$"
_TIMED = r"[0-9]:[0-9]{2}:[0-9]{2}"


def tag_by_headers(lines: pl.DataFrame, pieces: Sequence[Piece]) -> pl.DataFrame:
    """Start each line's tag with the name of the file that it stands under.

    A later piece cannot see the header above it, so only a text of one piece is parted.
    """
    whole = (p for p in pieces if p.first_line - p.before == 1 and len(p.data) <= PIECE_BYTES)
    parted = [p.source_id for p in whole if b"<" in p.data and p.data.count(b" <==") > 1]
    if not parted:
        return lines
    header, timed = pl.col("header"), pl.col("timed")
    sections = lines.select(
        "piece",
        header=pl.when(pl.col("source_id").is_in(parted)).then(pl.col("body").str.extract(_HEADER)),
        timed=pl.col("text").str.contains(_TIMED),
    ).with_columns(section=header.is_not_null().cum_sum())
    # Lines ahead of a file's first time would take that of the file before, and misdate its boot.
    dated = (timed.cum_sum() > 0) | ~timed.any()
    several = header.drop_nulls().n_unique().over("piece") > 1
    named = several & dated.over("piece", "section") & header.is_null()
    name = sections.select(pl.when(named).then(header.forward_fill().over("piece"))).to_series()
    joined = pl.concat_str(name, "tag", separator=" ").str.strip_chars_end()
    return lines.with_columns(tag=pl.coalesce(joined, "tag"))
