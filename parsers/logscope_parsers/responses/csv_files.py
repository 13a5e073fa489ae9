"""Responses, or counts of them, as a table with commas, semicolons or tabs between its cells."""

import codecs
import csv
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from logscope_parsers.errors import BadInput
from logscope_parsers.formats import DocumentFormat
from logscope_parsers.frames import Output
from logscope_parsers.reading.document import Document
from logscope_parsers.responses import reading
from logscope_parsers.responses.counts import is_total
from logscope_parsers.responses.records import TEXT_KEYS, Record
from logscope_parsers.responses.response import Unreadable
from logscope_parsers.responses.storing import Numbered, tabulate
from logscope_parsers.wrappers.exports import csv_header

_SEPARATORS = ",;\t"
_HEADER_WITHIN = 20  # lines; a title may stand above it
_USABLE = frozenset({*TEXT_KEYS, "corrupt"})
_STAMPED = re.compile(r"\[\d{4}-\d\d-\d\d \d\d:")  # a log line, which no table starts with
_USABLE_WORD = re.compile("|".join(sorted(_USABLE)).replace("_", "."), re.IGNORECASE)
_PLAIN_HEADER = re.compile(r'"?\w*"?(?:[,;\t]"?\w+"?)+[\r\n]')
_VARIABLE = re.compile(r"(SGLANG|SGL|VLLM|NCCL|CUDA|TORCH|PYTORCH|TRTLLM|TLLM|UCX)_(?!GRAPHS?$)\w+")


class _Header(NamedTuple):
    line_no: int
    separator: str
    keys: list[str]


def _is_named_csv(document: Document) -> bool:
    return document.name.lower().endswith((".csv", ".tsv"))


def _head(document: Document) -> list[str]:
    return re.split(r"\r\n|\r|\n", document.head_text, maxsplit=200)[:200]


def _headers(document: Document) -> Iterator[_Header]:
    """Every way to read one of the first lines as a header."""
    for line_no, line in enumerate(_head(document)[:_HEADER_WITHIN], 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            shouted = not any(cell.strip() in _USABLE or cell.istitle() for cell in cells)
            yield _Header(line_no, separator, [_key(cell.strip(), shouted) for cell in cells])


def _key(cell: str, shouted: bool) -> str:
    """A variable keeps its name, and any other column gets a snake_case one."""
    if _VARIABLE.fullmatch(cell) or (cell.isupper() and "_" in cell and not shouted):
        return cell
    return re.sub(r"[\s-]+", "_", cell.lower().lstrip("-"))


def _header(document: Document) -> _Header | None:
    usable = [header for header in _headers(document) if not _USABLE.isdisjoint(header.keys)]
    # A title of one word is no header, if a wider one follows.
    return next((h for h in usable if sum(map(bool, h.keys)) > 1), usable[0] if usable else None)


def _widest(document: Document) -> _Header:
    return max(_headers(document), key=lambda header: sum(map(bool, header.keys)))


def _recognise(document: Document) -> bool:
    named = _is_named_csv(document)
    opening = document.head_text[:2048]
    if not named and (_STAMPED.match(opening) or not _USABLE_WORD.search(opening)):
        return False
    header = _header(document)
    if not named and not (header and _is_surely_a_header(header, document)):
        return False
    found = islice(_rows(iter(_head(document)), header or _widest(document)), 50)
    sample = [one[1] for one in found if not isinstance(one, Unreadable)]
    if header:
        return not sample or reading.are_responses(sample, document)
    # It is claimed only to be told what was looked for. An exported log is left to be read as one.
    is_log = csv_header(document.head_text) or any(map(reading.is_log, sample))
    return bool(sample) and not is_log


def _is_surely_a_header(header: _Header, document: Document) -> bool:
    """A line of a log may hold the word "text" between two commas."""
    plain = header.line_no == 1 and _PLAIN_HEADER.match(document.head_text)
    return bool(plain) or {"trials", "corrupt"} <= set(header.keys)


def _parse(document: Document) -> Output:
    header = _header(document)
    if header is None:
        has = ", ".join(key[:30] for key in _widest(document).keys[:8])
        raise BadInput(
            "it has no usable column. Looked for `text`, `corrupt`, or `trials` and `corrupt`; "
            f"found {has}"
        )
    if twice := next((key for key in (*_USABLE, "trials") if header.keys.count(key) > 1), None):
        raise BadInput(f"line {header.line_no} has two columns called `{twice}`")
    if "trials" not in header.keys:
        _require_unicode(document)
    return tabulate(_rows(reading.lines(document), header), document.name)


def _require_unicode(document: Document) -> None:
    """In a legacy encoding, every accent would be read as U+FFFD and blamed on the model."""
    if document.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for block in document.blocks():
            decoder.decode(block)
    except UnicodeDecodeError:
        raise BadInput(
            "it is not UTF-8, so its text would seem garbled; save it as UTF-8"
        ) from None
    except BadInput:
        return  # what precedes the damage is still read


def _rows(lines: Iterator[str], header: _Header) -> Iterator[Numbered | Unreadable]:
    csv.field_size_limit(reading.MAX_LINE_CHARS)
    body = (line + "\n" for line in islice(lines, header.line_no, None))
    reader = csv.reader(body, delimiter=header.separator, skipinitialspace=True, strict=True)
    while True:
        line_no = header.line_no + reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            yield Unreadable(line_no, f"the row is torn, or its quotes do not pair ({error})")
            continue
        if one := _row(cells, header.keys, line_no):
            yield one


def _row(cells: list[str], keys: list[str], line_no: int) -> Numbered | Unreadable | None:
    filled = [at for at, cell in enumerate(cells) if cell.strip() not in ("", "-")]
    if not filled or (
        cells[0].startswith(("#", "```")) and filled == [0] and keys[0] not in _USABLE
    ):
        return None
    first = filled[0]
    if is_total(cells[first]) and keys[first : first + 1] != ["text"]:
        return None
    if all(cell.strip().lower() == key.lower() for cell, key in zip(cells, keys, strict=False)):
        return None  # the header again, where files were joined
    if filled[-1] >= len(keys) or _USABLE.isdisjoint(keys[: len(cells)]) != _USABLE.isdisjoint(
        keys
    ):
        return Unreadable(line_no, f"the row has {len(cells)} cells, and the header {len(keys)}")
    record: Record = dict.fromkeys(keys, "") | dict(zip(keys, cells, strict=False))
    return line_no, record


CSV_RESPONSES = DocumentFormat("responses table", "responses", _recognise, _parse)
