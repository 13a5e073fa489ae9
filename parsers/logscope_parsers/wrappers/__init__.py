"""What log collectors put around an engine's lines."""

from collections.abc import Iterator
from typing import NamedTuple

from logscope_parsers.formats import Formats
from logscope_parsers.reading.document import Document
from logscope_parsers.wrappers.counts import recount
from logscope_parsers.wrappers.known import DYNAMO_PREFIX
from logscope_parsers.wrappers.peeling import unwrap

__all__ = ["FORMATS", "Text", "read_text", "recount", "unwrap"]

FORMATS = Formats(prefixes=(DYNAMO_PREFIX,))


class Text(NamedTuple):
    """A source's lines as UTF-8, oldest first."""

    blocks: Iterator[bytes]
    reversed: bool = False  # the file holds them newest first


def read_text(document: Document) -> Text:
    # `copytruncate` leaves runs of NUL where the old text was.
    return Text(block.encode().replace(b"\0", b"") for block in document.text_blocks())
