"""Mends the few lines that need it: masks their secrets and parts records that were glued."""

from collections.abc import Iterator
from functools import cache

import polars as pl
import regex

from logscope_parsers.engines.quoting import is_quoted
from logscope_parsers.reading import masking, rewriting
from logscope_parsers.registry import GLUED_PREFIX
from logscope_parsers.text.prefixes import read_prefixes

_SEAM = rf"[\r\n]|{GLUED_PREFIX}"
TRIGGER = f"{masking.TRIGGER}|{_SEAM}"
MAX_RECORDS_PER_LINE = 10_000
_SEAMS = regex.compile(_SEAM)
_PARTS = {"at": pl.UInt32, "item": pl.Int32, "body": pl.String}


def mask(lines: pl.DataFrame, rare: pl.Series) -> tuple[pl.DataFrame, dict[int, str]]:
    """The lines with their secrets masked, and by `row` the whole text of those that changed.

    Only the `rare` lines are searched, but one of them may announce a secret on the next.
    """
    messages = lines.get_column("message")
    suspect = messages.filter(rare).str.contains(masking.TRIGGER)
    if not suspect.any():
        return lines, {}
    suspects = rare.arg_true().filter(suspect)
    mask_once = cache(masking.mask)  # every rank prints the same long line of arguments
    edits: dict[int, str] = {}
    for at, message in zip(suspects, messages.gather(suspects), strict=True):
        if at not in edits and (masked := mask_once(message)) != message:
            edits[at] = masked
        following = (messages[later] for later in range(at + 1, lines.height))
        edits.update(enumerate(masking.mask_following(message, following), at + 1))
    if not edits:
        return lines, {}
    positions = sorted(edits)
    changed = lines[positions, ["row", "text", "message"]].iter_rows()
    texts = {
        row: rewriting.rewritten(text, message, edits[at])
        for at, (row, text, message) in zip(positions, changed, strict=True)
    }
    messages = messages.clone().scatter(positions, [edits[at] for at in positions])
    return lines.with_columns(messages), texts


def unglue(hits: pl.DataFrame) -> pl.DataFrame:
    """Give each record its own row, where a progress bar or another writer shares its line."""
    glued = hits.get_column("message").str.contains(_SEAM)
    if not glued.any():
        return hits
    lines = hits.filter(glued)
    records = [
        (at, item, body)
        for at, line in enumerate(lines.select("head", "message").iter_rows())
        for item, body in enumerate(_part(*line))
    ]
    parts = pl.DataFrame(records, _PARTS, orient="row")
    lines = lines[parts.get_column("at")].with_columns(*parts, line_ts="ts")
    lines = read_prefixes(lines).with_columns(ts=pl.coalesce("ts", "line_ts"))
    return hits.filter(~glued).merge_sorted(lines.select(hits.columns), "row")


def _part(head: str | None, message: str) -> Iterator[str]:
    head, start = head or "", 0
    for count, seam in enumerate(_SEAMS.finditer(message)):
        before = message[start : seam.start()]
        if count >= MAX_RECORDS_PER_LINE or (seam[0] not in "\r\n" and is_quoted(before)):
            break
        if head or before:
            yield head + before
        head, start = "", seam.end() if seam[0] in "\r\n" else seam.start()
    if head or start == 0 or start < len(message):
        yield head + message[start:]
