"""What a server's last decode lines show against those before: drafts that fail, stuck transfers."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import median
from typing import Any

from logscope.diagnosis.excerpts import quoting, tails
from logscope.diagnosis.finding import Finding
from logscope.diagnosis.progress import Extent, Progress
from logscope.diagnosis.signatures import built_in
from logscope.runs.catalog import Arm, catalog
from logscope.store.snapshot import Snapshot

_LINES = 20_000  # the end of a log that is looked at
_LAST = 5  # samples
_LOW_LENGTH, _USUAL_LENGTH = 1.15, 1.8
_PINNED_RATE, _USUAL_RATE = 0.96, 0.8
_LEAST_BATCH = 2  # one request alone can be that predictable, or that hard
_FROZEN_S, _LOW_USAGE = 60, 0.5
_Test = Callable[[float], bool]


def findings(store: Snapshot, arm: Arm) -> Iterator[Finding]:
    found: dict[str | None, Finding] = {}
    for boot in arm.boots:
        for extent, rows in store.cached(_lanes).get(boot.boot_id, []):
            for finding in (*_drafts(str(arm), extent, rows), *_frozen(str(arm), extent, rows)):
                found.setdefault(finding.signature, finding)
    yield from (quoting(store, finding) for finding in found.values())


def _lanes(store: Snapshot) -> dict[int | None, list[tuple[Extent, list[Any]]]]:
    """Each rank's last lines, for the boots that may speculate or receive transfers."""
    progress = store.cached(Progress)
    extents = [
        extent
        for arm in catalog(store).each()
        for boot in arm.boots
        if boot.role == "decode" or (boot.role != "prefill" and boot.tokens_per_request != 1)
        if (extent := progress.last_work(boot.run, boot.boot_id))
    ]
    ranges = [
        (one.source_id, max(one.first, (one.work or 0) - _LINES), one.work or 0) for one in extents
    ]
    columns = "line_no, ts, batch_size, accept_length, accept_rate, transfer_requests, token_usage"
    wanted = "accept_length IS NOT NULL OR transfer_requests IS NOT NULL"
    lanes: dict[int | None, list[tuple[Extent, list[Any]]]] = {}
    for at, rows in tails(store, "decode_batches", ranges, columns, wanted):
        lanes.setdefault(extents[at].boot_id, []).append((extents[at], rows))
    return lanes


def _drafts(run: str, extent: Extent, rows: list[Any]) -> Iterator[Finding]:
    rows = [row for row in rows if row.accept_length and (row.batch_size or 0) >= _LEAST_BATCH]
    rules: tuple[tuple[str, str, _Test, _Test], ...] = (
        ("accept_length", "length", lambda v: v <= _LOW_LENGTH, lambda v: v >= _USUAL_LENGTH),
        ("accept_rate", "rate", lambda v: v >= _PINNED_RATE, lambda v: v <= _USUAL_RATE),
    )
    for column, name, odd, usual in rules:
        values = [getattr(row, column) for row in rows]
        if None in values:
            continue
        at = next((at for at in range(len(values), 0, -1) if not odd(values[at - 1])), 0)
        if len(values) - at >= _LAST and at >= _LAST and usual(before := median(values[:at])):
            words = (
                f"The accept {name} went from {before:.2f} to {median(values[at:]):.2f} and stayed."
            )
            yield built_in()["C3"].finding(run, "", [extent.cite(rows[at].line_no)], [words])


def _frozen(run: str, extent: Extent, rows: list[Any]) -> Iterator[Finding]:
    last = rows[-1]
    held = last.transfer_requests
    at = next((at for at in range(len(rows), 0, -1) if rows[at - 1].transfer_requests != held), 0)
    first, sizes = rows[at], [row.batch_size or 0 for row in rows[at:]]
    if not (held and held > 1 and len(sizes) >= _LAST and first.ts and last.ts):
        return
    draining = sizes == sorted(sizes, reverse=True) and 4 * sizes[-1] <= sizes[0]
    long = (last.ts - first.ts).total_seconds() >= _FROZEN_S
    if draining and (last.token_usage or 0) <= _LOW_USAGE:
        words = (
            f"{held} stayed in transfer while those running fell from {sizes[0]} to {sizes[-1]}."
        )
        finding = built_in()["P3"].finding(run, "", [extent.cite(first.line_no)], [words])
        yield finding if long else replace(finding, role="note")
