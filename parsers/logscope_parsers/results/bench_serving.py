"""Results of SGLang's `bench_serving` and of `vllm bench serve`: files, and the console block."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

import regex

from logscope_parsers.deferred import regex_compile
from logscope_parsers.engines.rows import settings
from logscope_parsers.formats import Context, DocumentFormat, LineFormat, Record
from logscope_parsers.frames import Output, Row, from_rows
from logscope_parsers.reading.document import Document
from logscope_parsers.reading.masking import mask_setting
from logscope_parsers.responses.json_objects import objects
from logscope_parsers.responses.repeats import digest
from logscope_parsers.responses.response import Unreadable
from logscope_parsers.results.fields import MAX_FILE_CHARS, lacking, number, whole

_MAX_BLOCK_RECORDS = 400
_MAX_EXTRA_CHARS = 200
_MAX_CONFIG_DEPTH = 8

_TEXTS = {"backend": "backend", "model_id": "model", "dataset_name": "dataset"}
_COUNTS = {
    "max_concurrency": "max_concurrency",
    "completed": "completed",
    "failed": "failed",
    "total_input_tokens": "input_tokens",
    "total_output_tokens": "output_tokens",
}
_MEASURES = {
    "request_rate": "request_rate",
    "duration": "duration_s",
    "output_throughput": "throughput",
    "median_ttft_ms": "median_ttft_ms",
    "median_itl_ms": "median_itl_ms",
    "accept_length": "accept_length",
}
_TAILS = ("p99_ttft_ms", "p99_itl_ms")  # `extra` holds them too, where released programs look
# The console's labels, in snake case, where they are not the file's keys.
_LABELS = {
    "traffic_request_rate": "request_rate",
    "request_rate_configured_rps": "request_rate",
    "max_request_concurrency": "max_concurrency",
    "maximum_request_concurrency": "max_concurrency",
    "successful_requests": "completed",
    "failed_requests": "failed",
    "benchmark_duration_s": "duration",
    "total_generated_tokens": "total_output_tokens",
    "output_token_throughput_tok_s": "output_throughput",
    "acceptance_length": "accept_length",
}
_STATE_NOT_CONFIG = ("internal_states", "status", "last_gen_throughput", "memory_usage")

_OPENING = regex_compile(r'^[ \t]*+(?:\[\s*+)?\{\s*+"', regex.M)
_KEYS = regex_compile(r'"(\w++)"\s*+:')
_ROW = regex_compile(r"\s*+(?P<label>[A-Za-z][^:]{2,60}+):\s++(?P<value>\S.{0,80}?)\s*+$")


def _result(stated: Mapping[str, Any]) -> Row:
    """A row of `benchmarks`, or of `problems` if it gives no throughput."""
    row: dict[str, Any] = {column: number(stated.get(key)) for key, column in _MEASURES.items()}
    row |= {column: number(stated.get(column)) for column in _TAILS}
    for key, column in _COUNTS.items():
        row[column] = whole(stated.get(key))
    for key, column in _TEXTS.items():
        row[column] = mask_setting(key, text) if isinstance(text := stated.get(key), str) else None
    if row["throughput"] is None and row["duration_s"] and row["output_tokens"] is not None:
        row["throughput"] = row["output_tokens"] / row["duration_s"]
    if row["throughput"] is None:
        why = "a benchmark result with neither output throughput nor tokens and duration"
        return lacking("benchmark", why)
    if row["failed"] is None and isinstance(errors := stated.get("errors"), list):
        row["failed"] = sum(map(bool, errors))
    # The client's clock names no zone. It is taken to be the server's, as for a log.
    with suppress(ValueError):
        row["ts"] = datetime.strptime(str(stated.get("date")), "%Y%m%d-%H%M%S")
    row["extra"] = {
        key: mask_setting(key, str(value))[:_MAX_EXTRA_CHARS]
        for key, value in stated.items()
        if isinstance(value, int | float | str) and key not in {*_TEXTS, *_COUNTS, *_MEASURES}
    }
    return "benchmarks", row | {"tool": "bench_serving", "digest": digest(dict(stated))}


def _recognise(document: Document) -> bool:
    """The file opens with a result, perhaps under a title. SGLang's may open with its config."""
    head = document.head_text
    opening = _OPENING.search(head)
    if not opening or len(head[: opening.start()].strip().splitlines()) > 2:
        return False
    first = head[opening.end() - 1 :].partition("\n{")[0]
    keys = {key.lower() for key in _KEYS.findall(first)}
    signs = ({"output_throughput"}, {"total_output_tokens", "duration"}, {"backend", "server_info"})
    return any(sign <= keys for sign in signs)


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Keys and values as a log's argument line spells them."""
    for key, value in values.items():
        if isinstance(value, dict) and value and prefix.count(".") < _MAX_CONFIG_DEPTH:
            yield from _flattened(value, f"{prefix}{key}.")
        elif key not in _STATE_NOT_CONFIG:
            yield prefix + key, str(value)


def _server_config(info: object) -> dict[str, str]:
    """The server's config. For a disaggregated server, that of the decode side."""
    if isinstance(info, dict) and isinstance(sides := info.get("decode"), list) and sides:
        info = sides[0]
    return dict(_flattened(info)) if isinstance(info, dict) else {}


def _file_rows(text: str) -> Iterator[Row]:
    config: dict[str, str] = {}
    opening = _OPENING.search(text)
    for entry in objects(text, position=opening.start() if opening else 0):
        if isinstance(entry, Unreadable):
            yield "problems", entry._asdict()
            continue
        line_no, value = entry
        place = {"line_no": line_no}
        stated = {key.lower(): item for key, item in value.items()}
        server = _server_config(stated.get("server_info"))
        table, row = _result({"model_id": server.get("model_path"), **stated})
        yield table, row | place
        changed = {key: text for key, text in server.items() if config.get(key) != text}
        config |= changed
        yield from ((table, row | place) for table, row in settings(changed, "arguments"))


def _parse(document: Document) -> Output:
    return from_rows(_file_rows(document.text(MAX_FILE_CHARS)))


def _block(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    stated: dict[str, str] = {}
    for later in context.following(record, _MAX_BLOCK_RECORDS):
        if later.message.lstrip().startswith("====="):
            break
        if row := _ROW.match(later.message):
            label = "_".join(regex.findall(r"[a-z0-9]+", row["label"].lower()))
            stated.setdefault(_LABELS.get(label, label), row["value"])
    else:
        # With no closing rule, the text may end inside the last value, or run on past the block.
        stated = dict(list(stated.items())[:-1])
    yield _result(stated)


FILE = DocumentFormat("benchmark", "benchmark", _recognise, _parse)
BLOCK = LineFormat(
    name="benchmark_block",
    trigger="Serving Benchmark Result",
    pattern=r"\s*=+ Serving Benchmark Result =+",
    build=_block,
    samples={
        "=== Serving Benchmark Result ===\nTraffic request rate:   inf\n"
        "Max request concurrency:   32\nOutput token throughput (tok/s):   561.20  \n"
        "---Time to First Token---\nMedian TTFT (ms):   88.10\n======": {
            "throughput": 561.2,
            "max_concurrency": 32,
            "request_rate": None,
            "median_ttft_ms": 88.1,
        }
    },
)
