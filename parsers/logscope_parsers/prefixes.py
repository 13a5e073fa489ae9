"""Splits each record into the logger's prefix and the message, and reads the prefix."""

from collections.abc import Callable, Mapping
from functools import cache

import polars as pl
import regex

from logscope_parsers.registry import PREFIXES

READ: dict[str, pl.DataType] = {
    "ts": pl.Datetime("us"),
    "rank": pl.String(),
    "process": pl.String(),
    "engine": pl.String(),
}
_ANY = "^(?:" + "|".join(regex.sub(r"\(\?P<\w+>", "(?:", p.pattern) for p in PREFIXES) + ")"
GLUED = "|".join(prefix.glued for prefix in PREFIXES if prefix.glued)


def read_prefixes(frame: pl.DataFrame) -> pl.DataFrame:
    """From `body`, add `head`, `message` and the columns in `READ`.

    Capturing groups are slow, and prefixes repeat: only the distinct ones are taken apart.
    """
    body = frame.get_column("body")
    head = body.str.extract(_ANY, 0).alias("head")
    message = body.str.strip_prefix(head.fill_null(""))
    read = head.to_frame().join(
        _read(head.unique().drop_nulls()), "head", "left", maintain_order="left"
    )
    return frame.with_columns(*read, message=message)


@cache
def _columns(read: Callable[[pl.Expr], Mapping[str, pl.Expr]]) -> list[pl.Expr]:
    return [pl.col("head"), *(value.alias(name) for name, value in read(pl.col("groups")).items())]


def _read(heads: pl.Series) -> pl.DataFrame:
    frames = [pl.DataFrame(schema={"head": pl.String(), **READ})]
    for prefix in PREFIXES:
        if heads.is_empty():
            break
        pattern = f"^(?:{prefix.pattern})$"
        matches = heads.str.contains(pattern)
        if matches.any():
            mine = heads.filter(matches)
            groups = pl.DataFrame({"head": mine, "groups": mine.str.extract_groups(pattern)})
            frames.append(groups.select(_columns(prefix.read)))
            heads = heads.filter(~matches)
    return pl.concat(frames, how="diagonal_relaxed")
