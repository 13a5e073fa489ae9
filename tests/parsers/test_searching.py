"""The search of many messages finds exactly what a plain search finds."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logscope_parsers.reading import masking
from logscope_parsers.text import _ANY_TRIGGER
from logscope_parsers.text.patterns import alternatives
from logscope_parsers.text.searching import contain

FILLER = [f'10.0.0.1:{port} - "GET /health HTTP/1.1" 200 é' for port in range(5000)]


def test_alternatives_are_parted_only_at_the_top():
    assert alternatives(r"a(?:b|c)+|[|]\||d{1,2}") == ["a(?:b|c)+", r"[|]\|", "d{1,2}"]


@pytest.mark.parametrize("pattern", [_ANY_TRIGGER, masking.SHAPE_TRIGGER], ids=["rare", "shape"])
@settings(max_examples=2)
@given(data=st.data())
def test_each_alternative_is_found_with_its_own_digits_only(pattern, data):
    readable = (one.replace("(?i-u:", "(?i:") for one in alternatives(pattern))
    hits = [data.draw(st.from_regex(one, fullmatch=True)) for one in readable]
    others = [hit.translate(str.maketrans("0123456789", "7890123456")) for hit in hits]
    texts = pl.Series([*others, *FILLER, *hits])
    for _ in ("new", "remembered"):
        assert contain(texts, pattern)[0].equals(texts.str.contains(pattern))


@pytest.mark.parametrize("pattern", ["health", "1:49[0-9]{2} "])
@pytest.mark.parametrize("letters", [False, True])
def test_a_pattern_of_one_kind_among_few_or_many_distinct_messages(pattern, letters):
    texts = pl.Series(["other", *(chr(256 + at) * letters + x for at, x in enumerate(FILLER))])
    assert contain(texts[1:], pattern)[0].equals(texts[1:].str.contains(pattern))
    assert not contain(texts, pattern)[0][0]
