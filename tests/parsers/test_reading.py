import gzip
import json
import string

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from logscope_parsers.errors import BadInput
from logscope_parsers.reading import masking, pieces
from logscope_parsers.reading.document import Document
from logscope_parsers.reading.masking import MASK, mask, mask_setting
from logscope_parsers.reading.pieces import Cutter
from logscope_parsers.reading.reprs import fields
from logscope_parsers.reading.rewriting import mask_line
from logscope_parsers.text.lines import split_lines

NAMES = ["api_key", "admin_api_key", "HF_TOKEN", "password", "AWS_SECRET_ACCESS_KEY", "api-key"]
QUOTED = [
    lambda k, v: f"Args(a=1, {k}={v!r}, port=7)",
    lambda k, v: f"{ {k: v, 'port': 7}!r}",
    lambda k, v: json.dumps({k: v, "port": 7}),
    lambda k, v: json.dumps({"m": json.dumps({k: v}), "port": 7}),
    lambda k, v: f"{['serve', f'--{k}', v, '--port']!r}",
    lambda k, v: f"{k}={[v, v]!r} port=7",
]
BARE = ["{}={} port=7", "{}: {} port: 7", "serve --{} {} --port 7", "+ export {}={} PORT=7"]
# Every secret is spelled with letters that nothing around it has.
secrets = st.text(" ,'\"\\(){}[]=:é", max_size=6).map(lambda inner: f"QQ{inner}ZZ")
words = st.text(string.digits + "-_./+=", max_size=8).map(lambda inner: f"QQ{inner}ZZ")
SOUP = [*NAMES, *"=:'\"\\ ,()[]{}x", "--", "Bearer ", "://", "@", "hf_", "a" * 30, "None", MASK]
SOUP += ["token", "token: ", "7", "a1b2c3"]
soup = st.lists(st.sampled_from(SOUP), max_size=14).map("".join)


@settings(max_examples=300)
@given(st.sampled_from(NAMES), secrets, st.sampled_from(QUOTED), st.integers(0, 80))
def test_a_quoted_secret_is_masked_even_if_the_line_is_cut(name, secret, form, cut):
    line = form(name, secret)
    for text in (line, line[:cut]):
        assert "Q" not in mask(text) and "Z" not in mask(text)
    assert "port" in mask(line)


@settings(max_examples=100)
@given(st.sampled_from(NAMES), words, st.sampled_from(BARE))
def test_a_bare_secret_is_masked_and_nothing_else(name, secret, form):
    assert mask(form.format(name, secret)) == form.format(name, MASK)


@settings(max_examples=200)
@given(st.lists(soup, min_size=1, max_size=10))
def test_the_trigger_finds_every_line_that_masking_changes(texts):
    found = pl.Series(texts).str.contains(masking.TRIGGER)
    assert all(hit or mask(text) == text for hit, text in zip(found, texts, strict=True))


@settings(max_examples=100)
@given(st.sampled_from(NAMES), secrets, st.sampled_from(QUOTED), st.integers(1, 3))
def test_a_line_of_json_stays_valid_and_is_masked_once(name, secret, form, depth):
    line = form(name, secret)
    for _ in range(depth):
        line = json.dumps({"log": line})
    masked = mask_line(line)
    assert "Q" not in masked and list(json.loads(masked)) == ["log"]
    assert mask_line(masked) == masked


@pytest.mark.parametrize(
    "line",
    [
        "max_total_tokens=7, eos_token='</s>'",
        "api_key=None, x=1",
        "TOKENS_PER_TOKEN=2",
        "a://b/c@d",
    ],
)
def test_what_is_no_secret_stays(line):
    assert mask(line) == line


def test_secrets_are_known_by_shape_and_by_a_separate_key():
    assert mask("s3://me:QQZZ@host Bearer QQQQZZZZ") == f"s3://me:{MASK}@host Bearer {MASK}"
    assert mask_setting("storage.api_key", "QQ") == MASK
    assert mask_setting("tp_size", "8") == "8"


