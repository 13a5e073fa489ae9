"""Finds the lines that a log holds twice, as after `kubectl logs >> server.log`, and counts them once.

Only a log whose time steps back is searched. It is then parsed again with its repeats left blank,
so that they start no boot and add no fact, while `lines` keeps their text and numbers.
"""

from collections.abc import Iterator
from typing import Any, Literal

import polars as pl

from logscope.ingestion.reading import parse_logs, record_failures, stored_text
from logscope.runs.grouping.records import Source
from logscope.store.files import Facts
from logscope.store.tables import END
from logscope.store.transaction import Transaction
from logscope_parsers.frames import conform
from logscope_parsers.reading.pieces import Cutter, Piece
from logscope_parsers.schemas import NO_YEAR
from logscope_parsers.schemas.logs import LINES, PROBLEMS, STRETCHES

_JITTER_S = 1  # writers that share a file are out of order by this much
_FEWEST_TIMED_LINES = 3  # fewer could be equal by chance, where a log prints no date
_TIMED = r"[0-9]:[0-9]{2}:[0-9]{2}"
# A dated log may hold lines of a logger that prints no year. They are not behind the others.
_CLOCK = (pl.col("ts").dt.year() == NO_YEAR).alias("yearless")


def count_once(transaction: Transaction, sources: list[Source]) -> list[Source]:
    """Parse again the logs that repeat themselves, and return them."""
    facts = transaction.facts()
    found = [(log, _repeats(facts, log)) for log in _stepping_back(facts, sources)]
    found = [(log, repeats) for log, repeats in found if len(repeats)]
    if not found:
        return []
    logs = [log for log, _ in found]
    transaction.drop({log.source_id: 0 for log in logs})
    pieces = (piece for log, repeats in found for piece in _pieces(facts, log, repeats))
    record_failures(logs, parse_logs(pieces, transaction, lambda amount: None))
    for log, repeats in found:
        log.resume_line = 1  # the stored text is cut at other places than the file's
        transaction.add(PROBLEMS.name, _problem(facts, log, repeats))
    return logs


def _stepping_back(facts: Facts, sources: list[Source]) -> list[Source]:
    logs = {source.source_id: source for source in sources if source.kind == "log"}
    columns = ("source_id", "line_no", "tag", "ts", "last_ts", "step_back_s")
    summaries = facts.read(STRETCHES, dict.fromkeys(logs, (0, END)), columns)
    between = (pl.col("last_ts").shift() - pl.col("ts")).dt.total_seconds().over("source_id", "tag")
    back = summaries.filter(pl.max_horizontal("step_back_s", between) > _JITTER_S)
    return [logs[source_id] for source_id in back.get_column("source_id").unique().sort()]


def _parts_to_search(facts: Facts, log: Source) -> list[dict[str, Any]]:
    """The parts of `lines` that cover a time to which the log goes back, and their neighbours."""
    ts, parts = pl.col("ts"), facts.parts(LINES, log.source_id)
    periods = pl.concat(
        facts.read_part(LINES, part, ("source_id", "ts"))
        .filter(ts.is_not_null() & ts.ne_missing(ts.shift()), source_id=log.source_id)
        .group_by(_CLOCK)
        .agg(at=pl.lit(at), first=ts.min(), last=ts.max(), back=(ts.cum_max() - ts).max())
        for at, part in enumerate(parts)
    )
    first, last = pl.col("first"), pl.col("last")
    back = pl.max_horizontal("back", last.cum_max().shift() - first)
    steps_back = back.dt.total_seconds() > _JITTER_S
    # A part holds the earlier copy if it reaches the first time of a later part that steps back.
    earliest = pl.when(steps_back).then(first).cum_min(reverse=True).backward_fill()
    wanted = periods.filter((last >= earliest).over("yearless"))["at"].to_list()
    return parts[max(0, min(wanted) - 1) : max(wanted) + 2] if wanted else []


def _repeats(facts: Facts, log: Source) -> pl.Series:
    """The numbers of the repeated lines.

    A line with a time is known by its text. One without is known by its text and its distance from
    the timed line before or after it, since such lines as `Traceback` rightly recur.
    """
    if not (parts := _parts_to_search(facts, log)):
        return pl.Series(dtype=pl.Int64)
    text, timed, digest = pl.col("text"), pl.col("timed"), pl.col("digest")
    lines = pl.concat(
        facts.read_part(LINES, part, ("source_id", "line_no", "ts", "text"))
        .filter(source_id=log.source_id)
        .select("line_no", "ts", digest=text.hash(), timed=text.str.contains(_TIMED))
        for part in parts
    ).sort("line_no")

    def seen_beside(strategy: Literal["forward", "backward"]) -> pl.Expr:
        anchor = pl.when(timed).then(digest).fill_null(strategy=strategy)
        place = pl.when(timed).then("line_no").fill_null(strategy=strategy)
        key = anchor.hash(1) ^ (pl.col("line_no") - place).hash(2) ^ digest
        return anchor.is_not_null() & ~key.is_first_distinct()

    behind = (pl.col("ts").cum_max().over(_CLOCK) - pl.col("ts")).dt.total_seconds() > _JITTER_S
    lines = lines.with_columns(seen=seen_beside("forward") | seen_beside("backward"), behind=behind)
    lines = lines.with_columns(block=pl.col("seen").rle_id()).filter("seen")
    is_repeat = (digest.filter(timed).n_unique() >= _FEWEST_TIMED_LINES) & pl.col("behind").any()
    return lines.filter(is_repeat.over("block")).get_column("line_no")


def _pieces(facts: Facts, log: Source, repeats: pl.Series) -> Iterator[Piece]:
    for piece in Cutter(log.source_id).pieces(stored_text(facts, log)):
        first = piece.first_line - piece.before
        near = repeats.filter(repeats.is_between(first, first + piece.data.count(b"\n")))
        yield piece._replace(repeats=near.to_list())


def _problem(facts: Facts, log: Source, repeats: pl.Series) -> pl.DataFrame:
    """The warning stands at the first repeat, with that line's writer."""
    wanted = {log.source_id: (repeats[0], repeats[0])}
    line = facts.read(LINES, wanted, ("source_id", "line_no", "tag", "ts"))
    message = f"{len(repeats):,} lines repeat earlier ones; each counts once"
    return conform(PROBLEMS, line.with_columns(kind=pl.lit("repeated"), message=pl.lit(message)))
