"""A text source's lines, oldest first, whatever order and form the file has them in."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import regex

from logscope_parsers.errors import BadInput
from logscope_parsers.reading.document import Document
from logscope_parsers.wrappers.exports import read_export

MAX_REVERSED_BYTES = 2 << 30
_TIME_WITHIN_CHARS = 400
_ENOUGH_STEPS = 12
# The first time on a line. Those of one log have one form, so they compare as text.
_TIME = regex.compile(
    r"(?:(?:\d{4}-)?\d\d-\d\d[T ]|\b\d\d |\d\d/\d{4}-)\d\d:\d\d:\d\d(?:\.\d++)?"
    r'|(?<=^|(?i:timestamp)" ?: ?"?)1\d{9}[.\d]*+'
)


class Text(NamedTuple):
    """A source's lines as UTF-8, oldest first."""

    blocks: Iterator[bytes]
    reversed: bool = False  # the file holds them newest first


def read_text(document: Document) -> Text:
    if export := read_export(document):
        return Text(*export)
    # `copytruncate` leaves runs of NUL where the old text was.
    blocks = (block.encode().replace(b"\0", b"") for block in document.text_blocks())
    return Text(_backwards(blocks), True) if _is_newest_first(document.head_text) else Text(blocks)


def _is_newest_first(head: str) -> bool:
    """Time goes back again and again, and hardly ever forward."""
    found = (_TIME.search(line, endpos=_TIME_WITHIN_CHARS) for line in head.split("\n"))
    back = forward = 0
    for earlier, later in pairwise(match[0] for match in found if match):
        if earlier[:2].isdigit() and earlier[2] == later[2]:
            back += later < earlier
            forward += later > earlier
        if back + forward >= _ENOUGH_STEPS:
            break
    return back >= 2 and back > 5 * forward


def _backwards(blocks: Iterator[bytes]) -> Iterator[bytes]:
    """The text is held in memory, since it has not been masked yet."""
    held, size = [], 0
    for block in blocks:
        held.append(block)
        size += len(block)
        if size > MAX_REVERSED_BYTES:
            raise BadInput(
                f"it is newest first, and larger than the {MAX_REVERSED_BYTES >> 30} GiB that can "
                "be turned round; reverse it with `tac`"
            )
    held = [block for block in held if block]
    if held:
        held[-1] = held[-1].removesuffix(b"\n")
    later: list[bytes] = []  # the parts of a line that began in an earlier block, last first
    while held:
        first, *lines = held.pop().split(b"\n")
        if lines:
            lines[-1] += b"".join(reversed(later))
            later = []
            yield b"\n".join(reversed(lines)) + b"\n"
        later.append(first)
    yield b"".join(reversed(later)) + b"\n"
