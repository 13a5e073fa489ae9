"""The JSON that Prometheus answers to `query_range` and `query`, read one series at a time."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from logscope_parsers.deferred import re_compile
from logscope_parsers.errors import BadInput
from logscope_parsers.formats import DocumentFormat
from logscope_parsers.metrics.samples import Sample, Unreadable, describe, frames
from logscope_parsers.metrics.times import unix_micros
from logscope_parsers.reading.document import Document
from logscope_parsers.schemas.metrics import FROM_SAMPLE

_LONGEST_SERIES_CHARS = 32 << 20  # Prometheus gives at most 11,000 points, or about 1 MB
_OPENING_CHARS = 1 << 10  # that may lie across two blocks
_SERIES = re_compile(r'\{\s*"metric"\s*:\s*\{')
_ANSWER = re_compile(r'"resultType"\s*:\s*"(?:matrix|vector)"|"values?"\s*:[\s\[]+[\d.]+,\s*"')
_LAST_POINT = re_compile(r'.*"\s*\]', re.DOTALL)
_CUT = "the answer is cut: its later points and series are missing"


def _recognise(document: Document) -> bool:
    text = document.head_text
    is_json = re.match(r'\s*(?:\[\s*)?\{\s*"', text)
    return bool(is_json and '"metric"' in text and _SERIES.search(text) and _ANSWER.search(text))


def _each_series(document: Document) -> Iterator[dict[str, Any] | None]:
    """The objects of `result`, and then None if the file is cut."""
    decoder = json.JSONDecoder()
    text, position, next_try = "", 0, 0
    blocks = document.text_blocks()
    more = True
    while more:
        block = next(blocks, None)
        more = block is not None
        text, position = text[position:] + (block or ""), 0
        if more and len(text) < next_try:
            continue
        while opening := _SERIES.search(text, position):
            try:
                series, position = decoder.raw_decode(text, opening.start())
            except ValueError:
                position = opening.start()
                break
            yield series
        if not opening:
            position = max(position, len(text) - _OPENING_CHARS)
        # A series that is not yet whole is tried again at twice the length, so time stays linear.
        next_try = 2 * (len(text) - position)
        if next_try > 2 * _LONGEST_SERIES_CHARS:
            raise BadInput(
                f"a series is damaged, or over {_LONGEST_SERIES_CHARS:,} characters long"
            )
    if opening and (whole_points := _LAST_POINT.match(text, position)):
        with suppress(ValueError):
            yield json.loads(whole_points[0] + "]}")
    if opening or not text[position:].lstrip().startswith("]"):
        yield None


def _samples(document: Document) -> Iterator[Sample | Unreadable]:
    for number, found in enumerate(_each_series(document), 1):
        if found is None:
            yield Unreadable(number, _CUT)
            continue
        try:
            labels = {key: str(value) for key, value in found["metric"].items()}
            series = describe(labels.pop("__name__", None), labels)
            points = found["values"] if "values" in found else [found["value"]]
            for item, (time, value) in enumerate(points):
                micros = unix_micros(float(time))
                yield Sample(number, item, 0, micros, FROM_SAMPLE, float(value), series)
        except (KeyError, TypeError, ValueError):
            yield Unreadable(number, "a series has points that are not a time and a number")


QUERY_ANSWER = DocumentFormat(
    "Prometheus query", "metrics", _recognise, lambda d: frames(_samples(d))
)
