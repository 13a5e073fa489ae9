"""Rows that each sum up an experiment: its counts of corruption or its throughput, and its config."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from logscope_parsers.deferred import re_compile
from logscope_parsers.engines.rows import mark, settings
from logscope_parsers.errors import BadInput
from logscope_parsers.frames import Row
from logscope_parsers.marks import Mark
from logscope_parsers.reading.masking import mask
from logscope_parsers.responses import values
from logscope_parsers.responses.records import TEXT_KEYS, Record
from logscope_parsers.responses.repeats import digest
from logscope_parsers.settings.run_file import flatten

LATENCIES = ("median_ttft_ms", "p99_ttft_ms", "median_itl_ms", "p99_itl_ms")
_MAX_ROWS = 100_000
_MAX_REPEATS = 30  # of one benchmark. More are seconds or requests, which are not independent.
_NAMES = ("run", "experiment", "name", "variant", "arm", "config", "configuration")
_FRACTION = re_compile(r"\s*([\d,]+)\s*(?:/|of|out of)\s*([\d,]+)\s*(?:\(.*\))?\s*")
_TOKEN_RATE = r"(output_)?tok(en)?s?(_per_|_?/_?|_)s(ec(ond)?)?"
_THROUGHPUT = re_compile(
    rf"((mean|avg|output|gen|generation|decode|token)_)*"
    rf"(throughput(_?[(\[]?{_TOKEN_RATE}[)\]]?)?|{_TOKEN_RATE}|tps)"
)
_OF_RESPONSES = frozenset({*TEXT_KEYS, "corrupt", "choices", "error"})
_CONCURRENCY = ("concurrency", "max_concurrency", "batch_size", "bs")
_REQUEST_RATE = ("request_rate", "qps")
_WORKLOAD = re_compile(
    r"(random_)?(input|output|prompt|context)_(len|length|tokens)|isl|osl|isl/osl"
    r"|dataset(_name)?|workload|scenario"
)
# Results and remarks differ in every row. As config, they would be confounded with everything.
_NOT_CONFIG = re_compile(
    r"""trials|corrupt|clean|errors?|failed|passed|ok|status|outcome|result|verdict|completed
      | (corrupt(ion)?_)?(rate|ratio|pct|percent|%)|(%|pct|percent)_corrupt|low|high|unreadable
      | (.*_)?throughput(_?\(.*)?|(input_|output_)?cost(_?\(.*)?|speedup|change|delta
      | ((mean|median|avg|std|max|p\d\d)_)?(e2e_)?(latency|ttft|itl|tpot|e2el)(_?\(?m?s\)?)?
      | (duration|elapsed)(_\(?[a-z]+\)?)?|acc(ept)?_len(gth)?|total_\w+_tokens|samples|basis
      | date|time|timestamp|when|(start(ed)?|end(ed)?|finished|created)(_at|_time)?
      | notes?|comments?|remarks?|description|who|owner|author|link|ticket|log(_file)?
      | synthetic|id|index|\#|unnamed.*|repeat|rep|replicate|attempt|trial|iteration|""",
    re.IGNORECASE | re.VERBOSE,
)


class _Experiment(NamedTuple):
    line_no: int
    name: str
    config: dict[str, str]
    results: list[Row]


def is_count(record: Record) -> bool:
    if "corrupt" not in record:
        return False
    return "trials" in record or bool(_FRACTION.fullmatch(str(record["corrupt"])))


def is_throughput(keys: Iterable[str]) -> bool:
    """Whether these are the columns of a benchmark's results, and not of responses."""
    return _OF_RESPONSES.isdisjoint(keys) and bool(throughput_key(keys))


def throughput_key(keys: Iterable[str]) -> str | None:
    """The throughput column. Of several, the one that mentions output is chosen."""
    found = [key for key in keys if _THROUGHPUT.fullmatch(key)]
    return max(found, key=lambda key: "output" in key, default=None)


def name_key(record: Record) -> str | None:
    """The column that names the run."""
    return next((k for k in _NAMES if k in record and type(record[k]) is not dict), None)


def is_total(name: str) -> bool:
    """Whether a row of this name sums up the others."""
    return name.strip(" :").lower() in ("total", "totals", "grand total", "mean", "average")


class Experiments:
    """Gathers the rows, since a run's name depends on the others."""

    def __init__(self, stem: str) -> None:
        self._stem = stem
        self._found: list[_Experiment] = []
        self._spellings: dict[tuple[str, str], str] = {}
        self._repeats: Counter[object] = Counter()
        self._misread: dict[str, str] = {}  # by name, the first row whose result is unclear

    def __bool__(self) -> bool:
        return bool(self._found)

    def add(
        self, record: Record, line_no: int, is_copy: bool = False, others: Iterable[Row] = ()
    ) -> None:
        """Add a row unless it `is_copy` of another, or raise ValueError if it cannot be read.

        `others` are its results other than counts and throughput.
        """
        if len(self._found) >= _MAX_ROWS:
            raise BadInput(f"a table of counts or throughput may have {_MAX_ROWS:,} rows")
        key = name_key(record)
        name = self._spelled("", mask(values.text(record[key]) or "")) if key else ""
        if is_total(name):
            return
        config = self._config({k: v for k, v in record.items() if k != key})
        try:
            known = {"digest": digest(record)}
            results = [(table, row | known) for table, row in (*_results(record, config), *others)]
        except ValueError as error:
            figure = record["corrupt" if is_count(record) else throughput_key(record) or ""]
            if re.search(r"\d", str(figure)):  # else the experiment is yet to be run
                self._misread.setdefault(name, f"line {line_no}: {error}")
            raise
        if not is_count(record):
            self._count_repeat(name, config)
            config = {k: v for k, v in config.items() if not is_workload(k)}
        if not is_copy:
            self._found.append(_Experiment(line_no, name, config, results))

    def _config(self, record: Record) -> dict[str, str]:
        stated = {k: v for k, v in record.items() if not is_remark(k)}
        stated |= stated.pop("config") if type(stated.get("config")) is dict else {}
        return {
            key: self._spelled(key, value)
            for key, value in flatten({k: v for k, v in stated.items() if v is not None})
            if value.strip()
        }

    def _spelled(self, key: str, value: str) -> str:
        """The value as its column first spelled it, so that `BF16` and `bf16` are one value."""
        plain = unicodedata.normalize("NFKC", value).strip().lower()
        return self._spellings.setdefault((key, plain), value.strip())

    def _count_repeat(self, name: str, config: dict[str, str]) -> None:
        self._repeats[key := (name, frozenset(config.items()))] += 1
        if self._repeats[key] > _MAX_REPEATS:
            self._found.clear()
            raise BadInput(
                f"over {_MAX_REPEATS} rows of throughput have one run and workload, so they seem to "
                "be samples; give one row for each whole benchmark"
            )

    def rows(self) -> Iterator[Row]:
        """Rows of one name and config add up. Unnamed rows of one config stay with their folder."""
        if why := next(filter(None, (self._misread.get(one.name) for one in self._found)), None):
            raise BadInput(f"{why}. The run's other rows would mislead without it")
        runs: dict[str, dict[frozenset[tuple[str, str]], str]] = {}
        varied = len({(one.name, frozenset(one.config.items())) for one in self._found}) > 1
        for item, (line_no, name, config, results) in enumerate(self._found):
            namesakes, key = runs.setdefault(name, {}), frozenset(config.items())
            made = list(results)
            if key not in namesakes:
                namesakes[key] = self._name(name, len(namesakes) + 1) if name or varied else ""
                made += settings(config, "table")
                made += [mark(Mark.RUN, namesakes[key])] if namesakes[key] else []
            place = {"line_no": line_no, "item": item, "tag": namesakes[key]}
            yield from ((table, row | place) for table, row in made)

    def _name(self, name: str, number: int) -> str:
        if not name:
            return f"{self._stem}-{number}"
        return name if number == 1 else f"{name}#{number}"


def is_remark(key: str) -> bool:
    """Whether a column holds results or remarks, and so is no config."""
    return bool(_NOT_CONFIG.fullmatch(key) or _THROUGHPUT.fullmatch(key))


def is_workload(key: str) -> bool:
    return key in (*_CONCURRENCY, *_REQUEST_RATE) or bool(_WORKLOAD.fullmatch(key))


def _results(record: Record, config: dict[str, str]) -> list[Row]:
    if not is_count(record):
        return [_throughput(record, config)] if throughput_key(record) else []
    timed = values.amount(record.get(throughput_key(record) or "")) is not None
    return [_counts(record, config), *([_throughput(record, config)] if timed else [])]


def _counts(record: Record, config: dict[str, str]) -> Row:
    fraction = None if "trials" in record else _FRACTION.fullmatch(record["corrupt"])
    written = fraction.groups() if fraction else (record["corrupt"], record["trials"])
    corrupt, trials = map(values.whole, written)
    if trials is None or corrupt is None or corrupt > trials:
        raise ValueError(
            f"corrupt is {str(written[0])[:20]!r} and trials is {str(written[1])[:20]!r}: "
            "write whole numbers, corrupt no more than trials"
        )
    return "responses", {
        "kind": "count",
        "trials": trials,
        "corrupt": corrupt,
        "labelled": True,
        "concurrency": values.whole(config.get("concurrency")),
        "model": mask(config.get("model", "")) or None,
    }


def _throughput(record: Record, config: dict[str, str]) -> Row:
    written = record[throughput_key(record) or ""]
    if (throughput := values.amount(written)) is None:
        raise ValueError(f"the throughput is {str(written)[:20]!r}: write tokens a second")
    workload = (f"{key} {text}" for key, text in sorted(config.items()) if _WORKLOAD.fullmatch(key))
    return "benchmarks", {
        "throughput": throughput,
        "max_concurrency": values.whole(values.first(config, _CONCURRENCY)),
        "request_rate": values.amount(values.first(config, _REQUEST_RATE)),
        "dataset": mask(", ".join(workload)) or None,
        "model": mask(config.get("model", "")) or None,
        "completed": values.whole(record.get("completed")),
        "failed": values.whole(record.get("failed")),
        **{column: values.amount(record.get(column)) for column in LATENCIES},
    }
