"""Finds the stored log of which an input is an older, shorter copy.

The store keeps a digest of a log's whole text only, so the lines themselves are compared.
"""

from collections.abc import Iterator
from itertools import islice

from logscope.ingestion.identity import log_head_digest
from logscope.ingestion.inputs import Input
from logscope.runs.grouping.records import Source
from logscope.sequences import grouped
from logscope.store.files import Facts
from logscope_parsers.errors import BadInput
from logscope_parsers.reading.masking import MASK
from logscope_parsers.schemas.logs import LINES
from logscope_parsers.wrappers import read_text

_LINES_AT_ONCE = 65_536


def longer_logs(inputs: list[Input], sources: list[Source], facts: Facts) -> dict[str, Source]:
    """The stored log that starts with all of an input's lines, by the input's path."""
    logs = (s for s in sources if s.kind == "log" and s.first_ts and s.error is None)
    by_head = grouped(logs, lambda source: source.head_digest)
    found = {}
    for item in inputs:
        for source in by_head.get(log_head_digest(item) or "", []):
            if _is_start_of(item, source, facts):
                found[item.path] = source
                break
    return found


def _is_start_of(item: Input, source: Source, facts: Facts) -> bool:
    lines, compared, is_timed = _lines(item), 0, False
    try:
        while given := list(islice(lines, _LINES_AT_ONCE)):
            wanted = {source.source_id: (compared + 1, compared + len(given))}
            stored = facts.read(LINES, wanted, ("source_id", "line_no", "ts", "text"))
            if len(stored) < len(given) or not all(map(_is_same, given, stored["text"])):
                return False
            compared += len(given)
            is_timed |= stored["ts"].null_count() < len(stored)
    except BadInput:
        return False
    return is_timed  # without a time, lines such as a banner begin the logs of many launches


def _lines(item: Input) -> Iterator[bytes]:
    """Each with its line end, except a last line that was cut."""
    rest = b""
    for block in read_text(item.document).blocks:
        *whole, rest = (rest + block).split(b"\n")
        yield from (line + b"\n" for line in whole)
    if rest:
        yield rest


def _is_same(given: bytes, stored: str) -> bool:
    """A line that holds a secret is compared up to the secret."""
    text = given.decode(errors="replace").rstrip("\r\n")
    start, masked, _ = stored.partition(MASK)
    if given.endswith(b"\n") and not masked:
        return text == stored
    return start.startswith(text) or bool(masked and text.startswith(start))
