"""Results of GuideLLM, AIPerf (and genai-perf, which it follows) and inference-perf.

Each field is looked for under every name that a known version gives it, so a file of an unknown
version gives the fields that it has.
"""

import csv
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import regex

from logscope_parsers.deferred import regex_compile
from logscope_parsers.errors import BadInput
from logscope_parsers.formats import DocumentFormat
from logscope_parsers.frames import Output, Row, from_rows
from logscope_parsers.reading.document import HEAD_BYTES, Document
from logscope_parsers.responses.json_objects import objects
from logscope_parsers.responses.repeats import digest
from logscope_parsers.responses.response import Unreadable
from logscope_parsers.responses.values import amount
from logscope_parsers.results.fields import (
    MAX_FILE_CHARS,
    at,
    lacking,
    mapping,
    moment,
    number,
    text,
    whole,
)

Report = Mapping[str, Any]

_MS_PER_UNIT = {"ns": 1e-6, "us": 1e-3, "ms": 1.0, "s": 1000.0, "sec": 1000.0}
_OPENING = regex_compile(r'\s*+\{\s*+"')
_CSV_HEADER = regex_compile(r'^"?Metric"?([,;\t]) ?"?(?:avg|Value)\b', regex.I | regex.M)
_CSV_ROW = regex_compile(r"(?P<name>.*?)(?: \((?P<unit>[^()]*)\))?")


def _product(one: object, other: object) -> float | None:
    first, second = number(one), number(other)
    return None if first is None or second is None else first * second


def _result(tool: str, throughput_field: str, **values: Any) -> Row:
    """A row of `benchmarks`, or of `problems` if it gives no throughput."""
    if values["throughput"] is None and values["completed"] == 0:
        values["throughput"] = 0.0
    if values["throughput"] is None and values["duration_s"] and values["output_tokens"]:
        values["throughput"] = values["output_tokens"] / values["duration_s"]
    if values["throughput"] is None:
        return lacking("benchmark", f"a result of {tool} lacks `{throughput_field}`")
    return "benchmarks", {"tool": tool, **values, "digest": digest(values)}


def _guidellm(report: Report) -> Iterator[Row]:
    benchmarks = report.get("benchmarks")
    for one in benchmarks if isinstance(benchmarks, list) else ():
        metrics = {name: at(own, "successful") for name, own in mapping(at(one, "metrics")).items()}
        strategy = mapping(at(one, "config.strategy", "args.strategy"))
        totals = at(one, "metrics.request_totals", "request_totals")
        # Every strategy states a `max_concurrency`, which for a rate is only a safety limit.
        streams = 1 if strategy.get("type_") == "synchronous" else strategy.get("streams")
        ttft, itl = metrics.get("time_to_first_token_ms"), metrics.get("inter_token_latency_ms")
        yield _result(
            "guidellm",
            "metrics.output_tokens_per_second.successful.mean",
            ts=moment(at(one, "start_time", "run_stats.start_time")),
            model=text(at(one, "config.backend.model", "worker.backend_model")),
            max_concurrency=whole(streams),
            request_rate=number(strategy.get("rate")),
            duration_s=number(at(one, "duration")),
            completed=whole(at(totals, "successful")),
            failed=whole(at(totals, "errored")),
            input_tokens=whole(at(metrics, "prompt_token_count.total_sum")),
            output_tokens=whole(at(metrics, "output_token_count.total_sum")),
            throughput=number(at(metrics, "output_tokens_per_second.mean")),
            median_ttft_ms=number(at(ttft, "median", "percentiles.p50")),
            p99_ttft_ms=number(at(ttft, "percentiles.p99")),
            median_itl_ms=number(at(itl, "median", "percentiles.p50")),
            p99_itl_ms=number(at(itl, "percentiles.p99")),
        )


def _in_ms(metric: object, statistic: str) -> float | None:
    """None if the unit is unknown, since a wrong scale would pass for a change."""
    return _product(at(metric, statistic), _MS_PER_UNIT.get(str(at(metric, "unit"))))


def _aiperf_load(config: object) -> Report:
    phases = at(config, "phases")
    if isinstance(phases, list):
        measured = [phase for phase in phases if not at(phase, "exclude_from_results")]
        return mapping(measured[-1]) if measured else {}
    return mapping(at(config, "loadgen", "perf_analyzer.stimulus") or config)


def _aiperf(report: Report) -> Iterator[Row]:
    metrics = {**report, **mapping(report.get("records"))}
    config = report.get("input_config")
    load, errors = _aiperf_load(config), report.get("error_summary")
    completed, failed = (at(metrics, f"{name}request_count.avg") for name in ("", "error_"))
    if failed is None and isinstance(errors, list):
        failed = sum(whole(at(error, "count")) or 1 for error in errors)
    ttft, itl = (
        at(metrics, "time_to_first_token", "ttft"),
        at(metrics, "inter_token_latency", "itl"),
    )
    duration_ms = _in_ms(metrics.get("benchmark_duration"), "avg")
    began_ns = at(metrics, "minimum_request_timestamp.avg", "min_request_timestamp.avg")

    def tokens(side: str, short: str) -> int | None:
        total = at(metrics, f"total_{short}.avg", f"total_{side}_sequence_length.avg")
        each = at(metrics, f"{side}_sequence_length.avg", f"{short}.avg")
        return whole(total or _product(each, completed) or at(metrics, f"total_{side}_tokens.avg"))

    yield _result(
        "aiperf",
        "output_token_throughput",
        ts=moment(report.get("start_time") or _product(began_ns, 1e-9)),
        model=text(at(config, "models.items.0.name", "endpoint.model_names.0", "model_names.0")),
        max_concurrency=whole(load.get("concurrency")),
        request_rate=number(at(load, "request_rate", "rate")),
        duration_s=_product(duration_ms, 1e-3),
        completed=whole(completed),
        failed=whole(failed),
        input_tokens=tokens("input", "isl"),
        output_tokens=tokens("output", "osl"),
        throughput=number(at(metrics, "output_token_throughput.avg")),
        median_ttft_ms=_in_ms(ttft, "p50"),
        p99_ttft_ms=_in_ms(ttft, "p99"),
        median_itl_ms=_in_ms(itl, "p50"),
        p99_itl_ms=_in_ms(itl, "p99"),
    )


