"""Every format carries its own proof."""

import polars as pl
import pytest

from logscope_parsers import registry
from logscope_parsers.text.prefixes import read_prefixes
from tests.parsing import parse


def cases(formats):
    return [
        pytest.param(text, expected, id=f"{known.name}-{at}")
        for known in formats
        for at, (text, expected) in enumerate(known.samples.items())
    ]


@pytest.mark.parametrize(("text", "expected"), cases(registry.TEXT))
def test_a_sample_gives_a_row_with_its_values(text, expected):
    tables = parse(text + "\n")
    rows = [
        {key: row[key] for key in expected}
        for name, frame in tables.items()
        if name not in ("lines", "stretches") and set(expected) <= set(frame.columns)
        for row in frame.to_dicts()
    ]
    assert expected in rows


@pytest.mark.parametrize(("text", "expected"), cases(registry.PREFIXES))
def test_a_prefix_sample_is_read_whole(text, expected):
    [row] = read_prefixes(pl.DataFrame({"body": [text + "hello"]})).to_dicts()
    assert row["message"] == "hello"
    assert {key: row[key] for key in expected} == expected


def test_formats_have_samples_and_names_of_their_own():
    formats = [*registry.TEXT, *registry.PREFIXES]
    assert [known.name for known in formats if not known.samples] == []
    for kind in (registry.TEXT, registry.PREFIXES, registry.DOCUMENTS):
        names = [known.name for known in kind]
        assert len(names) == len(set(names))
