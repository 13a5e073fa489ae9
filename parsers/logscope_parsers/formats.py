"""The ways to declare a format. Each declaration carries samples, which one test runs."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import chain, islice, takewhile
from operator import attrgetter
from typing import Any, Literal, NamedTuple, Protocol, final

import polars as pl
import regex

from logscope_parsers.frames import Output, Row, from_rows, per_distinct
from logscope_parsers.reading.document import Document

MATCH_TIMEOUT_S = 5.0
MAX_MESSAGE_CHARS = 2000
_BLOCK_LINES = 128
_ORDER = attrgetter("row", "item")
# What the pipeline needs on a format's rows, beside the table's own columns.
CARRIED: dict[str, pl.DataType] = {"row": pl.UInt32(), "engine": pl.String(), "role": pl.String()}

# A sample's text (one or more lines, without or with a prefix), and values of its first row.
Samples = Mapping[str, Mapping[str, Any]]


class Record(NamedTuple):
    """A line, or one of several records glued into a line: unwrapped, uncoloured and masked."""

    row: int
    piece: int
    source_id: int
    line_no: int
    item: int
    ts: datetime | None
    tag: str
    rank: str | None
    process: str | None
    copies: int | None
    head: str | None  # the engine's prefix, if the record has one
    message: str  # what follows it

    def place(self) -> dict[str, Any]:
        """The columns that tie a row to this record."""
        return {name: getattr(self, name) for name in _PLACE}


_PLACE = ("row", "source_id", "line_no", "item", "ts", "tag", "rank", "process", "copies")


def records(frame: pl.DataFrame) -> Iterator[Record]:
    return map(Record._make, frame[list(Record._fields)].iter_rows())


def with_split_lines(lines: pl.DataFrame, split: pl.DataFrame) -> pl.DataFrame:
    """The lines in order, with the records in `split` in place of the lines that they came from."""
    if split.is_empty():
        return lines
    others = lines.filter(~pl.col("row").is_in(split.get_column("row").implode()))
    return others.merge_sorted(split, "row")


class Context:
    """The records around a format's hits, for records that span lines. Batch lines are absent."""

    def __init__(self, lines: pl.DataFrame, split: pl.DataFrame) -> None:
        """`split` has a row for each record of those `lines` that hold several."""
        self._lines, self._split = (frame[[*Record._fields, "own"]] for frame in (lines, split))
        self._blocks: dict[int, list[Record]] = {}

    def where(self, wanted: pl.Expr) -> pl.DataFrame:
        """The records of some lines in order, with the columns of `Record`, and `own`."""
        return with_split_lines(self._lines.filter(wanted), self._split.filter(wanted))

    def following(self, record: Record, limit: int) -> Iterator[Record]:
        """The same writer's records among the next `limit`."""
        number, at = self._position(record)
        later = map(self._block, range(number + 1, len(self._block_starts)))
        block = self._block(number)
        near = map(block.__getitem__, range(at + 1, len(block)))
        return _same_writer(record, islice(chain(near, chain.from_iterable(later)), limit))

    def preceding(self, record: Record, limit: int) -> Iterator[Record]:
        """The same writer's records among the previous `limit`, nearest first."""
        number, at = self._position(record)
        earlier = (reversed(self._block(other)) for other in reversed(range(number)))
        near = map(self._block(number).__getitem__, reversed(range(at)))
        return _same_writer(record, islice(chain(near, chain.from_iterable(earlier)), limit))

    @cached_property
    def _block_starts(self) -> list[int]:
        return self._lines.get_column("row").gather_every(_BLOCK_LINES).to_list()

    @cached_property
    def _split_rows(self) -> list[int]:
        return self._split.get_column("row").to_list()

    def _position(self, record: Record) -> tuple[int, int]:
        number = bisect_right(self._block_starts, record.row) - 1
        return number, bisect_left(self._block(number), _ORDER(record), key=_ORDER)

    def _block(self, number: int) -> list[Record]:
        """Records become Python objects a block at a time, since most are never looked at."""
        if number not in self._blocks:
            block = list(records(self._lines.slice(number * _BLOCK_LINES, _BLOCK_LINES)))
            first = bisect_left(self._split_rows, block[0].row)
            stop = bisect_right(self._split_rows, block[-1].row)
            if first < stop:
                rows = set(self._split_rows[first:stop])
                whole = [line for line in block if line.row not in rows]
                block = sorted([*whole, *records(self._split[first:stop])], key=_ORDER)
            self._blocks[number] = block
        return self._blocks[number]


def _same_writer(record: Record, others: Iterable[Record]) -> Iterator[Record]:
    in_piece = takewhile(lambda other: other.piece == record.piece, others)
    return (other for other in in_piece if other.tag == record.tag)


class TextFormat(Protocol):
    """Something that text logs hold."""

    @property
    def name(self) -> str: ...

    @property
    def trigger(self) -> str:
        """A cheap polars regex, best a literal, with no anchor or flag. All make one search."""

    @property
    def samples(self) -> Samples: ...

    def parse(self, hits: pl.DataFrame, context: Context) -> Output:
        """Rows for the records whose message holds the trigger, with their `Record.place`."""