def _inference_perf(report: Report) -> Iterator[Row]:
    load, served = mapping(report.get("load_summary")), report.get("successes")
    completed, rate = at(served, "count"), number(at(served, "throughput.requests_per_sec"))
    ttft, itl = (at(served, f"latency.{n}") for n in ("time_to_first_token", "inter_token_latency"))
    concurrency = whole(load.get("concurrency"))
    yield _result(
        "inference-perf",
        "successes.throughput.output_tokens_per_sec",
        max_concurrency=concurrency,
        request_rate=None if concurrency else number(load.get("requested_rate")),
        duration_s=_product(completed, 1 / rate) if rate else None,
        completed=whole(completed),
        failed=whole(at(report, "failures.count")),
        input_tokens=whole(_product(at(served, "prompt_len.mean"), completed)),
        output_tokens=whole(_product(at(served, "output_len.mean"), completed)),
        throughput=number(at(served, "throughput.output_tokens_per_sec")),
        median_ttft_ms=_product(at(ttft, "median", "p50"), 1000),
        p99_ttft_ms=_product(at(ttft, "p99"), 1000),
        median_itl_ms=_product(at(itl, "median", "p50"), 1000),
        p99_itl_ms=_product(at(itl, "p99"), 1000),
        # The summary over the stages states no load.
        summary=not (concurrency or "requested_rate" in load),
    )


def _placed(rows: list[Row], line_no: int) -> Iterator[Row]:
    if not any(table == "benchmarks" for table, _ in rows):
        raise BadInput(rows[0][1]["message"] if rows else "it lists no `benchmarks`")
    for item, (table, row) in enumerate(rows):
        yield table, row | {"line_no": line_no, "item": item}


def _json_format(name: str, signs: str, read: Callable[[Report], Iterator[Row]]) -> DocumentFormat:
    """`signs` finds keys that only this tool writes."""
    pattern = regex.compile(signs, regex.I)

    def recognise(document: Document) -> bool:
        return bool(_OPENING.match(document.head_text) and pattern.search(document.head_text))

    def rows(document: Document) -> Iterator[Row]:
        for entry in objects(document.text(MAX_FILE_CHARS)):
            if isinstance(entry, Unreadable):
                raise BadInput(f"line {entry.line_no}: {entry.message}")
            yield from _placed(list(read(entry[1])), entry[0])

    return DocumentFormat(name, "benchmark", recognise, lambda one: from_rows(rows(one)))


def _is_aiperf_csv(document: Document) -> bool:
    if len(document.head) >= HEAD_BYTES or not _CSV_HEADER.search(document.head_text, 0, 1000):
        return False
    return bool(
        regex.search(r'^"?(?:Request Latency|Request Count)', document.head_text, regex.I | regex.M)
    )


def _aiperf_csv(document: Document) -> Output:
    """Read its two tables into the shape of the JSON export."""
    header = _CSV_HEADER.search(document.head_text)
    assert header
    report: dict[str, Any] = {}
    statistics: list[str] = []
    for cells in csv.reader(document.head_text[header.start() :].splitlines(), delimiter=header[1]):
        label, *figures = [cell.strip() for cell in cells] or [""]
        if label.lower() == "metric":
            statistics = [name.lower().replace("value", "avg") for name in figures]
        elif row := _CSV_ROW.fullmatch(label.lower()):
            # A time in nanoseconds has more digits than any amount that a person writes.
            read = (amount(figure) if len(figure) < 18 else number(figure) for figure in figures)
            stated = dict(zip(statistics, read, strict=False))
            report.setdefault(row["name"].replace(" ", "_"), stated | {"unit": row["unit"]})
    return from_rows(_placed(list(_aiperf(report)), 1))


FORMATS = (
    _json_format(
        "guidellm",
        r'(?<!\\)"(?:guidellm_version"|generative_benchmark"|benchmarks"\s*+:\s*+\[\s*+\{\s*+'
        r'"(?:type_|id_|config|args|metrics)")',
        _guidellm,
    ),
    _json_format(
        "aiperf",
        r'"aiperf_version"|"(?:output_token|request)_throughput"\s*+:\s*+\{[^{}]{0,400}?"unit"',
        _aiperf,
    ),
    _json_format("inference-perf", r'"load_summary"\s*+:\s*+\{', _inference_perf),
    DocumentFormat("aiperf table", "benchmark", _is_aiperf_csv, _aiperf_csv),
)
