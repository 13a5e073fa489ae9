"""Responses as JSON lines, as server-sent events, or as whole JSON: one object, many, or a list."""

from collections.abc import Iterable, Iterator
from itertools import islice

import msgspec

from logscope_parsers.deferred import re_compile
from logscope_parsers.errors import BadInput
from logscope_parsers.formats import DocumentFormat
from logscope_parsers.frames import Output
from logscope_parsers.reading.document import Document
from logscope_parsers.reading.lines import lines
from logscope_parsers.responses import recognising, values
from logscope_parsers.responses.json_objects import objects
from logscope_parsers.responses.records import Entry, Record, in_lower_case
from logscope_parsers.responses.requests import with_requests
from logscope_parsers.responses.response import Unreadable
from logscope_parsers.responses.storing import tabulate
from logscope_parsers.responses.streams import StreamedResponses, is_chunk

_MAX_WHOLE_CHARS = 64 << 20
_SAMPLE = 50

_WHOLE = re_compile(r"\s*(?:\[\s*\{|\{[ \t]*[\r\n])")
_EVENT = re_compile(r"data: ?\{")
# Comments, the other fields of an event, and the headers that `curl -i` saves.
_NO_RECORD = re_compile(r"\s*$|[#:]|//|```|[\w-]+:(?: |$)|HTTP/")
_CHOICES = re_compile(r'"choices"\s*:\s*\[\s*\{')
_TEXT = re_compile(r'"text"\s*:\s*"')


def _recognise(document: Document) -> bool:
    head = document.head_text
    if not (_WHOLE.match(head) or _is_lines(head)):
        return False
    if sample := _sample(head):
        return recognising.are_responses(sample, document) or _is_misshapen(sample, document)
    # The first record is longer than the head, or torn.
    own = document.name.lower().endswith((".jsonl", ".ndjson")) and _TEXT.search(head, 0, 4096)
    return bool(own or _CHOICES.search(head))


def _is_lines(head: str) -> bool:
    """Whether at least half of its first lines are JSON objects or events."""
    first = [line.strip() for line in head.split("\n", _SAMPLE)[:_SAMPLE]]
    is_http = head.startswith("HTTP/") or any(map(_EVENT.match, first))
    starts = [
        line.startswith(("{", "data:"))
        for line in first
        if line[:1] not in "#`" and (_EVENT.match(line) or not (is_http and _NO_RECORD.match(line)))
    ]
    return bool(starts) and 2 * sum(starts) >= len(starts)


def _sample(head: str) -> list[Record]:
    found = objects(head) if _WHOLE.match(head) else _joined(head.split("\n", _SAMPLE)[:_SAMPLE])
    return [one[1] for one in islice(found, _SAMPLE) if not isinstance(one, Unreadable)]


def _is_misshapen(sample: list[Record], document: Document) -> bool:
    """A file that is named for responses and holds none is told what was looked for."""
    return recognising.is_named_for_responses(document) and not any(map(recognising.is_log, sample))


def _parse(document: Document) -> Output:
    if _WHOLE.match(document.head_text):
        try:
            found = _with_streams(objects(document.text(_MAX_WHOLE_CHARS)))
        except BadInput as error:
            raise BadInput(f"{error}; JSON lines may be of any size") from None
    else:
        found = _joined(lines(document))
    return tabulate(with_requests(found, document), document.name)


def _joined(texts: Iterable[str]) -> Iterator[Entry]:
    streams = StreamedResponses()
    try:
        for line_no, line in enumerate(texts, 1):
            is_event = line.startswith("data:")
            if is_event and (line := line[5:].strip()) in ("[DONE]", ""):
                yield from streams.done() if line else ()
            elif is_event or line[:1] == "{" or not _NO_RECORD.match(line):
                for one in _line(line, line_no):
                    yield from _route(one, streams, is_event)
    except BadInput:
        yield from streams.rest()
        raise
    yield from streams.rest()


def _with_streams(found: Iterable[Entry]) -> Iterator[Entry]:
    streams = StreamedResponses()
    for one in found:
        yield from _route(one, streams, False)
    yield from streams.rest()


def _route(one: Entry, streams: StreamedResponses, is_event: bool) -> Iterable[Entry]:
    if isinstance(one, Unreadable):
        streams.lose_chunk()
        return (one,)
    line_no, record = one
    if is_event and "meta_info" in record:  # SGLang's own API repeats the whole text each time
        return (one,) if values.mapping(record["meta_info"]).get("finish_reason") else ()
    return streams.add(record, line_no) if is_event or is_chunk(record) else (one,)


def _line(line: str, line_no: int) -> Iterable[Entry]:
    try:
        if type(record := msgspec.json.decode(line)) is dict:
            return ((line_no, in_lower_case(record)),)
    except (ValueError, RecursionError, msgspec.DecodeError):
        pass
    return objects(line, line_no)


JSON_RESPONSES = DocumentFormat("responses", "responses", _recognise, _parse)
