"""A page of a run's lines, all files and ranks merged by time."""

from datetime import datetime, timedelta
from typing import NamedTuple

from logscope.analyses.browsing import parts
from logscope.analyses.browsing.continuations import with_inherited_ranks
from logscope.analyses.browsing.lines import SHOWN_TEXT, LogLine, lines_at
from logscope.runs.catalog import Arm
from logscope.store import views
from logscope.store.snapshot import Snapshot
from logscope_parsers.reading.colours import uncoloured

PAGE = 200
ANY_EVENT = "any event"
_KIND_TABLES = {"decode": "decode_batches", "prefill": "prefill_batches", "stats": "engine_stats"}
_NEVER = 1 << 62


class Filter(NamedTuple):
    """Which lines to show. An empty field lets every line through."""

    ranks: tuple[str, ...] = ()
    kind: str = ""  # one of `kinds`
    start: datetime | None = None
    end: datetime | None = None
    text: str = ""  # in any letter case, and through colour codes


class Cursor(NamedTuple):
    """A line's place in the merged order."""

    at_us: int
    source_id: int
    pos: int


END = Cursor(_NEVER, 0, 0)


class Page(NamedTuple):
    """A cursor is None where nothing lies beyond the page."""

    lines: list[LogLine]
    earlier: Cursor | None
    later: Cursor | None


def kinds(store: Snapshot, arm: Arm) -> list[str]:
    """The kinds of line that the run holds."""
    run = arm.runs[0].run
    batches = [k for k, table in _KIND_TABLES.items() if store.cached(parts.in_time, table, run)]
    sql = "SELECT DISTINCT kind FROM event_rollup ORDER BY kind"
    rows = store.within(arm.selections).cached(Snapshot.column, str, sql)
    return [*batches, *([ANY_EVENT, *rows] if rows else [])]


def ranks(store: Snapshot, arm: Arm) -> list[str]:
    sql = "SELECT DISTINCT unnest(ranks) FROM stretches"
    labels: list[str] = store.within(arm.selections).cached(Snapshot.column, str, sql)
    return sorted(labels, key=lambda label: (len(label), label))


def page(
    store: Snapshot,
    arm: Arm,
    wanted: Filter,
    cursor: Cursor | None = None,
    backward: bool = False,
    size: int = PAGE,
) -> Page:
    """The lines after the cursor, or those before it."""
    found = _nearest(store, arm, wanted, cursor, backward, size + 1)
    shown = found[:size]
    ahead = shown[-1] if len(found) > size else None
    behind = shown[0] if shown and cursor and cursor != END else None
    lines = lines_at(store, [key[1:] for key in sorted(shown)])
    return Page(lines, ahead, behind) if backward else Page(lines, behind, ahead)


def _nearest(
    store: Snapshot, arm: Arm, wanted: Filter, cursor: Cursor | None, backward: bool, most: int
) -> list[Cursor]:
    """Reads files in order of time, until no unread one can hold a nearer line."""
    table = _KIND_TABLES.get(wanted.kind, "events") if wanted.kind else "lines"
    low = _micros(wanted.start) if wanted.start else -_NEVER
    high = _micros(wanted.end) if wanted.end else _NEVER
    if cursor:
        low, high = (low, min(high, cursor.at_us)) if backward else (max(low, cursor.at_us), high)
    sign = -1 if backward else 1
    # Each file with the nearest time that it may hold, signed so that nearer is less.
    unread = sorted(
        (sign * (part.last_at if backward else part.first_at), part.file)
        for part in store.cached(parts.in_time, table, arm.runs[0].run)
        if part.first_at <= high and part.last_at >= low
    )
    terms = [f"at_us BETWEEN {low} AND {high}", *_terms(arm, wanted, table)]
    if cursor:
        key = ", ".join(f"{number}::BIGINT" for number in cursor)
        terms.append(f"(at_us, source_id::BIGINT, pos) {'<' if backward else '>'} ({key})")
    reader = store.within(arm.selections)
    found: list[Cursor] = []
    batch = 1
    while unread:
        if len(found) == most:
            unread = [part for part in unread if part[0] <= sign * found[-1].at_us]
            batch = len(unread)
        files, unread = [file for _, file in unread[:batch]], unread[batch:]
        if files:
            if table == "lines" and wanted.ranks:  # a record may have begun in the file before
                files += parts.preceding(store, table, files)
                relation = with_inherited_ranks(parts.view(reader, table, files))
            else:
                relation = parts.view(reader, table, files)
            rows = reader.select(
                Cursor,
                f"""SELECT DISTINCT coalesce(epoch_us(ts), 0) AS at_us, source_id, pos
                    FROM {relation} WHERE {" AND ".join(terms)}
                    ORDER BY ALL {"DESC" if backward else "ASC"} LIMIT {most}""",
            )
            found = sorted({*found, *rows}, reverse=backward)[:most]
        batch *= 4
    return found


def _terms(arm: Arm, wanted: Filter, table: str) -> list[str]:
    [(run, epoch)] = arm.selections
    terms = [f"run = {views.literal(run)}", f"epoch = {epoch}" if epoch else "true"]
    if wanted.ranks:
        terms.append(f"rank IN ({', '.join(map(_text, wanted.ranks))})")
    if table == "events" and wanted.kind != ANY_EVENT:
        terms.append(f"kind = {_text(wanted.kind)}")
    if wanted.text:
        holds = f"contains(lower({SHOWN_TEXT}), lower({_text(uncoloured(wanted.text))}))"
        others = f"(source_id, pos) IN (SELECT (source_id, pos) FROM lines WHERE {holds})"
        terms.append(holds if table == "lines" else others)
    return terms


def _text(typed: str) -> str:
    return views.literal(typed.replace("\0", ""))


def _micros(time: datetime) -> int:
    return (time - datetime(1970, 1, 1)) // timedelta(microseconds=1)
