"""A format must get every record that holds its trigger."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logscope_parsers import registry
from logscope_parsers.reading import masking
from logscope_parsers.text.patterns import words_of
from logscope_parsers.text.rare import TRIGGER
from logscope_parsers.text.split_records import BOUNDARY
from tests.parsing import parse


@pytest.mark.parametrize(
    ("trigger", "words", "exact"),
    [
        (r"Cache flushed|\.size\(\)=", ["Cache flushed", ".size()="], True),
        (r"\| (?:A|B[)|]) tail", [" tail"], False),
        (r"Session \S+ ended|colou?r", ["Session ", "colo"], False),
        (r"F[0-9]{4} at|[a-z]+", [" at", ""], False),
    ],
)
def test_the_plain_words_of_a_trigger(trigger, words, exact):
    assert words_of(trigger) == (words, exact)


@pytest.mark.parametrize("trigger", sorted({known.trigger for known in registry.TEXT}))
@settings(max_examples=8)
@given(data=st.data())
def test_a_text_with_the_trigger_has_one_of_its_words(trigger, data):
    text = data.draw(st.from_regex(trigger, fullmatch=True))
    assert any(word in text for word in words_of(trigger).words)


def test_samples_are_read_among_many_distinct_hits():
    samples = "".join(f"{text}\n" for known in registry.TEXT for text in known.samples)
    hits = "".join(f"[2026-01-02 03:04:05] Capture {at} {'x' * 80}\n" for at in range(500))
    few, many = parse(samples + hits[:200]), parse(samples + hits)
    for name in few.keys() - {"lines", "stretches"}:
        assert many[name].equals(few[name]), name


def test_no_trigger_holds_a_unicode_class():
    """All triggers make one automaton. One such class outgrows its cache, and slows it sixfold."""
    assert re.findall(r".{0,20}\\[wWdDsS]", f"{masking.TRIGGER}|{BOUNDARY}|{TRIGGER}") == []
