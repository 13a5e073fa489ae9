"""Tells responses from look-alikes: exported logs, prompts and quizzes."""

import re
from collections.abc import Sequence

from logscope_parsers.deferred import re_compile
from logscope_parsers.reading.document import Document
from logscope_parsers.responses.experiments import is_count
from logscope_parsers.responses.records import TEXT_KEYS, Record
from logscope_parsers.responses.values import mapping

_LOG_KEYS = frozenset(
    {"log", "msg", "message", "line", "line_no", "record", "logger", "levelname", "severity"}
    | {"kubernetes", "pod", "container", "textpayload", "_raw", "body", "ph"}
    | {"@message", "@timestamp"}
)
_LEVELS = frozenset({"trace", "debug", "info", "warn", "warning", "error", "critical", "fatal"})
_LOG_LINE = re_compile(
    r"\W{0,8}(\d{4}-\d\d-\d\d[ T]\d\d:\d\d|(INFO|WARNING|ERROR|DEBUG)\b|\w+ pid=\d|(Decode|Prefill) batch)"
)
_CLIENT_KEYS = frozenset({"expected", "corrupt", "finish_reason", "meta_info", "custom_id"})
_REQUEST_KEYS = frozenset({"sampling_params", "max_new_tokens"})
_OF_RESPONSES = re_compile("respons|completion|answer|repl[iy]|generation|corrupt", re.IGNORECASE)
_OF_PROMPTS = re_compile("prompt|request|input|question|dataset|train", re.IGNORECASE)


def is_named_for_responses(document: Document) -> bool:
    return bool(_OF_RESPONSES.search(document.name))


def is_log(record: Record) -> bool:
    """Whether a record is a line of a log, as a collector or a logger exports it."""
    if not _CLIENT_KEYS.isdisjoint(record):
        return False
    return (
        any(key.lower() in _LOG_KEYS for key in record)
        or str(record.get("level")).lower() in _LEVELS
        or record.get("stream") in ("stdout", "stderr")
        or any(type(value) is str and _LOG_LINE.match(value) for value in _prose(record))
    )


def _prose(record: Record) -> list[object]:
    """A record's text if it has one, else every value that is longer than a timestamp."""
    texts = [record[key] for key in TEXT_KEYS if key in record]
    return texts or [value for value in record.values() if type(value) is str and len(value) > 40]


def are_responses(sample: Sequence[Record], document: Document) -> bool:
    """Whether a file that starts with these records holds responses."""
    if any(map(_is_certain, sample)):
        return True
    if 2 * sum(map(is_log, sample)) >= len(sample):
        return False
    named = is_named_for_responses(document)
    prompts = bool(_OF_PROMPTS.search(document.name)) and not named
    return any(
        _is_user_record(record, prompts) or (named and record.get("error")) for record in sample
    )


def _is_certain(record: Record) -> bool:
    envelope = mapping(record.get("response"))
    choices = (mapping(envelope.get("body")) or envelope or record).get("choices")
    first = mapping(choices[0]) if type(choices) is list and choices else {}
    # A quiz has choices with a text too.
    completes = "text" in first and ("finish_reason" in first or "index" in first)
    return (
        completes
        or "message" in first
        or "delta" in first
        or record.get("object") in ("chat.completion", "text_completion", "chat.completion.chunk")
        or ("custom_id" in record and ("response" in record or "error" in record))
        or is_count(record)
    )


def _is_user_record(record: Record, prompts: bool) -> bool:
    written = any(type(record.get(key)) is str for key in TEXT_KEYS)
    if "corrupt" in record or (written and ("finish_reason" in record or "meta_info" in record)):
        return True
    if record.get("error") and not {"expected", "concurrency", "session"}.isdisjoint(record):
        return True
    return written and not prompts and _REQUEST_KEYS.isdisjoint(record)
