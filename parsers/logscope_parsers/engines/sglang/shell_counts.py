"""Counts of decode lines that someone made in a shell, with `grep`, `uniq -c` or `wc -l`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby

import polars as pl
import regex

from logscope_parsers.deferred import regex_compile
from logscope_parsers.formats import CARRIED, Context, Record, Samples, records
from logscope_parsers.frames import Output, Row, from_rows

_SIZE = r"#?running-req: (?P<size>[0-9]{1,9})"
_FLAG = r"(?:cuda|npu|cpu) graph: (?P<flag>True|False)"
_BETWEEN = r"(?:[\s,]++(?:#token: [0-9]++|token usage: [0-9.]++))*+[\s,]++"
_ROW = regex_compile(
    rf"\s*+(?:(?P<count>[0-9]{{1,12}})\s++)?(?:Decode batch[,.] )?"
    rf"(?:{_SIZE}{_BETWEEN}{_FLAG}|{_FLAG}[\s,]++{_SIZE}|{_SIZE}|{_FLAG})[\s,]*+"
)
_NUMBER = regex_compile(r"\s*+([0-9]{1,12})\s*+")
_GREP = r"(?:z?e?grep|rg) "
_COMMAND = regex_compile(rf"(?:^|[$#%>|❯] ?){_GREP}")
_FILTER = regex_compile(
    rf"""\b{_GREP}(?P<options>(?:-[\w-]++ )*+)['"][^'"|]*?graph: (?P<flag>True|False)[^'"|]*+['"]"""
)
_COUNTS = regex_compile(rf"\b{_GREP}(?:-\w++ )*?-\w*c|\| ?wc -l")
_MOST_CHARS = 1000
# What stays of a decode line that `grep -o` cut: its size or flag, at the line's start or end.
_CANDIDATE = rf"^\s*(?:[0-9]+\s+)?(?:Decode batch[,.] )?(?:#?running-req|[a-z]+ graph): |{_GREP}"


@dataclass
class _WriterCounts:
    """The decode lines that one writer's commands counted."""

    sized: Counter[bool | None] = field(default_factory=Counter)
    totals: dict[bool, tuple[int, Record]] = field(default_factory=dict)
    filtered: Record | None = None  # a command that kept only the captured lines


@dataclass(frozen=True)
class ShellCounts:
    """Reads pasted counts. A total covers the rows by size, so only its excess is added."""

    name: str
    trigger: str
    samples: Samples

    def parse(self, hits: pl.DataFrame, context: Context) -> Output:
        message = pl.col("message")
        hits = hits.filter(message.str.len_bytes() < _MOST_CHARS, message.str.contains(_CANDIDATE))
        if hits.is_empty():
            return iter(())
        weighed = zip(records(hits), hits.get_column("weight"), strict=True)
        by_piece = groupby(weighed, lambda hit: hit[0].piece)
        return from_rows((r for _, mine in by_piece for r in _rows(mine, context)), **CARRIED)


def _rows(hits: Iterator[tuple[Record, int | None]], context: Context) -> Iterator[Row]:
    by_writer: dict[str, _WriterCounts] = {}
    command, kept = "", None
    for record, weight in hits:
        counts = by_writer.setdefault(record.tag, _WriterCounts())
        if record.head is None and _COMMAND.search(record.message):
            command, kept = record.message, _kept_flag(record.message)
            if "Prefill batch" in command or kept is None:
                continue
            answer = next(context.following(record, 1), None)
            if _COUNTS.search(command) and answer and (total := _NUMBER.fullmatch(answer.message)):
                counts.totals[kept] = int(total[1]), answer
            if kept:
                counts.filtered = record
        elif "Prefill batch" not in command and (row := _ROW.fullmatch(record.message)):
            flag = row["flag"] == "True" if row["flag"] else kept
            count = int(row["count"] or weight or 1)
            if row["size"] and flag is not None:
                counts.sized[flag] += count
                if not record.message.startswith("Decode batch"):  # `batches` reads such a line
                    yield _samples(record, int(row["size"]), flag, count)
            elif flag is not None:
                earlier = 0 if row["count"] or weight else counts.totals.get(flag, (0,))[0]
                counts.totals[flag] = earlier + count, record
    for counts in by_writer.values():
        yield from _unsized(counts)


def _kept_flag(command: str) -> bool | None:
    """The value of `cuda graph` that a command lets through, if it filters by that."""
    found = _FILTER.search(command)
    if not found:
        return None
    return (found["flag"] == "True") != bool(regex.search(r"(?<!-)-[a-zA-Z]*v", found["options"]))


def _unsized(counts: _WriterCounts) -> Iterator[Row]:
    for flag, (total, record) in counts.totals.items():
        if total > counts.sized[flag]:
            yield _samples(record, None, flag, total - counts.sized[flag])
    if counts.filtered and False not in counts.totals and not counts.sized[False]:
        why = "this command leaves out the eager lines"
        yield "problems", counts.filtered.place() | {"kind": "filtered_eager", "message": why}


def _samples(record: Record, size: int | None, flag: bool, count: int) -> Row:
    values = {"batch_size": size, "cuda_graph": flag, "weight": count, "engine": "sglang"}
    return "decode_batches", record.place() | values


SHELL_COUNTS = ShellCounts(
    name="shell_tally",
    trigger=r"running-req: | graph: [TF]|grep ",
    samples={
        "     58 #running-req: 1\tcuda graph: True": {"batch_size": 1, "weight": 58},
        "     52 cuda graph: False": {"batch_size": None, "cuda_graph": False, "weight": 52},
        "$ grep -c 'cuda graph: False' d.log\n39": {"cuda_graph": False, "weight": 39},
        "$ grep 'cuda graph: True' d.log | tail": {"kind": "filtered_eager"},
    },
)
