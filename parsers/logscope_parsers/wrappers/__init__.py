"""What log collectors put around an engine's lines."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from logscope_parsers.formats import Formats
from logscope_parsers.reading.document import Document

FORMATS = Formats()

_HARNESS = r"^\[[^\]]+\] \[[\w.]+\] \[[A-Z]+\] (?:\[(?P<tag>[A-Za-z][\w.-]*)\] )?"
_COLOUR = r"\x1b\[[0-9;?]*[A-Za-z]"


class Text(NamedTuple):
    """A source's lines as UTF-8, oldest first."""

    blocks: Iterator[bytes]
    reversed: bool = False  # the file holds them newest first


def read_text(document: Document) -> Text:
    # `copytruncate` leaves runs of NUL where the old text was.
    return Text(block.encode().replace(b"\0", b"") for block in document.text_blocks())


def unwrap(lines: pl.DataFrame) -> pl.DataFrame:
    """Add `body` (the line without wrappers or colour), `tag`, `wrapper_ts` and `copies`."""
    plain = pl.col("text").str.replace_all(_COLOUR, "")
    return lines.with_columns(
        body=plain.str.replace(_HARNESS, ""),
        tag=plain.str.extract(_HARNESS).fill_null(""),
        wrapper_ts=pl.lit(None, pl.Datetime("us")),
        copies=pl.lit(None, pl.Int32),
    )
