"""Tables of responses, of counts of them, or of throughput: as CSV, or pasted as Markdown."""

import re
from itertools import islice

from logscope_parsers.deferred import re_compile
from logscope_parsers.errors import NO_USABLE_COLUMN, BadInput
from logscope_parsers.formats import DocumentFormat
from logscope_parsers.frames import Output
from logscope_parsers.reading.document import HEAD_BYTES, Document, decode
from logscope_parsers.reading.lines import lines
from logscope_parsers.responses import recognising, tables, values
from logscope_parsers.responses.experiments import is_count, is_throughput, throughput_key
from logscope_parsers.responses.records import TEXT_KEYS, Record
from logscope_parsers.responses.response import Unreadable
from logscope_parsers.responses.storing import tabulate
from logscope_parsers.responses.tables import BAR, JUDGED, Header
from logscope_parsers.wrappers.exports import csv_header

_HEAD_LINES, _SAMPLE = 200, 50
_HEADER_WORDS = ("text", "response", "completion", "corrupt", "throughput", "tok", "tps")
_STAMPED = re_compile(r".{0,120}?\d\d:\d\d:\d\d")  # a log line, which no table starts with
_TIME_OUTSIDE_TABLES = re_compile(r"^(?![ \t]*\|).*\d\d:\d\d:\d\d", re.MULTILINE)
_PLAIN_HEADER = re_compile(r'"?\w*"?(?:[,;\t]"?\w+"?)+[\r\n]')


def is_named_csv(document: Document) -> bool:
    return document.name.lower().endswith((".csv", ".tsv"))


def _head(document: Document) -> list[str]:
    text = document.head_text
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text.split("\n", _HEAD_LINES)[:_HEAD_LINES]


def _is_usable(header: Header) -> bool:
    """Whether a header names a known column. In Markdown, `text` is too common to count."""
    judged = {"corrupt"} if header.separator == BAR else JUDGED
    return not judged.isdisjoint(header.keys) or is_throughput(header.keys)


def _usable_headers(document: Document) -> list[Header]:
    return list(filter(_is_usable, tables.headers(_head(document), _may_be_header)))


def _may_be_header(line: str) -> bool:
    """A cheap test for a header, since it runs on the first lines of every log."""
    if line.count("=") > 2 or _STAMPED.match(line):
        return False
    lower = line.lower()
    return any(word in lower for word in _HEADER_WORDS)


def _header(document: Document) -> Header | None:
    usable = _usable_headers(document)
    # A title of one word is no header, if a wider one follows.
    return next((header for header in usable if header.width > 1), usable[0] if usable else None)


def _widest(document: Document) -> Header:
    return max(tables.headers(_head(document)), key=lambda header: header.width)


def _sample(document: Document, header: Header) -> list[Record]:
    found = islice(tables.entries(_head(document), header), _SAMPLE)
    return [one[1] for one in found if not isinstance(one, Unreadable)]


def _certain_header(document: Document) -> Header | None:
    """The header of a file that is named as a table, or can be nothing else."""
    if is_named_csv(document):
        return _header(document)
    if _STAMPED.match(document.head_text):
        return None
    header = _header(document)
    return header if header and _is_real_header(header, document) else None


def is_note(document: Document) -> bool:
    """Whether a document is short and no log. A log that prints a table is still read as a log."""
    return len(document.head) < HEAD_BYTES and not _TIME_OUTSIDE_TABLES.search(document.head_text)


def _is_real_header(header: Header, document: Document) -> bool:
    """Rule out a line that merely has "text" or "throughput" between two commas."""
    if header.separator == BAR:
        return is_note(document)
    sample = _sample(document, header)
    if is_throughput(header.keys):
        rates = [values.amount(text) for text in _throughputs(sample, header)]
        return is_note(document) and header.width > 1 and bool(rates) and None not in rates
    is_plain = header.line_no == 1 and _PLAIN_HEADER.match(document.head_text)
    return bool(is_plain) or any(map(is_count, sample))


def _throughputs(rows: list[Record], header: Header) -> list[str]:
    return [row[key] for row in rows] if (key := throughput_key(header.keys)) else []


def _holds_throughput(document: Document) -> bool:
    header = _certain_header(document)
    return bool(header and is_throughput(header.keys) and not csv_header(document.head_text))


def _holds_responses(document: Document) -> bool:
    if header := _certain_header(document):
        sample = _sample(document, header)
        return not sample or recognising.are_responses(sample, document)
    if not is_named_csv(document) or csv_header(document.head_text):
        return False
    # It is claimed only to be told what was looked for. An exported log is left to be read as one.
    sample = _sample(document, _widest(document))
    return bool(sample) and not any(map(recognising.is_log, sample))


def _parse(document: Document) -> Output:
    header = _header(document)
    if header is None:
        has = ", ".join(key[:30] for key in _widest(document).keys[:8])
        raise BadInput(
            f"{NO_USABLE_COLUMN}. Looked for `text`, `corrupt`, `trials` and `corrupt`, or "
            f"`throughput`; found {has}"
        )
    for key in filter(None, (*JUDGED, "trials", throughput_key(header.keys))):
        if header.keys.count(key) > 1:
            raise BadInput(f"line {header.line_no} has two columns called `{key}`")
    if not set(TEXT_KEYS).isdisjoint(header.keys):
        _require_unicode(document)
    if is_throughput(header.keys):
        require_one_scale(_throughputs(_sample(document, header), header))
    yield from tabulate(tables.entries(lines(document), header), document.name)
    if header.separator == BAR:
        _require_no_other_table(document, header)


def _require_unicode(document: Document) -> None:
    """Refuse a legacy encoding, whose accents would read as U+FFFD and be blamed on the model."""
    try:
        for _ in decode(document.blocks(), "strict"):
            pass
    except UnicodeDecodeError as error:
        is_cut = error.reason == "unexpected end of data"  # the file ends within a character
        if error.encoding == "utf-8" and not is_cut:
            raise BadInput(
                "it is not UTF-8, so its text would seem garbled; save it as UTF-8"
            ) from None
    except BadInput:
        return  # what precedes the damage is still read


def require_one_scale(written: list[str]) -> None:
    """Refuse ambiguous numbers: beside `998` or `998,5`, `1.002` is likely a thousand and two."""
    doubtful = [text for text in written if re.fullmatch(r"\s*[1-9]\d{0,2}[.,]\d{3}\s*", text)]
    has_comma = any(re.search(r",(\d\d?|\d{4,})\s*$|\d{4},", text) for text in written)
    is_whole = not any("." in text for text in written if text not in doubtful)
    for text in doubtful:
        if has_comma or ("." in text and is_whole and any(map(values.whole, written))):
            raise BadInput(
                f"the throughput {text.strip()!r} can be read in two ways; write it with a decimal "
                "point and no thousands separator"
            )


def _require_no_other_table(document: Document, read: Header) -> None:
    """Refuse a second table, since only the headings between tables say what each describes."""
    for header in _usable_headers(document):
        if header.separator == BAR and header.line_no > read.line_no:
            raise BadInput(f"line {header.line_no} starts a second table; give each its own file")


FORMATS = (
    DocumentFormat("benchmark table", "benchmark", _holds_throughput, _parse),
    DocumentFormat("responses table", "responses", _holds_responses, _parse),
)
