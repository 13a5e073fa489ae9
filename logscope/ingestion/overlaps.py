"""Finds logs that repeat lines of another in their folder: copies and overlapping snapshots."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from itertools import accumulate

import polars as pl

from logscope.runs.grouping.records import Source
from logscope.sequences import grouped
from logscope.store.files import Facts
from logscope.store.tables import END
from logscope_parsers.schemas.logs import LINES

# A log is looked for in the others by these lines. Its first line is left out: it may be cut.
_FIRST, _WINDOW = 2, 8
_COLUMNS = ("source_id", "line_no", "ts", "text")
_MOST_CANDIDATES = 8
_TIMED = r"[0-9]:[0-9]{2}:[0-9]{2}"


def mark_repeats(
    sources: list[Source], touched: set[int], named: dict[int, str], facts: Facts
) -> None:
    """Set the `repeats_*` fields in each folder, or run `named` by the user, with a touched source."""
    groups: dict[tuple[bool, str], list[Source]] = {}
    for source in sources:
        name = named.get(source.source_id)
        in_folder = os.path.isabs(source.path) or "://" in source.path or source.upload
        if source.kind != "settings" and (name or in_folder):
            groups.setdefault((bool(name), name or source.folder), []).append(source)
        elif source.source_id in touched:
            source.repeats_source = None
    for group in groups.values():
        if any(source.source_id in touched or source.repeats_source in touched for source in group):
            _mark_group(group, touched, facts)


def _mark_group(group: list[Source], touched: set[int], facts: Facts) -> None:
    """Comparing logs means reading them, so those far in time from any change keep their marks."""
    before = {s.source_id: (s.repeats_source, s.repeats_offset, s.repeats_lines) for s in group}
    for source in group:
        source.repeats_source = source.repeats_offset = source.repeats_lines = None
    _mark_copies(group)
    logs = [s for s in group if s.kind == "log" and s.repeats_source is None and s.first_ts]
    settled = {None, *(log.source_id for log in logs)} - touched
    near = _near_in_time(logs, [s for s in logs if {s.source_id, before[s.source_id][0]} - settled])
    compared = near | {before[source_id][0] for source_id in near}
    if len(compared - {None}) > 1:
        _mark_overlaps([log for log in logs if log.source_id in compared], facts)
    for log in logs:
        if log.source_id not in near:
            log.repeats_source, log.repeats_offset, log.repeats_lines = before[log.source_id]


def _near_in_time(logs: list[Source], changed: list[Source]) -> set[int]:
    """The logs that overlap a changed one, and the next few: shared lines may show no time."""
    starts, ends = (sorted(_period(log)[side] for log in logs) for side in (0, 1))
    periods = []
    for first, last in map(_period, changed):
        earlier = ends[max(0, bisect_left(ends, first) - _MOST_CANDIDATES)]
        later = starts[min(len(starts), bisect_right(starts, last) + _MOST_CANDIDATES) - 1]
        periods.append((min(first, earlier), max(last, later)))
    periods.sort()
    reach = list(accumulate((last for _, last in periods), max))
    return {
        log.source_id
        for log in logs
        for first, last in [_period(log)]
        if (begun := bisect_right(periods, (last, datetime.max))) and reach[begun - 1] >= first
    }


def _period(log: Source) -> tuple[datetime, datetime]:
    return log.first_ts or datetime.min, log.last_ts or datetime.max


def overlap(earlier: Source, later: Source, facts: Facts) -> bool:
    """Whether one log begins with lines that the other holds."""
    trial = replace(later, repeats_source=None)
    _mark_overlaps([replace(earlier), trial], facts)
    return trial.repeats_source is not None


def _mark_copies(group: list[Source]) -> None:
    originals: dict[str, Source] = {}
    for source in sorted(group, key=lambda s: (-s.lines, len(s.path), s.source_id)):
        # Files of different ranks or scrapes may be equal, and a log with no time may truly recur.
        if source.kind in ("dump", "probe", "metrics") or (
            source.kind == "log" and not source.first_ts
        ):
            continue
        original = originals.setdefault(source.digest, source)
        if original is not source:
            source.repeats_source, source.repeats_offset = original.source_id, 0
            source.repeats_lines = source.lines if source.kind == "log" else END


def _mark_overlaps(logs: list[Source], facts: Facts) -> None:
    by_id = {source.source_id: source for source in logs}
    found = grouped(_candidates(logs, facts), lambda candidate: candidate[0])
    for later_id, candidates in found.items():
        later = by_id[later_id]
        places = [(earlier_id, offset) for _, earlier_id, offset in candidates]
        places.sort(key=lambda place: place[1] - by_id[place[0]].lines)
        for earlier_id, offset in places[:_MOST_CANDIDATES]:
            earlier = by_id[earlier_id]
            if offset < 0 or (
                offset == 0 and (earlier.lines, later_id) < (later.lines, earlier_id)
            ):
                continue  # of two logs that start alike, the shorter is the repeat
            if lines := _shared_lines(later, earlier, offset, facts):
                later.repeats_source, later.repeats_offset = earlier_id, offset
                later.repeats_lines = lines
                break


def _digests(lines: pl.DataFrame) -> pl.DataFrame:
    """For each line: its hash, whether it opens some log, and the hash of the window that it
    starts."""
    text, line_no = pl.col("text"), pl.col("line_no")
    window = pl.col("hash")
    for step in range(1, _WINDOW):
        window = window ^ pl.col("hash").shift(-step).hash(step)
    whole = line_no.shift(1 - _WINDOW) == line_no + _WINDOW - 1
    openings = lines.filter(line_no == 1, text.str.contains(_TIMED)).get_column("text").hash()
    return lines.with_columns(hash=text.hash()).select(
        "source_id",
        "line_no",
        "hash",
        opens=(line_no == 1) & pl.col("hash").is_in(openings.implode()),
        window=pl.when(whole).then(window),
    )


def _candidates(logs: list[Source], facts: Facts) -> Iterator[tuple[int, int, int]]:
    """Yield a log, another log that holds its opening lines, and the number of lines ahead of them."""
    starts = sorted(source.first_ts for source in logs if source.first_ts)
    parts = {}
    for source in logs:
        for part in facts.parts(LINES, source.source_id):
            if part["first_ts"] and (at := bisect_left(starts, part["first_ts"])) < len(starts):
                own = part["first_line"] == 1
                if own or starts[at] <= part["last_ts"]:
                    parts[part["path"]] = part
    ids = [source.source_id for source in logs]
    digests = [
        _digests(facts.read_part(LINES, part, _COLUMNS)).filter(pl.col("source_id").is_in(ids))
        for part in parts.values()
    ]
    if not digests:
        return
    everywhere = pl.concat(digests)
    yield from _places(everywhere, "window", pl.col("line_no") == _FIRST, _FIRST)
    # An overlap shorter than a window is found by its first line, and then compared whole.
    by_id = {source.source_id: source for source in logs}
    for later, earlier, offset in _places(everywhere, "hash", pl.col("opens"), 1):
        shared = min(by_id[later].lines, by_id[earlier].lines - offset)
        if shared <= _WINDOW and (offset or shared > 1):
            yield later, earlier, offset


def _places(
    lines: pl.DataFrame, digest: str, is_opening: pl.Expr, line_no: int
) -> Iterator[tuple[int, int, int]]:
    openings = lines.filter(is_opening).select(digest, later="source_id").drop_nulls()
    matches = lines.filter(pl.col(digest).is_in(openings[digest].implode()))
    matches = matches.group_by(digest).head(_MOST_CANDIDATES).join(openings, digest)
    others = matches.filter(pl.col("later") != pl.col("source_id"))
    yield from others.select("later", "source_id", pl.col("line_no") - line_no).iter_rows()


def _shared_lines(later: Source, earlier: Source, offset: int, facts: Facts) -> int:
    """How many of `later`'s lines `earlier` holds, if the overlap also ends alike."""
    last = min(later.lines, earlier.lines - offset)
    first = min(last, max(_FIRST, last - _WINDOW))

    def texts(source: Source, shift: int) -> list[str]:
        wanted = {source.source_id: (first + shift, last + shift)}
        return facts.read(LINES, wanted, _COLUMNS)["text"].to_list()

    mine, theirs = texts(later, 0), texts(earlier, offset)
    if not mine or len(mine) != len(theirs) or mine[:-1] != theirs[:-1]:
        return 0
    # Either file may end in a half-written line. If the earlier does, the whole one is kept.
    if theirs[-1].startswith(mine[-1]):
        return last
    return last - 1 if mine[-1].startswith(theirs[-1]) or last > _WINDOW else 0
