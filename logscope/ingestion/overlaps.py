"""Finds logs that repeat lines of another in their folder: copies and overlapping snapshots."""

import os
from bisect import bisect_left
from collections.abc import Iterator

import polars as pl

from logscope.grouping.records import Source
from logscope.store.files import Facts
from logscope_parsers.schemas.logs import LINES

# A log is looked for in the others by these lines. Its first line is left out: it may be cut.
_FIRST, _WINDOW = 2, 8
_COLUMNS = ("source_id", "line_no", "ts", "text")
_MOST_CANDIDATES = 8


def mark_repeats(
    sources: list[Source], touched: set[int], named: dict[int, str], facts: Facts
) -> None:
    """Set the `repeats_*` fields in every folder, or run `named` by the user, that was touched."""
    groups: dict[tuple[bool, str], list[Source]] = {}
    for source in sources:
        name = named.get(source.source_id)
        if source.kind != "settings" and (
            name or os.path.isabs(source.path) or "://" in source.path
        ):
            groups.setdefault((bool(name), name or source.folder), []).append(source)
        elif source.source_id in touched:
            source.repeats_source = None
    for group in groups.values():
        if any(source.source_id in touched or source.repeats_source in touched for source in group):
            for source in group:
                source.repeats_source = source.repeats_offset = source.repeats_lines = None
            _mark_copies(group)
            logs = [s for s in group if s.kind == "log" and s.repeats_source is None and s.first_ts]
            if len(logs) > 1:
                _mark_overlaps(logs, facts)


def _mark_copies(group: list[Source]) -> None:
    originals: dict[str, Source] = {}
    for source in sorted(group, key=lambda s: (-s.lines, len(s.path), s.source_id)):
        # Files of different ranks may be equal, and a log with no time may truly recur.
        if source.kind in ("dump", "probe") or (source.kind == "log" and not source.first_ts):
            continue
        original = originals.setdefault(source.digest, source)
        if original is not source:
            source.repeats_source, source.repeats_offset = original.source_id, 0
            source.repeats_lines = source.lines if source.kind == "log" else 1 << 62


def _mark_overlaps(logs: list[Source], facts: Facts) -> None:
    by_id = {source.source_id: source for source in logs}
    found: dict[int, list[tuple[int, int]]] = {}
    for later_id, earlier_id, line_no in _candidates(logs, facts):
        found.setdefault(later_id, []).append((earlier_id, line_no - _FIRST))
    for later_id, places in found.items():
        later = by_id[later_id]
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


def _windows(lines: pl.DataFrame) -> pl.DataFrame:
    """Each line with a digest of itself and the next few."""
    hashed = lines.with_columns(hash=pl.col("text").hash())
    digest = pl.col("hash")
    for step in range(1, _WINDOW):
        digest = digest ^ pl.col("hash").shift(-step).hash(step)
    whole = pl.col("line_no").shift(1 - _WINDOW) == pl.col("line_no") + _WINDOW - 1
    return hashed.with_columns(window=digest).filter(whole).drop("text", "hash")


def _candidates(logs: list[Source], facts: Facts) -> Iterator[tuple[int, int, int]]:
    """A log, another that holds its opening lines, and the line at which it does."""
    starts = sorted(source.first_ts for source in logs if source.first_ts)
    parts = {}
    for source in logs:
        for part in facts.parts(LINES, source.source_id):
            if part["first_ts"] and (at := bisect_left(starts, part["first_ts"])) < len(starts):
                own = part["first_line"] == 1
                if own or starts[at] <= part["last_ts"]:
                    parts[part["path"]] = part
    ids = [source.source_id for source in logs]
    windows = [
        _windows(facts.read_part(LINES, part, _COLUMNS)).filter(pl.col("source_id").is_in(ids))
        for part in parts.values()
    ]
    if not windows:
        return
    everywhere = pl.concat(windows).select("source_id", "line_no", "window")
    openings = everywhere.filter(pl.col("line_no") == _FIRST).select("window", later="source_id")
    matches = everywhere.filter(pl.col("window").is_in(openings["window"].implode()))
    matches = matches.group_by("window").head(_MOST_CANDIDATES).join(openings, "window")
    others = matches.filter(pl.col("later") != pl.col("source_id"))
    yield from others.select("later", "source_id", "line_no").iter_rows()


def _shared_lines(later: Source, earlier: Source, offset: int, facts: Facts) -> int:
    """How many of `later`'s lines `earlier` holds, if the overlap also ends alike."""
    last = min(later.lines, earlier.lines - offset)
    first = max(_FIRST, last - _WINDOW)
    mine, theirs = (
        facts.read(LINES, {source.source_id: (first + shift, last + shift)}, _COLUMNS)[
            "text"
        ].to_list()
        for source, shift in ((later, 0), (earlier, offset))
    )
    if not mine or len(mine) != len(theirs) or mine[:-1] != theirs[:-1]:
        return 0
    return last if theirs[-1].startswith(mine[-1]) else last - 1
