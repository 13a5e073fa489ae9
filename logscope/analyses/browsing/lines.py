"""Lines of logs, fetched by their place."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from logscope.analyses.browsing import parts
from logscope.evidence import Evidence
from logscope.sequences import grouped
from logscope.store import views
from logscope.store.snapshot import Snapshot
from logscope_parsers.reading.colours import COLOUR

# SQL for a line as it is shown. Most have no colour, and `contains` is far faster than a pattern.
SHOWN_TEXT = f"""CASE WHEN contains(text, chr(27)) OR contains(text, '#033[')
    THEN regexp_replace(text, {views.literal(COLOUR)}, '', 'g') ELSE text END"""


class LogLine(NamedTuple):
    source_id: int
    pos: int
    path: str
    line_no: int
    ts: datetime | None
    rank: str | None
    text: str
    event: str | None = None  # the kind of event that begins on it

    @property
    def place(self) -> Evidence:
        return Evidence(self.path, self.line_no)


def lines_at(store: Snapshot, places: Sequence[tuple[int, int]]) -> list[LogLine]:
    """The lines at these pairs of source and `pos`, in the order given."""
    if not places:
        return []
    files = parts.holding(store, places)
    wanted = " OR ".join(
        f"(source_id = {source_id} AND pos IN ({', '.join(str(pos) for _, pos in own)}))"
        for source_id, own in grouped(places, lambda place: place[0]).items()
    )
    sql = f"""SELECT source_id, pos, path, line_no, ts, rank, text, event
        FROM (FROM {parts.view(store, "lines", files.get("lines", []))} WHERE {wanted})
        LEFT JOIN (
            SELECT source_id, pos, last(kind) AS event
            FROM {parts.view(store, "events", files.get("events", []))} WHERE {wanted} GROUP BY ALL
        ) USING (source_id, pos)"""
    found = {(line.source_id, line.pos): line for line in store.select(LogLine, sql)}
    return [found[place] for place in places if place in found]