keys = st.from_regex(r"[a-z][a-z_]{0,5}", fullmatch=True)
scalars = st.none() | st.booleans() | st.integers() | st.text("a ,=()[]{}<>:", max_size=8)
values = scalars | st.lists(scalars, max_size=3)
objects = st.dictionaries(keys, values, min_size=1, max_size=5)


def printed(values, separator=", "):
    return separator.join(f"{key}={value!r}" for key, value in values.items())


@settings(max_examples=100)
@given(objects)
def test_fields_come_back_from_every_way_of_printing(values):
    expected = {key: str(value) for key, value in values.items()}
    for text in (f"Args({printed(values)})", repr(values), printed(values, " ")):
        assert fields(text) == expected
    nested = fields(f"Args(inner=Config({printed(values)}), mode=<Mode.X: 2>)")
    assert nested == {f"inner.{k}": v for k, v in expected.items()} | {"mode": "<Mode.X: 2>"}


@settings(max_examples=100)
@given(objects, st.integers(5, 90))
def test_a_cut_object_gives_no_wrong_value(values, cut):
    text = f"Args({printed(values)})"
    assert fields(text[:cut]).items() <= fields(text).items()


def test_deep_nesting_stops_at_the_limit():
    [key] = fields("A(" + "a=A(" * 5000 + ")" * 5001)
    assert key.count(".") == 8


@pytest.fixture
def near_borders(monkeypatch):
    monkeypatch.setattr(pieces, "BEFORE_BYTES", 7)
    monkeypatch.setattr(pieces, "AFTER_BYTES", 9)


def in_blocks(data, size):
    return [data[start : start + size] for start in range(0, len(data), size)]


texts = st.text("ab\n\n^xé", min_size=1, max_size=120)


@given(texts, st.integers(1, 40), st.integers(1, 40))
def test_each_line_is_owned_once_under_its_number(near_borders, text, piece_bytes, block_bytes):
    cutter = Cutter(1, piece_bytes)
    lines = split_lines(list(cutter.pieces(in_blocks(text.encode(), block_bytes))))
    numbered = list(enumerate(text.removesuffix("\n").split("\n"), 1))
    assert lines.filter("own").select("line_no", "text").rows() == numbered
    assert set(lines.select("line_no", "text").rows()) == set(numbered)
    assert cutter.lines == len(numbered)


@given(texts, texts, st.integers(1, 40))
def test_a_grown_text_is_cut_as_before(near_borders, text, more, piece_bytes):
    first, second = Cutter(1, piece_bytes), Cutter(1, piece_bytes)
    before = list(first.pieces([text.encode()]))
    after = list(second.pieces([text.encode(), more.encode()]))
    assert after[: len(before) - 1] == before[:-1]
    assert after[len(before) - 1].first_line == first.resume_line


@given(texts, texts, st.integers(1, 40))
def test_a_cutter_goes_on_from_a_bookmark(near_borders, text, more, piece_bytes):
    first, resumed, whole = (Cutter(1, piece_bytes) for _ in range(3))
    earlier, grown = list(first.pieces([text.encode()])), (text + more).encode()
    resumed.resume(first.bookmark)
    later = list(resumed.pieces([grown[first.bookmark.text_bytes :]]))
    assert earlier[:-1] + later == list(whole.pieces([grown]))
    assert (resumed.digest, resumed.text_bytes) == (whole.digest, whole.text_bytes)


def test_a_line_past_the_limit_costs_only_itself(monkeypatch):
    monkeypatch.setattr(pieces, "MAX_LINE_BYTES", 50)
    cutter = Cutter(1)
    lines = split_lines(list(cutter.pieces(in_blocks(b"a\n" + b"x" * 500 + b"\nb\n", 10))))
    assert lines["text"][::2].to_list() == ["a", "b"]
    assert "limit" in lines["text"][1] and "longer than the limit" in cutter.error


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_is_decoded_and_decompressed(tmp_path, encoding):
    (tmp_path / "a.gz").write_bytes(gzip.compress("é\n".encode(encoding)))
    assert Document(str(tmp_path / "a.gz")).text(10) == "é\n"


def test_cut_compressed_data_names_the_cause(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"line\n" * 1000)[:-12])
    with pytest.raises(BadInput, match="truncated"):
        Document(str(tmp_path / "a.gz")).text(10**6)
