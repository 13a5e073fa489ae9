"""The text of `/metrics`: one scrape, or many that were appended to one file.

The official client parses each series' name and labels. They repeat in every scrape, so its answer
is cached, and only the value is read anew.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath

from logscope_parsers.deferred import re_compile
from logscope_parsers.formats import DocumentFormat
from logscope_parsers.metrics.samples import Sample, Series, Unreadable, describe, frames
from logscope_parsers.metrics.times import time_in, unix_micros
from logscope_parsers.reading.document import Document
from logscope_parsers.reading.lines import lines
from logscope_parsers.schemas.metrics import FROM_HEADING, FROM_NAME, FROM_SAMPLE, TIME_IN_NAME

_LONGEST_LINE_CHARS = 1 << 14
_MOST_SERIES = 1 << 18  # that are remembered to tell where a scrape ends
_OPENING_CHARS = 1 << 12
_LEAST_SHARE = 0.5  # of a file's first lines, those that are samples or comments
_NUMBER = r"[-+]?(?:[0-9.]+(?:[eE][-+]?[0-9]+)?|(?i:nan|inf))"
_SAMPLE = re_compile(
    rf"(?P<series>[A-Za-z_:][\w:]*+(?: ?\{{(?:[^\"}}]++|\"(?:[^\"\\]++|\\.)*+\")*+\}})?)"
    rf"[ \t]+(?P<value>{_NUMBER})(?:[ \t]+(?P<time>[0-9.e+]+))?(?: # \{{.*)?"
)
_PROOF = re_compile(
    r"^[ \t]*(?:# TYPE [\w:]+ (?:counter|gauge|histogram|summary|untyped)\b"
    rf"|(?:[\w:]+\{{\w+=\".*\"\}}|[a-z]+:[a-z]+_\w+) {_NUMBER}(?: [0-9.]+)?\s*$)",
    re.MULTILINE,
)
_LOGGED = re_compile(r"\b(?:INFO|WARN|WARNING|ERROR|Traceback)\b|Error\b|^\[[^]]*\d:\d\d[^]]*\] \w")
_PART_OF_SAMPLE = re_compile(r"[A-Za-z]\w*[_:][a-zA-Z]|.*=\"")
_DESCRIPTION = ("# HELP", "# TYPE", "# UNIT")
_CUT = "the scrape is cut: its last line has no end, so that line's value is left out"


def _recognise(document: Document) -> bool:
    """A log into which a scrape was pasted stays a log, since its errors matter more."""
    if not _PROOF.search(document.head_text, 0, _OPENING_CHARS):
        return False
    texts = [text for line in document.head_text.splitlines() if (text := line.strip())]
    others = [text for text in texts if text[0] != "#" and not _SAMPLE.fullmatch(text)]
    if any(_LOGGED.search(text) for text in others if not _PART_OF_SAMPLE.match(text)):
        return False
    strays = [text for text in others if not time_in(text) and re.search("[A-Za-z]", text)]
    return len(strays) <= _LEAST_SHARE * len(texts)


@lru_cache(maxsize=1 << 15)
def _series(text: str) -> Series:
    from prometheus_client.parser import text_string_to_metric_families  # it is slow to import

    [family] = text_string_to_metric_families(f"{text} 0")
    return describe(family.samples[0].name, family.samples[0].labels)


class _Reader:
    """Reads lines in order, and keeps the number and the time of the current scrape."""

    def __init__(self, document: Document) -> None:
        folder = PurePosixPath(document.path).parent.name
        self._micros = time_in(document.name) or (
            time_in(folder) if TIME_IN_NAME.fullmatch(folder) else None
        )
        self._time_from = FROM_NAME if self._micros else None
        self._scrape = 0
        self._seen: set[str] = set()

    def read(self, line_no: int, text: str) -> Sample | Unreadable | None:
        if not text or text.startswith(_DESCRIPTION):
            return None
        if len(text) > _LONGEST_LINE_CHARS:
            return Unreadable(line_no, f"a line is over {_LONGEST_LINE_CHARS:,} characters long")
        found = _SAMPLE.fullmatch(text)
        if found and not _is_time_heading(found):
            try:
                return self._sample(line_no, *found.groups())
            except ValueError:
                return Unreadable(line_no, "a sample's labels, value or time cannot be read")
        if "{" not in text and (micros := time_in(text)):
            self._micros, self._time_from = micros, FROM_HEADING
            self._begin_scrape()
        elif _PART_OF_SAMPLE.match(text) and not text.startswith(("#", "$")):
            return Unreadable(line_no, "a sample is cut or damaged")
        return None

    def _sample(self, line_no: int, series: str, value: str, time: str | None) -> Sample:
        if series in self._seen:
            self._begin_scrape()
        if len(self._seen) < _MOST_SERIES:
            self._seen.add(series)
        when = (unix_micros(float(time)), FROM_SAMPLE) if time else (self._micros, self._time_from)
        return Sample(line_no, 0, self._scrape, *when, float(value), _series(series))

    def _begin_scrape(self) -> None:
        self._scrape += bool(self._seen)
        self._seen.clear()


def _is_time_heading(found: re.Match[str]) -> bool:
    """A line such as `timestamp 1767225600` has the shape of a sample."""
    return found["series"].lower().rstrip(":") in ("time", "timestamp", "ts", "date", "scrape")


def _samples(document: Document) -> Iterator[Sample | Unreadable]:
    reader = _Reader(document)
    last: Sample | None = None
    for line_no, line in enumerate(lines(document, keep_ends=True), 1):
        found = reader.read(line_no, line.strip())
        # Python's client ends a whole number with ".0". Any other value may have lost digits.
        is_whole = line.endswith(("\n", ".0", "NaN", "Inf"))
        if not is_whole and (found or line.strip()[:1].isalpha() or line.startswith(_DESCRIPTION)):
            yield Unreadable(line_no, _CUT)
            return
        if found:
            yield found
            last = found if isinstance(found, Sample) else None
    if last and _is_inner_bucket(last.series):
        yield Unreadable(last.line_no, "the scrape is cut: it ends inside a histogram")


def _is_inner_bucket(series: Series) -> bool:
    return (series.name or "").endswith("_bucket") and "Inf" not in series.labels


SCRAPES = DocumentFormat("Prometheus scrape", "metrics", _recognise, lambda d: frames(_samples(d)))
