"""Whole-document exports of log services, rewritten as one prefixed line for each entry."""

import csv
import io
from collections.abc import Iterator
from typing import Any

import msgspec
import polars as pl
import regex

from logscope_parsers.deferred import regex_compile
from logscope_parsers.errors import BadInput
from logscope_parsers.reading.document import Document
from logscope_parsers.wrappers.envelopes import ENVELOPES, read_times, text_at

MAX_EXPORT_CHARS = 512 << 20
_MESSAGES = tuple(dict.fromkeys(path for known in ENVELOPES for path in known.message))
_TIMES: tuple[str, ...] = (
    "timestamp",
    "@timestamp",
    "time",
    "tsns",
    "ts",
    "date",
    "__REALTIME_TIMESTAMP",
)
_TIMES += ("_time", "timegenerated", "timegenerated [utc]")
_NAMES = tuple(dict.fromkeys(path for known in ENVELOPES for path in known.names))
_NAMES += ("@logstream", "logstreamname", "podname", "instance", "host", "_HOSTNAME")
_HEADER_WITHIN = 10
_BLOCK_ROWS = 4096
_SCHEMA = dict.fromkeys(("stamp", "name", "message"), pl.String)

_ARRAY = regex_compile(r'\s*+(?:\[|\{\s*+"(?:events|entries|results)"\s*+:\s*+\[)\s*+[{\[]')
_LOKI = regex_compile(r'\s*+\{.{0,200}?"result"\s*+:\s*+\[\s*+\{\s*+"stream"', regex.S)
_JOURNAL = regex_compile(r'\{\r?\n.{0,8192}?^\t"__REALTIME_TIMESTAMP" :', regex.S | regex.M)
_ENTRY = regex_compile(r'"(?:textPayload|logName|logStreamName|@message|line|log|message)"\s*+[:,]')
_TIMED = regex_compile(r'"(?:@?timestamp|time|logName)"')
_MESSAGE_COLUMNS = ("@message", "message", "line", "textpayload", "log", "_raw", "logmessage")
_DATADOG = {"date", "service", "content"}  # `content` alone is more often a response

Entry = tuple[str | None, str | None, str | None]  # time, writer, message


def read_export(document: Document) -> tuple[Iterator[bytes], bool] | None:
    """An export's entries, oldest first, and whether the file has them newest first; else None."""
    head = document.head_text
    is_array = _ARRAY.match(head) and _ENTRY.search(head) and _TIMED.search(head)
    if is_array or _LOKI.match(head) or _JOURNAL.match(head):
        entries = _from_json(document.text(MAX_EXPORT_CHARS))
    elif header := csv_header(head):
        entries = _from_csv(document.text(MAX_EXPORT_CHARS), *header)
    else:
        return None
    frame = pl.DataFrame(list(entries), _SCHEMA, orient="row")
    frame = frame.hstack(read_times(frame.get_column("stamp")))
    times = frame.get_column("time").drop_nulls()
    newest_first = not times.is_sorted() and times.is_sorted(descending=True)
    if newest_first:
        frame = frame.reverse()
    elif not times.is_sorted():
        frame = frame.sort(pl.col("time").forward_fill(), maintain_order=True)
    return _blocks(frame), newest_first


def _blocks(frame: pl.DataFrame) -> Iterator[bytes]:
    """Write entries as `logcli` prints them, for the `loki` wrapper. CSV exports are in UTC."""
    name = pl.col("name").str.replace_all(r'["\\()\s]', "_")
    labels = pl.format('{{pod="{}"}}', name).fill_null("{}")
    lead = pl.format("{} {} ", pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ"), labels)
    message = pl.col("message").fill_null("").str.strip_suffix("\n").str.split("\n")
    for rows in frame.iter_slices(_BLOCK_ROWS):
        lines = rows.select(message, lead=lead.fill_null("")).explode("message")
        text = lines.select((pl.col("lead") + pl.col("message")).str.join("\n")).item()
        yield f"{text}\n".encode()


def _from_json(text: str) -> Iterator[Entry]:
    for page in _pages(text):
        if isinstance(page, dict) and isinstance(data := page.get("data"), dict):
            yield from _from_loki(data.get("result"))
            continue
        if isinstance(page, dict):
            entries = page.get("events") or page.get("entries") or page.get("results")
            page = [page] if "MESSAGE" in page else entries
        for entry in _listed(page):
            if isinstance(entry, list):  # CloudWatch Insights: a list of fields and values
                entry = {text_at(cell, "field"): text_at(cell, "value") for cell in entry}
            yield _first(entry, _TIMES), _first(entry, _NAMES), _first(entry, _MESSAGES)


def _pages(text: str) -> list[Any]:
    """Parse one JSON document, or one to a line where several pages were appended."""
    try:
        return [msgspec.json.decode(text)]
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        try:
            return list(msgspec.json.Decoder().decode_lines(text))
        except (ValueError, RecursionError, msgspec.DecodeError):
            raise BadInput(f"it is a log export that is cut or damaged ({error})") from None


def _from_loki(streams: object) -> Iterator[Entry]:
    for stream in _listed(streams):
        labels = stream.get("stream") if isinstance(stream, dict) else None
        name = _first(labels, _NAMES)
        values = _listed(stream.get("values")) if labels is not None else []
        pairs = [value for value in values if isinstance(value, list) and len(value) > 1]
        backward = pairs and str(pairs[0][0]) > str(pairs[-1][0])
        for stamp, line, *_ in reversed(pairs) if backward else pairs:
            yield str(stamp), name, str(line)


def _listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _first(entry: object, paths: tuple[str, ...]) -> str | None:
    if isinstance(entry, dict):
        for path in paths:
            if path.partition(".")[0] in entry and (text := text_at(entry, path)) is not None:
                return text
    return None


def csv_header(head: str) -> tuple[int, str] | None:
    """The row that names a time and a message column, and its separator."""
    for at, line in enumerate(head[:8192].lower().splitlines()[:_HEADER_WITHIN]):
        if "time" in line or "date" in line:
            for separator in ",;\t|":
                cells = {cell.strip(' "') for cell in line.split(separator)}
                timed = cells.intersection(_TIMES) and cells.intersection(_MESSAGE_COLUMNS)
                if timed or cells >= _DATADOG:
                    return at, separator
    return None


def _from_csv(text: str, header_at: int, separator: str) -> Iterator[Entry]:
    """Read a CSV export. Rows down to the header give empty lines, so that rows keep their numbers."""
    file = io.StringIO(text.replace("\0", ""), newline="")
    for _ in range(header_at):
        file.readline()
    csv.field_size_limit(MAX_EXPORT_CHARS)
    rows = csv.reader(file, delimiter=separator)
    try:
        names = [name.strip().lower() for name in next(rows, [])]
        yield from [(None, None, None)] * (header_at + 1)
        for number, row in enumerate(rows, header_at + 2):
            entry = dict(zip(names, row, strict=False))
            message = _first(entry, (*_MESSAGE_COLUMNS, "content"))
            if any(cell.strip() for cell in row[len(names) :]):
                raise BadInput(f"row {number} has more cells than the header; quote the messages")
            stamp = _first(entry, ("tsns", *_TIMES))
            yield stamp and stamp.strip(), _first(entry, _NAMES) or None, message
    except csv.Error as error:
        raise BadInput(f"it is a log export that is not valid CSV ({error})") from None
