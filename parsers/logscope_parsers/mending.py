"""Mends the few lines that need it: masks their secrets and parts records that were glued."""

from collections.abc import Iterator

import polars as pl
import regex

from logscope_parsers.engines.quoting import is_quoted
from logscope_parsers.prefixes import GLUED, READ, read_prefixes
from logscope_parsers.reading import masking, rewriting

_SEAM = rf"[\r\n]|{GLUED}"
TRIGGER = f"{masking.TRIGGER}|{_SEAM}"
MAX_RECORDS_PER_LINE = 10_000
_SEAMS = regex.compile(_SEAM)


def mask(lines: pl.DataFrame, rare: pl.Series) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The lines with their secrets masked, and `row` and `text` of those that changed.

    Only the `rare` lines are searched, but one of them may announce a secret on the next.
    """
    messages, rows, texts = (lines.get_column(name) for name in ("message", "row", "text"))
    suspects = rare.arg_true()
    suspects = suspects.filter(messages.gather(suspects).str.contains(masking.TRIGGER))
    edits: dict[int, str] = {}
    for at, message in zip(suspects, messages.gather(suspects), strict=True):
        if at not in edits and (masked := masking.mask(message)) != message:
            edits[at] = masked
        following = (messages[later] for later in range(at + 1, lines.height))
        edits.update(enumerate(masking.mask_following(message, following), at + 1))
    positions = sorted(edits)
    rewritten = [rewriting.rewritten(texts[at], messages[at], edits[at]) for at in positions]
    changed = pl.DataFrame(
        {"row": [rows[at] for at in positions], "text": rewritten},
        {"row": pl.UInt32, "text": pl.String},
    )
    if edits:
        lines = lines.with_columns(
            messages.clone().scatter(positions, [*map(edits.get, positions)])
        )
    return lines, changed


def unglue(hits: pl.DataFrame) -> pl.DataFrame:
    """Give each record its own row, where a progress bar or another writer shares its line."""
    glued = hits.get_column("message").str.contains(_SEAM)
    if not glued.any():
        return hits
    lines = hits.filter(glued)
    bodies = [list(_part(*row)) for row in lines.select("head", "message").iter_rows()]
    parts = (
        lines.rename({name: f"line_{name}" for name in READ})
        .with_columns(body=pl.Series(bodies, dtype=pl.List(pl.String)))
        .explode("body")
        .with_columns(item=pl.int_range(pl.len(), dtype=pl.Int32).over("row"))
    )
    parts = read_prefixes(parts).with_columns(ts=pl.coalesce("ts", "line_ts"))
    return pl.concat([hits.filter(~glued), parts.select(hits.columns)]).sort("row", "item")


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
