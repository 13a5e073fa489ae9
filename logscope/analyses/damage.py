"""Corrupt responses, each cut into what precedes its damage, the damage, and what follows."""

import json
from typing import NamedTuple

from logscope.evidence import Evidence
from logscope.runs.catalog import Arm
from logscope.store.snapshot import Snapshot

_AROUND_CHARS = 160
_DAMAGE_CHARS = 240


class DamagedResponse(NamedTuple):
    place: Evidence
    detector: str | None  # None if only a label says that it is corrupt
    reason: str | None
    before: str
    damage: str
    after: str


class _Response(NamedTuple):
    """A row of `queries/damaged_responses.sql`."""

    path: str
    line_no: int
    detector: str | None
    reason: str | None
    damaged: str | None
    text: str | None
    reasoning: str | None
    tool_calls: str | None
    span_start: int | None
    span_end: int | None
    quote: str | None
    total: int


def damaged(store: Snapshot, arm: Arm, most: int) -> tuple[list[DamagedResponse], int]:
    """The first `most`, and how many there are."""
    rows = store.within(arm.selections).fetch(_Response, "damaged_responses", most=most)
    return list(map(_cut, rows)), rows[0].total if rows else 0


def _cut(row: _Response) -> DamagedResponse:
    text = _passage(row)
    start, end = row.span_start or 0, row.span_end or 0
    before, damage, after = text[:start], text[start:end], text[end:]
    return DamagedResponse(
        Evidence(row.path, row.line_no),
        row.detector,
        row.reason,
        "…" * (len(before) > _AROUND_CHARS) + before[-_AROUND_CHARS:],
        damage[:_DAMAGE_CHARS] + "…" * (len(damage) > _DAMAGE_CHARS),
        after[:_AROUND_CHARS] + "…" * (len(after) > _AROUND_CHARS),
    )


def _passage(row: _Response) -> str:
    """The text that the span counts in. Of several calls, it is the one that holds the quote."""
    if row.damaged == "tool_calls" and row.tool_calls:
        arguments = [str(call.get("arguments") or "") for call in json.loads(row.tool_calls)]
        quote = (row.quote or "").strip(".")
        return max(arguments, key=lambda text: quote in text, default="")
    part = row.reasoning if row.damaged == "reasoning" else row.text
    return part or row.tool_calls or row.reasoning or ""
