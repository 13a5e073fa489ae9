"""The path of a text log: split, unwrap, read prefixes, take bulk lines, then the rare ones."""

import re
from bisect import bisect_left
from functools import cache

import polars as pl

from logscope_parsers import mending, registry
from logscope_parsers.formats import Context
from logscope_parsers.frames import Output, conform
from logscope_parsers.prefixes import read_prefixes
from logscope_parsers.reading.pieces import Piece, split_lines
from logscope_parsers.schemas import FACTS
from logscope_parsers.stretches import stretches
from logscope_parsers.wrappers import recount, unwrap

_RARE = "|".join([mending.TRIGGER, *dict.fromkeys(known.trigger for known in registry.TEXT)])


def parse_pieces(pieces: list[Piece]) -> dict[str, pl.DataFrame]:
    """Every table's rows for these pieces, in line order. Small sources share one call."""
    lines = read_prefixes(unwrap(split_lines(pieces), pieces))
    lines = lines.with_columns(
        item=pl.lit(0, pl.Int32), printed_ts="ts", ts=_inherited_time(pieces)
    )
    found = [output for bulk in registry.BULK for output in bulk.take(lines)]
    rest = lines.filter(_untaken(lines.height, found))

    rare = rest.get_column("message").str.contains(_RARE)
    rest, masked = mending.mask(rest, rare)
    hits = mending.unglue(rest.filter(rare))
    context = Context(lambda: pl.concat([rest.filter(~rare), hits]).sort("row", "item"))
    found += _parse_rare(hits.filter("own"), context)
    found = list(recount(lines, found))

    found = [(name, _own(frame, lines, pieces)) for name, frame in found]
    if masked.height:
        text = lines.get_column("text").clone().scatter(masked["row"], masked["text"])
        lines = lines.with_columns(text)
    own = _own(lines, lines, pieces)
    found += [("stretches", stretches(lines, own, found)), ("lines", own)]
    return _tables(found)


def _inherited_time(pieces: list[Piece]) -> pl.Expr:
    """A line with no time takes that of the line before it, else after it, else its wrapper's."""
    ts = pl.coalesce(
        pl.col("ts").forward_fill().backward_fill(),
        pl.col("wrapper_ts").forward_fill(),
        pl.col("local_ts").forward_fill(),
    )
    return ts.over("piece") if len(pieces) > 1 else ts


def _own(frame: pl.DataFrame, lines: pl.DataFrame, pieces: list[Piece]) -> pl.DataFrame:
    """The rows that do not come from a neighbour's lines."""
    rows = frame.get_column("row")
    if len(pieces) > 1 or not rows.is_sorted():
        return frame.filter(lines.get_column("own").gather(rows))
    [piece] = pieces
    first, stop = (bisect_left(rows, row) for row in (piece.before, piece.before + piece.lines))
    return frame.slice(first, stop - first)


def _untaken(height: int, found: list[tuple[str, pl.DataFrame]]) -> pl.Series:
    untaken = pl.repeat(True, height, eager=True)
    for _, frame in found:
        untaken.scatter(frame.get_column("row"), False)
    return untaken


def _parse_rare(hits: pl.DataFrame, context: Context) -> Output:
    if hits.is_empty():
        return
    # Frequent hits repeat one message, so ask the distinct ones which formats are needed at all.
    messages = hits.get_column("message")
    distinct = messages.unique()
    text = "\n".join(distinct.to_list())
    for known in registry.TEXT:
        words = _words(known.trigger)
        if (
            any(word in text for word in words)
            if words
            else distinct.str.contains(known.trigger).any()
        ):
            yield from known.parse(hits.filter(messages.str.contains(known.trigger)), context)


@cache
def _words(trigger: str) -> list[str]:
    """The alternatives of a trigger, if all are literal: compiling each pattern costs far more."""
    if re.search(r"[.^$*+?()[{]|\\\w", re.sub(r"\\[^\w|]", "", trigger)) or r"\|" in trigger:
        return []
    return [re.sub(r"\\(.)", r"\1", word) for word in trigger.split("|")]


def _tables(found: list[tuple[str, pl.DataFrame]]) -> dict[str, pl.DataFrame]:
    by_table: dict[str, list[pl.DataFrame]] = {}
    for name, frame in found:
        if frame.height:
            by_table.setdefault(name, []).append(conform(FACTS[name], frame))
    return {
        name: frames[0]
        if len(frames) == 1
        else pl.concat(frames).sort("source_id", "line_no", "item", maintain_order=True)
        for name, frames in by_table.items()
    }