@dataclass(frozen=True)
class LineFormat:
    """A rare record, read in Python. `build` may read on through `context.following`.

    `pattern` must match at the start of the message, since prompts can quote log lines.
    """

    name: str
    trigger: str
    pattern: str
    build: Callable[["regex.Match[str]", Record, Context], Iterable[Row]]
    samples: Samples
    engine: str | None = None  # set if only this engine writes such a record

    @cached_property
    def _compiled(self) -> "regex.Pattern[str]":
        return regex.compile(self.pattern)

    @final  # the pipeline calls `rows`, so that is the one to override
    def parse(self, hits: pl.DataFrame, context: Context) -> Output:
        return from_rows(self.rows(hits, context), **CARRIED)

    def rows(self, hits: pl.DataFrame, context: Context) -> Iterator[Row]:
        return (row for record in records(hits) for row in self._rows(record, context))

    def _rows(self, record: Record, context: Context) -> list[Row]:
        try:
            match = self._compiled.match(record.message, timeout=MATCH_TIMEOUT_S)
            rows = list(self.build(match, record, context)) if match else []
        except (TimeoutError, ValueError, OverflowError) as error:
            rows = [("problems", {"kind": "unreadable", "message": f"{self.name}: {error}"[:200]})]
        place = record.place() | {"engine": self.engine}
        return [(table, place | values) for table, values in rows]


@dataclass(frozen=True)
class EventFormat:
    """A one-line row of `events`, read by polars, so it may be frequent.

    `pattern` is a polars regex, matched at the start of the message. Its named groups become
    `extra`, as text.
    """

    name: str
    kind: str
    trigger: str
    pattern: str
    samples: Samples
    engine: str | None = None

    def parse(self, hits: pl.DataFrame, context: Context) -> Output:
        pattern, message = f"^(?:{self.pattern})", pl.col("message")
        found = hits.filter(message.str.contains(pattern))
        if found.is_empty():
            return
        values = [message.str.slice(0, MAX_MESSAGE_CHARS)]
        if names := regex.findall(r"\(\?P<(\w+)>", pattern):
            groups = message.str.extract_groups(pattern).struct.field(*names)
            values.append(pl.struct(groups).struct.json_encode().alias("extra"))
        place = found.select(*_PLACE, kind=pl.lit(self.kind), engine=pl.lit(self.engine, pl.String))
        yield "events", place.hstack(per_distinct(found.get_column("message"), *values))


class BulkFormat(Protocol):
    """The fast path for a record that makes up much of a log.

    It takes only lines that it understands entirely, for these are not searched for secrets.
    A `TextFormat` must read the rest.
    """

    def take(self, frame: pl.DataFrame) -> Output:
        """Rows, each with its `row` and place, for the records of `frame` that are in good form."""


SourceKind = Literal[
    "log",
    "dump",
    "trace",
    "responses",
    "benchmark",
    "evaluation",
    "settings",
    "probe",
    "metrics",
    "requests",
    "surroundings",
]


@dataclass(frozen=True)
class DocumentFormat:
    """A whole file that is not a text log.

    `recognise` looks at `head`, `head_text` and, only where content cannot tell, `name`.
    `parse` yields frames of bounded size with `line_no`; `ts`, if any, is in UTC. It masks what
    it yields. If it raises `BadInput` after some frames, those are kept and the source is marked
    as partly read.
    """

    name: str
    kind: SourceKind
    recognise: Callable[[Document], bool]
    parse: Callable[[Document], Output]


@dataclass(frozen=True)
class Prefix:
    """What a logger writes before each message.

    `pattern` is a polars regex with no anchor. `read` gets the struct of its named groups, and
    gives any of `ts`, `rank`, `process` and `engine` (only where the prefix proves the engine).
    The time of day must be the prefix's first `HH:MM:SS`, with its fraction right behind it.
    `glued`, a regex without groups, finds the prefix in mid-line, where a new record starts.
    """

    name: str
    pattern: str
    read: Callable[[pl.Expr], Mapping[str, pl.Expr]]
    samples: Samples
    glued: str | None = None


class KeyRecord(NamedTuple):
    """A line that verdicts rest on, so that one that is cut or wrapped must be noticed.

    `opening` is the text that it starts with. `whole` is a polars regex for the entire message,
    which must be strict enough to prove a rejoined line right, and to admit no secret.
    """

    name: str
    opening: str
    whole: str


@dataclass(frozen=True)
class Formats:
    """What one subject adds to the registry."""

    prefixes: tuple[Prefix, ...] = ()
    bulk: tuple[BulkFormat, ...] = ()
    text: tuple[TextFormat, ...] = ()
    documents: tuple[DocumentFormat, ...] = ()
    key_records: tuple[KeyRecord, ...] = ()


def without_groups(pattern: str) -> str:
    """A pattern that can be joined with others, and is faster to match."""
    return regex.sub(r"\(\?P<\w+>", "(?:", pattern)
