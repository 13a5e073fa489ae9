"""Splits a line that holds several records."""

from collections.abc import Iterator

import polars as pl
import regex

from logscope_parsers.engines.quoting import is_quoted
from logscope_parsers.registry import GLUED_PREFIX
from logscope_parsers.text.prefixes import read_prefixes

BOUNDARY = rf"[\r\n]|{GLUED_PREFIX}"

MAX_RECORDS_PER_LINE = 10_000
_BOUNDARIES = regex.compile(BOUNDARY)
_PARTS = {"at": pl.UInt32, "item": pl.Int32, "body": pl.String}


def split_records(hits: pl.DataFrame) -> pl.DataFrame:
    """A row for each record of the lines that a progress bar or another writer shares."""
    glued = hits.get_column("message").str.contains(BOUNDARY)
    if not glued.any():
        return hits.clear()
    lines = hits.filter(glued)
    records = [
        (at, item, body)
        for at, line in enumerate(lines.select("head", "message").iter_rows())
        for item, body in enumerate(_records_in(*line))
    ]
    parts = pl.DataFrame(records, _PARTS, orient="row")
    # A copy of the whole line for each of its records would take memory in the square of its size.
    lines = lines.with_columns(text=pl.lit(""), message=pl.lit(""))
    lines = lines[parts.get_column("at")].with_columns(*parts, line_ts="ts")
    lines = read_prefixes(lines).with_columns(ts=pl.coalesce("ts", "line_ts"))
    return lines.select(hits.columns)


def _records_in(head: str | None, message: str) -> Iterator[str]:
    head, start = head or "", 0
    for count, boundary in enumerate(_BOUNDARIES.finditer(message)):
        before = message[start : boundary.start()]
        if count >= MAX_RECORDS_PER_LINE or (boundary[0] not in "\r\n" and is_quoted(before)):
            break
        if head or before:
            yield head + before
        head, start = "", boundary.end() if boundary[0] in "\r\n" else boundary.start()
    if head or start == 0 or start < len(message):
        yield head + message[start:]
