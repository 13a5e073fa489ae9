"""Masks the secrets in a frame of lines."""

from functools import cache

import polars as pl

from logscope_parsers.reading import masking, rewriting
from logscope_parsers.text.searching import contain


def mask_secrets(
    lines: pl.DataFrame, rare: pl.Series, has_shape: pl.Series
) -> tuple[pl.DataFrame, dict[int, str]]:
    """Return the lines with secrets masked, and by `row` the whole text of those that changed.

    Only the `rare` lines are searched for names, but one may announce a secret on the next line.
    `has_shape` tells which lines hold the trigger of a secret's shape.
    """
    messages = lines.get_column("message")
    named = rare.arg_true().filter(*contain(messages.filter(rare), masking.NAME_TRIGGER))
    shaped = set(has_shape.arg_true())
    if not (suspects := sorted({*named, *shaped})):
        return lines, {}
    # Every rank prints the same long line of arguments.
    mask_all, mask_named = cache(masking.mask), cache(masking.mask_named)
    edits: dict[int, str] = {}
    for at, message in zip(suspects, messages.gather(suspects), strict=True):
        mask_once = mask_all if at in shaped else mask_named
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
