"""The path of a text log: split, unwrap, read prefixes, take bulk lines, then the rare ones."""

from bisect import bisect_left

import polars as pl

from logscope_parsers import registry
from logscope_parsers.formats import Context, with_split_lines
from logscope_parsers.frames import Output, conform
from logscope_parsers.reading import masking
from logscope_parsers.reading.pieces import Piece
from logscope_parsers.requests import transfers
from logscope_parsers.schemas import FACTS
from logscope_parsers.text import cut_lines, rare
from logscope_parsers.text.doubled_lines import second_copies
from logscope_parsers.text.lines import split_lines
from logscope_parsers.text.prefixes import read_prefixes
from logscope_parsers.text.searching import contain
from logscope_parsers.text.secrets import mask_secrets
from logscope_parsers.text.split_records import BOUNDARY, split_records
from logscope_parsers.text.writer_summaries import summarise_writers
from logscope_parsers.wrappers import recount
from logscope_parsers.wrappers.unwrapping import unwrap

_ANY_TRIGGER = f"{masking.NAME_TRIGGER}|{BOUNDARY}|{rare.TRIGGER}"


def parse_pieces(pieces: list[Piece]) -> dict[str, pl.DataFrame]:
    """Every table's rows for these pieces, in line order. Small sources share one call."""
    lines = read_prefixes(_without_repeats(unwrap(split_lines(pieces), pieces), pieces))
    copies = second_copies(lines)
    lines = lines.drop("body").with_columns(
        item=pl.lit(0, pl.Int32), printed_ts="ts", ts=_inherited_time(pieces)
    )
    once = lines if copies is None else lines.filter(~copies)
    found = [output for bulk in registry.BULK for output in bulk.take(once)]
    rest = lines.filter(_not_in_bulk(lines.height, found)) if found else lines

    triggered, shaped = contain(rest.get_column("message"), _ANY_TRIGGER, masking.SHAPE_TRIGGER)
    rest, masked = mask_secrets(rest, triggered, shaped)
    if copies is not None:  # they are left out only now, since their text had to be masked too
        is_first = ~copies.gather(rest.get_column("row"))
        rest, triggered = rest.filter(is_first), triggered.filter(is_first)
    rest, joined = cut_lines.rejoin(rest)
    if joined is not None:
        triggered = rest.get_column("message").str.contains(_ANY_TRIGGER)
        lines = _with_times_of(rest.filter(joined), lines)
    found += cut_lines.stubs(rest)
    hits = rest.filter(triggered)
    split = split_records(hits)
    found += rare.parse_rare(with_split_lines(hits, split).filter("own"), Context(rest, split))
    found += list(transfers.of_events(found))

    tables = {
        name: _own_rows(frame, lines, pieces) for name, frame in _merged(recount(lines, found))
    }
    if masked:
        text = lines.get_column("text").clone().scatter(list(masked), list(masked.values()))
        lines = lines.with_columns(text)
    own = _own_rows(lines, lines, pieces)
    tables |= {"stretches": summarise_writers(lines, own, tables), "lines": own}
    return {name: conform(FACTS[name], frame) for name, frame in tables.items() if frame.height}


def _without_repeats(lines: pl.DataFrame, pieces: list[Piece]) -> pl.DataFrame:
    """Blank the repeated lines, with the times that their wrappers gave them."""
    repeats = [
        (pl.col("piece") == number) & pl.col("line_no").is_in(piece.repeats)
        for number, piece in enumerate(pieces)
        if piece.repeats
    ]
    if not repeats:
        return lines
    is_new = ~pl.any_horizontal(repeats)
    return lines.with_columns(
        *(pl.when(is_new).then(name).alias(name) for name in ("wrapper_ts", "local_ts")),
        body=pl.when(is_new).then("body").otherwise(pl.lit("")),
    )


def _with_times_of(joined: pl.DataFrame, lines: pl.DataFrame) -> pl.DataFrame:
    """A line that was wrapped within its prefix shows its time and rank only once it is whole."""
    headed = joined.filter(pl.col("head").is_not_null())
    rows = headed.get_column("row")
    names = ("ts", "rank", "engine")
    columns = (lines.get_column(name).clone().scatter(rows, headed[name]) for name in names)
    return lines.with_columns(columns).with_columns(pl.col("ts").forward_fill().over("piece"))


def _inherited_time(pieces: list[Piece]) -> pl.Expr:
    """A line with no time takes that of the line before it, else after it, else its wrapper's."""
    ts = pl.coalesce(
        pl.col("ts").forward_fill().backward_fill(),
        pl.col("wrapper_ts").forward_fill(),
        pl.col("local_ts").forward_fill(),
    )
    return ts.over("piece") if len(pieces) > 1 else ts


def _own_rows(frame: pl.DataFrame, lines: pl.DataFrame, pieces: list[Piece]) -> pl.DataFrame:
    """The rows from the pieces' own lines, without those from the context around them."""
    rows = frame.get_column("row")
    if len(pieces) > 1:
        return frame.filter(lines.get_column("own").gather(rows))
    [piece] = pieces
    first, stop = (bisect_left(rows, row) for row in (piece.before, piece.before + piece.lines))
    return frame.slice(first, stop - first)


def _not_in_bulk(height: int, found: list[tuple[str, pl.DataFrame]]) -> pl.Series:
    untaken = pl.repeat(True, height, eager=True)
    for _, frame in found:
        untaken.scatter(frame.get_column("row"), False)
    return untaken


def _merged(found: Output) -> Output:
    """One frame for each table, in line order."""
    by_table: dict[str, list[pl.DataFrame]] = {}
    for name, frame in found:
        if frame.height:
            by_table.setdefault(name, []).append(frame)
    for name, frames in by_table.items():
        frame = frames[0] if len(frames) == 1 else pl.concat(frames, how="diagonal_relaxed")
        if "item" in frame.columns:  # bulk rows lack `item`, and are already in order
            frame = frame.sort("row", "item", maintain_order=True)
        elif len(frames) > 1:
            frame = frame.sort("row")
        yield name, frame
