"""Hands the records that hold a trigger to the formats that asked for them.

polars keeps only 32 compiled patterns for a thread, and ours take tens of milliseconds to compile
again. So triggers are looked for as plain words wherever that is possible.
"""

import polars as pl

from logscope_parsers import registry
from logscope_parsers.formats import CARRIED, Context, LineFormat
from logscope_parsers.frames import Output, Row, distinct_texts, from_rows
from logscope_parsers.text.patterns import words_of

TRIGGER = "|".join(dict.fromkeys(known.trigger for known in registry.TEXT))

_LONG_CHARS = 30_000


def parse_rare(hits: pl.DataFrame, context: Context) -> Output:
    if hits.is_empty():
        return
    messages, places = distinct_texts(hits.get_column("message"))
    seen = _words_in(messages.str.join("\n"))
    rows: list[Row] = []
    for known in registry.TEXT:
        words, exact = words_of(known.trigger)
        if not (present := [word for word in words if word in seen]):
            continue
        holds = (
            messages.str.contains_any(present) if exact else messages.str.contains(known.trigger)
        )
        if not holds.any():
            continue
        mine = hits.filter(holds.gather(places))
        if isinstance(known, LineFormat):  # they share their frames, which have a fixed cost
            rows += known.rows(mine, context)
        else:
            yield from known.parse(mine, context)
    yield from from_rows(rows, **CARRIED)


def _words_in(joined: pl.Series) -> set[str]:
    """The triggers' words that a single text holds. A search for all at once is slow to set up."""
    text = joined.item()
    words = {word for known in registry.TEXT for word in words_of(known.trigger).words}
    if len(text) < _LONG_CHARS:
        return {word for word in words if word in text}
    common = {word for word in words if len(word) < 3}  # listing each place would take long
    found = joined.str.extract_many(list(words - common), overlapping=True).explode().unique()
    return {*found.drop_nulls(), *(word for word in common if word in text)}
