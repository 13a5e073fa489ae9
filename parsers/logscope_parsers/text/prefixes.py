"""Splits each record into the logger's prefix and the message, and reads the prefix."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache

import polars as pl

from logscope_parsers.formats import Prefix
from logscope_parsers.frames import distinct_texts
from logscope_parsers.registry import ANY_PREFIX, PREFIXES

_READ: dict[str, pl.DataType] = {
    "ts": pl.Datetime("us"),
    "rank": pl.String(),
    "process": pl.String(),
    "engine": pl.String(),
}
_MANY_LINES = 4096  # from this many lines on, it pays to load numpy and pyarrow
_ANY = f"^(?:{ANY_PREFIX})"


def read_prefixes(frame: pl.DataFrame) -> pl.DataFrame:
    """From `body`, add `head`, `message`, `ts`, `rank`, `process` and `engine`."""
    body = frame.get_column("body")
    head = body.str.extract(_ANY, 0).alias("head")
    frame = frame.with_columns(head, message=body.str.strip_prefix(head.fill_null("")))
    if frame.height < _MANY_LINES:
        return frame.with_columns(_read_distinct(head))
    from logscope_parsers.text.time_of_day import take_times_of_day

    times = take_times_of_day(head)
    frame = frame.with_columns(_read_distinct(times.heads))
    return frame.with_columns(times.restore(frame.get_column("ts")))


def _read_distinct(heads: pl.Series) -> Iterator[pl.Series | pl.Expr]:
    """Capturing groups are slow, and prefixes repeat: only the distinct ones are taken apart."""
    distinct, codes = distinct_texts(heads)
    for values in _read(distinct):
        yield (
            values.gather(codes)
            if values.count()
            else pl.lit(None, values.dtype).alias(values.name)
        )


def _read(heads: pl.Series) -> pl.DataFrame:
    """A row of `_READ` for each head, in their order."""
    left = heads.to_frame("head").with_row_index("at")
    frames = []
    for prefix in PREFIXES:
        matches = left.get_column("head").str.contains(_whole(prefix.pattern))
        if matches.all():
            frames.append(_parse_heads(left, prefix))
            break
        if matches.any():
            frames.append(_parse_heads(left.filter(matches), prefix))
            left = left.filter(~matches)
    else:
        frames.append(left.select("at", *_columns(_no_columns)))
    return (frames[0] if len(frames) == 1 else pl.concat(frames).sort("at")).drop("at")


def _whole(pattern: str) -> str:
    return f"^(?:{pattern})$"


def _parse_heads(heads: pl.DataFrame, prefix: Prefix) -> pl.DataFrame:
    groups = pl.col("head").str.extract_groups(_whole(prefix.pattern))
    return heads.with_columns(groups=groups).select("at", *_columns(prefix.read))


def _no_columns(groups: pl.Expr) -> dict[str, pl.Expr]:
    return {}


@cache
def _columns(read: Callable[[pl.Expr], Mapping[str, pl.Expr]]) -> list[pl.Expr]:
    given = read(pl.col("groups"))
    return [given.get(name, pl.lit(None)).cast(dtype).alias(name) for name, dtype in _READ.items()]
