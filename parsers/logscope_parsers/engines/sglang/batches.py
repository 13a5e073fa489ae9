"""`Decode batch` and `Prefill batch` lines: an open list of `key: value` pairs."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl
import regex

from logscope_parsers.deferred import regex_compile
from logscope_parsers.engines.engine import integer
from logscope_parsers.engines.quoting import is_quoted
from logscope_parsers.engines.sglang.shapes import take_shapes
from logscope_parsers.formats import (
    CARRIED,
    Context,
    KeyRecord,
    LineFormat,
    Record,
    Samples,
    records,
)
from logscope_parsers.frames import Output, Row, from_rows, schema
from logscope_parsers.reading.masking import mask
from logscope_parsers.schemas import FACTS
from logscope_parsers.templates import Kind

_FLAGS = {"True": True, "False": False}
_GRAPH_KEY = regex_compile(r"\w+ graph")
_CUT_FLAG = regex_compile(r"\w graph: (?:F|(?P<captured>T))|(?:se|(?P<captured>ue)), gen through")
_NUMBER = regex_compile(r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
_KINDS: dict[pl.DataType, Kind] = {pl.Boolean(): "flag", pl.Float64(): "decimal"}
_READ = ["row", "source_id", "line_no", "ts", "tag", "rank", "message"]
_UNKNOWN = "?"  # marks a key that has no column, so that it cannot pass for one
_LAST_KEY = "#queue-req"  # on every whole line, at or near its end
_CUT_PREFIX = regex_compile(r"[-0-9 :.A-Z_]*\] ")
_WITHOUT_TIME = {
    "kind": "torn",
    "message": "a batch line that is cut within its time",
    "extra": {"record": "time"},
}
_WITHOUT_THROUGHPUT = {
    "kind": "torn",
    "message": "a Decode batch line that is cut before its throughput",
    "extra": {"record": "throughput"},
}


@dataclass(frozen=True, eq=False)
class BatchFormat:
    """One kind of batch line. `take` is its fast path, and `parse` reads whatever that leaves."""

    name: str
    table: str
    trigger: str
    columns: Mapping[str, str]  # key to column; other keys go to `extra`
    role: str  # of a server whose lines have the columns of disaggregation
    samples: Samples

    def take(self, frame: pl.DataFrame) -> Output:
        mine = frame.get_column("message").str.starts_with(self.trigger)
        for values in take_shapes(frame[_READ].filter(mine), self.trigger, self._naming):
            columns = {
                "engine": pl.lit("sglang"),
                "role": pl.lit(self._role(values.columns), pl.String),
            }
            if unknown := [name for name in values.columns if name.startswith(_UNKNOWN)]:
                fields = (pl.col(n).alias(n[1:]) for n in unknown)
                columns["extra"] = pl.struct(fields).struct.json_encode()
            yield self.table, values.with_columns(**columns)

    def _naming(self, keys: Sequence[str]) -> list[tuple[str, Kind]] | None:
        named: dict[str, Kind] = {}
        for key in keys:
            if (column := self._column(key)) is None or column in named:
                named[_UNKNOWN + key] = "printed"
            else:
                named[column] = _KINDS.get(self._types[column], "integer")
        probe = ", ".join(f"{name[1:]}: 1" for name, kind in named.items() if kind == "printed")
        plain = mask(probe) == probe and regex.fullmatch(r"[\w #()/%.+:,-]*", probe)
        whole = "batch_size" in named and _LAST_KEY in keys
        return list(named.items()) if plain and whole else None

    def _role(self, columns: Container[str]) -> str | None:
        disaggregated = "prealloc_requests" in columns or "transfer_requests" in columns
        return self.role if disaggregated else None

    def parse(self, hits: pl.DataFrame, context: Context) -> Output:
        rows = (row for record in records(hits) for row in self._rows(record))
        return from_rows(rows, **CARRIED)

    def _rows(self, record: Record) -> Iterator[Row]:
        heads = list(self._head.finditer(record.message))
        if not heads or is_quoted(record.message[: heads[0].start()]):
            return
        ends = [head.start() for head in heads[1:]] + [len(record.message)]
        for head, end in zip(heads, ends, strict=True):
            place = record.place() | {"engine": "sglang"}
            text = record.message[head.end() : end]
            values = self._values(text) | {"iteration": integer(head["iteration"])}
            if values.get("batch_size") is not None and {"cuda_graph", "queued"} & set(values):
                yield self.table, place | values | {"role": self._role(values)}
                if self.role == "decode" and not {"throughput", "queued"} & set(values):
                    yield "problems", place | _WITHOUT_THROUGHPUT
                elif not record.head and _CUT_PREFIX.fullmatch(record.message, 0, head.start()):
                    yield "problems", place | _WITHOUT_TIME
            else:
                yield "problems", place | _torn(self.role, text)

    def _values(self, text: str) -> dict[str, Any]:
        pairs = [field.strip().partition(": ") for field in text.split(",")]
        keys = [key for key, _, _ in pairs]
        if _LAST_KEY not in keys and pairs[-1][2] not in _FLAGS:
            pairs.pop()  # the line was cut, perhaps inside this value
        values: dict[str, Any] = {"extra": {}}
        for key, colon, value in pairs:
            column = self._column(key)
            typed = self._typed(column, value) if column and column not in values else None
            if column and typed is not None:
                values[column] = typed
            elif colon:
                values["extra"][key] = value
        return values

    def _typed(self, column: str, value: str) -> bool | int | float | None:
        if column == "cuda_graph":
            return _FLAGS.get(value)
        # Unprefixed output of another writer may be glued to the last value.
        if not (digits := _NUMBER.match(value)):
            return None
        if self._types[column] == pl.Float64:
            return float(digits[0])
        return int(digits[0]) if len(digits[0]) < 19 and digits[0].lstrip("-").isdigit() else None

    def _column(self, key: str) -> str | None:
        return "cuda_graph" if _GRAPH_KEY.fullmatch(key) else self.columns.get(key)

    @cached_property
    def _types(self) -> dict[str, pl.DataType]:
        return schema(FACTS[self.table])

    @cached_property
    def _head(self) -> "regex.Pattern[str]":
        head = r"(?:\(mixed #running-req: \d+\)| \[(?P<iteration>[0-9]+)\])?"
        return regex.compile(
            rf"{self.trigger}{head}(?:[.,] (?=#|[^,:]{{1,60}}: )|[.,]? ?$| \[[0-9]*\]?$)"
        )


def _torn(record: str, text: str) -> dict[str, Any]:
    """The problem of a cut line, with what the rest of it still shows."""
    flag = None if record == "prefill" else _CUT_FLAG.search(text)
    size = regex.search(r"#running-req: ([0-9]{1,9}),", text)
    known = {
        "batch_size": size and int(size[1]),
        "record": record,
        "cuda_graph": flag and flag["captured"] is not None,
    }
    what = "Prefill" if record == "prefill" else "Decode"
    return {
        "kind": "torn_eager" if known["cuda_graph"] is False else "torn",
        "message": f"a cut {what} batch line, which counts in no ratio",
        "extra": {key: value for key, value in known.items() if value is not None},
    }


def _fragment(match: "regex.Match[str]", record: Record, context: Context) -> Iterator[Row]:
    if not is_quoted(match[0]):
        yield "problems", _torn("decode_end", record.message)


# The keys that verdicts read are spelled out, since a wrap between words drops their spaces.
_PAIRS = r"(?:(?:[A-Za-z0-9_ #()/%.-]+: -?[0-9.]+%?|[a-z]+ graph: (?:True|False))(?:, ?|$))"
_START = rf"(?: \[[0-9]+\])?[.,] {_PAIRS}+"
_THROUGHPUT = rf"gen throughput \(token/s\): [0-9.]+, {_PAIRS}*"
_END = rf"{_LAST_KEY}: [0-9]+(?:, ?{_PAIRS}*)?"
KEY_RECORDS = (
    KeyRecord("decode", "Decode batch", f"Decode batch{_START}{_THROUGHPUT}{_END}"),
    KeyRecord("prefill", "Prefill batch", f"Prefill batch{_START}{_END}"),
)

_SHARED = {
    "token usage": "token_usage",
    "full token usage": "token_usage",
    "#queue-req": "queued",
    "#prealloc-req": "prealloc_requests",
}

DECODE = BatchFormat(
    name="sglang_decode",
    table="decode_batches",
    trigger="Decode batch",
    role="decode",
    columns=_SHARED
    | {
        "#running-req": "batch_size",
        "#token": "tokens",
        "#full token": "tokens",
        "gen throughput (token/s)": "throughput",
        "accept len": "accept_length",
        "accept rate": "accept_rate",
        "#transfer-req": "transfer_requests",
        "#retracted-req": "retracted_requests",
    },
    samples={
        "Decode batch. #running-req: 9, #token: 70, token usage: 0.01, cuda graph: False, "
        "gen throughput (token/s): 61.50, #queue-req: 2, ": {
            "batch_size": 9,
            "cuda_graph": False,
            "throughput": 61.5,
            "queued": 2,
        },
        "Decode batch [812], #running-req: 3, #full token: 40, full token usage: 0.10, "
        "mamba num: 6, npu graph: True, gen throughput (token/s): 7.00, #queue-req: 0": {
            "iteration": 812,
            "tokens": 40,
            "cuda_graph": True,
            "extra": '{"mamba num":"6"}',
        },
        "Decode batch. #running-req: 2, #token: 5, gen throughput (token/s): 1.0, #queue-req: 0": {
            "cuda_graph": None
        },
    },
)

PREFILL = BatchFormat(
    name="sglang_prefill",
    table="prefill_batches",
    trigger="Prefill batch",
    role="prefill",
    columns=_SHARED
    | {
        "#new-seq": "batch_size",
        "#new-token": "new_tokens",
        "#cached-token": "cached_tokens",
        "#running-req": "running",
        "input throughput (token/s)": "throughput",
        "#unbootstrapped-req": "prealloc_requests",
        "#bootstrap-req": "prealloc_requests",
        "#transferring-req": "transfer_requests",
        "#inflight-req": "transfer_requests",
    },
    samples={
        "Prefill batch, #new-seq: 4, #new-token: 900, #cached-token: 64, token usage: 0.02, "
        "#running-req: 11, #queue-req: 0, #inflight-req: 1, cuda graph: False": {
            "batch_size": 4,
            "running": 11,
            "transfer_requests": 1,
        },
        "Prefill batch(mixed #running-req: 2). #new-seq: 1, #new-token: 8, #cached-token: 0, "
        "cache hit rate: 3.10%, #queue-req: 0": {"extra": '{"cache hit rate":"3.10%"}'},
    },
)

LAST_FRAGMENT = LineFormat(
    name="sglang_decode_last_fragment",
    trigger=", #queue-req: ",
    pattern=r"(?!gen )(?:[a-z (/]{0,24}\)?: )? ?[0-9]*\.[0-9]+, #queue-req: ",
    build=_fragment,
    samples={"ken/s): 9.5, #queue-req: 0": {"kind": "torn"}},
)

FRAGMENT = LineFormat(
    name="sglang_decode_fragment",
    trigger=r"gen throughput \(token/s\)",
    pattern=r"(?!.*Decode batch).*?(?=gen throughput \(token/s\): [0-9])",
    build=_fragment,
    samples={"ge: 0.3, cuda graph: False, gen throughput (token/s): 9.5": {"kind": "torn_eager"}},
)
