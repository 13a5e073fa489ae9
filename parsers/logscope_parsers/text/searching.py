"""Searches many messages quickly: those that differ only in their digits are searched once."""

from functools import cache

import polars as pl
import regex

from logscope_parsers.text.patterns import alternatives

_MANY_LINES = 4096  # from this many lines on, it pays to load numpy and pyarrow
_REMEMBERED_AT_ONCE = 2048
_REMEMBERED_CHARS = 2 << 20
_NOTHING = r"[^\s\S]"
_BLIND_TO_DIGITS = regex.compile(r"0-9|\{[0-9,]+\}")


def contain(texts: pl.Series, *patterns: str) -> list[pl.Series]:
    """For each pattern, what `str.contains` gives. A pattern has no anchor or flag of its own."""
    if len(texts) < _MANY_LINES:
        return [texts.str.contains(pattern) for pattern in patterns]
    zeroed = _zeroed(texts)
    distinct, results = zeroed.unique(), []
    for search in map(_search, patterns):
        found = texts.str.contains(search.for_some_digits)
        matching = search.matching(distinct)
        results.append(found | zeroed.is_in(matching.implode()) if len(matching) else found)
    return results


def _zeroed(texts: pl.Series) -> pl.Series:
    """The texts with a 0 in place of each digit."""
    import numpy as np
    import pyarrow as pa

    array = texts.to_arrow()
    validity, offsets, data = array.buffers()
    text = np.frombuffer(data, np.uint8)
    values = text - np.uint8(ord("0"))
    values *= values < 10
    buffers = [validity, offsets, pa.py_buffer(np.subtract(text, values, out=values))]
    return pl.Series(pa.Array.from_buffers(array.type, len(array), buffers, offset=array.offset))


class _Search:
    """A pattern in two halves: the alternatives that treat all digits alike, and the others."""

    def __init__(self, pattern: str) -> None:
        alike: list[str] = []
        others: list[str] = []
        for alternative in alternatives(pattern):
            names_a_digit = regex.search("[0-9]", _BLIND_TO_DIGITS.sub("", alternative))
            (others if names_a_digit else alike).append(alternative)
        self.for_some_digits = "|".join(others) or _NOTHING
        self._for_any_digits = "|".join(alike) or _NOTHING
        self._answers: dict[str, bool] = {}

    def matching(self, zeroed: pl.Series) -> pl.Series:
        """Answers are remembered, since polars builds its automaton anew for every search."""
        if len(zeroed) > _REMEMBERED_AT_ONCE or zeroed.str.len_bytes().sum() > _REMEMBERED_CHARS:
            return zeroed.filter(zeroed.str.contains(self._for_any_digits))
        texts, answers = zeroed.to_list(), self._answers
        if new := [text for text in texts if text not in answers]:
            found = pl.Series(new).str.contains(self._for_any_digits)
            answers = answers | dict(zip(new, found, strict=True))  # a copy, as threads share it
            self._answers = answers if sum(map(len, answers)) < _REMEMBERED_CHARS else {}
        return pl.Series([text for text in texts if answers[text]], dtype=pl.String)


_search = cache(_Search)
