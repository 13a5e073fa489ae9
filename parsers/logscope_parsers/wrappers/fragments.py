"""Joins the fragments into which a container runtime cut a long line."""

import polars as pl

from logscope_parsers.reading import masking

# A line's row, a part of that line, and what is to be stored in its place.
Edit = tuple[int, str, str]


def join_fragments(lines: pl.DataFrame) -> tuple[pl.DataFrame, list[Edit]]:
    """Move each record's text to its first line, and leave the others empty.

    A secret can straddle a cut. Such a record is masked here, and is stored in its first line too.
    """
    partial = pl.col("partial").fill_null(False)
    writer = [name for name in ("piece", "tag", "process", "stream") if name in lines.columns]
    continues = partial.shift(fill_value=False).over(writer)
    lines = lines.with_columns(continues=continues).with_columns(
        first=pl.when(~pl.col("continues")).then("row").forward_fill().over(writer)
    )
    fragments = lines.filter(partial | pl.col("continues"))
    records = fragments.group_by("first", maintain_order=True).agg(
        "row", "body", whole=pl.col("body").str.join("")
    )
    edits: list[Edit] = []
    wholes = []
    for rows, bodies, whole in records.select("row", "body", "whole").iter_rows():
        plain = masking.uncoloured(whole)
        wholes.append(masked := masking.mask_line(plain) if masking.is_suspect(plain) else plain)
        if masked != plain:
            edits += zip(rows, bodies, [masked, *[""] * (len(rows) - 1)], strict=True)
    joined = pl.DataFrame({"row": records.get_column("first"), "whole": wholes})
    body = pl.when("continues").then(pl.lit("")).otherwise(pl.coalesce("whole", "body"))
    lines = lines.join(joined, "row", "left", maintain_order="left").with_columns(body=body)
    return lines.drop("continues", "first", "whole"), edits
