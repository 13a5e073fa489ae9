"""Joins batch output to the requests that lie beside it, which hold the tools and known answers."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from logscope_parsers.errors import BadInput
from logscope_parsers.reading.document import Document
from logscope_parsers.responses.lines import lines
from logscope_parsers.responses.records import Entry, Record
from logscope_parsers.responses.response import Unreadable
from logscope_parsers.responses.values import mapping, parsed, text

_CARRIED = ("tools", "expected", "session", "concurrency", "skip_special_tokens")
_MOST_NEIGHBOURS = 100  # past this, the folder is no one experiment's


def with_requests(found: Iterable[Entry], document: Document) -> Iterator[Entry]:
    """What a response's own record says outranks its request."""
    asked: dict[str, Record] | None = None
    for one in found:
        if isinstance(one, Unreadable) or "custom_id" not in one[1]:
            yield one
            continue
        asked = _asked(document) if asked is None else asked
        yield one[0], asked.get(text(one[1]["custom_id"]) or "", {}) | one[1]


def _asked(document: Document) -> dict[str, Record]:
    """By `custom_id`. An id that two requests use differently gets nothing."""
    asked: dict[str, Record] = {}
    tools: dict[str | None, object] = {}  # most requests declare the same ones
    for request in (request for file in _neighbours(document) for request in _requests(file)):
        stated = mapping(request.get("body")) | request
        carried = {key: stated[key] for key in _CARRIED if key in stated}
        if "tools" in carried:
            carried["tools"] = tools.setdefault(text(carried["tools"]), carried["tools"])
        key = text(request["custom_id"]) or ""
        asked[key] = carried if asked.get(key, carried) == carried else {}
    return asked


def _neighbours(document: Document) -> list[Document]:
    """Only a local file has any."""
    path = Path(document.path)
    with suppress(OSError):
        files = sorted(path.parent.glob("*.jsonl*")) if path.is_file() else []
        if len(files) <= _MOST_NEIGHBOURS:
            return [Document(str(file)) for file in files if file != path and file.is_file()]
    return []


def _requests(document: Document) -> Iterator[Record]:
    with suppress(BadInput):
        if '"custom_id"' not in document.head_text:
            return
        for record in (mapping(parsed(line)) for line in lines(document)):
            if "response" in record or "choices" in record:
                return
            if "custom_id" in record and type(record.get("body")) is dict:
                yield record
