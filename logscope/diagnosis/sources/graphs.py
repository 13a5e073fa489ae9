"""Decode steps that ran eagerly: above the captured sizes, or within them."""

from collections.abc import Iterator
from dataclasses import replace

from logscope.analyses.capture import Samples, capture, largest, step_time, total
from logscope.diagnosis.clues import seconds_between
from logscope.diagnosis.excerpts import quoting
from logscope.diagnosis.finding import Finding
from logscope.diagnosis.signatures import built_in
from logscope.runs.catalog import Arm, Boot
from logscope.store.snapshot import Snapshot
from logscope.wording import count, duration, ranges

_ENOUGH = 5  # samples, for a state and not a blip
_LASTING_S = 60
_CLIFF = 1.5  # a step just above the ceiling, over one just below it
_WORTH_A_NOTE = 0.05  # of the samples
_DP_CAUSE, _DP_ENOUGH = 0.25, 20  # with DP attention, some eager steps are by design


def findings(store: Snapshot, arm: Arm) -> Iterator[Finding]:
    samples = capture(store, arm)
    by_boot: dict[int | None, list[Samples]] = {}
    for row in samples.rows if samples.unit == "sample" else ():
        if not row.warm_up and row.batch_size and row.cuda_graph is not None:
            by_boot.setdefault(row.boot_id, []).append(row)
    found: dict[tuple[str | None, str], Finding] = {}
    for boot in samples.boots:
        for finding in _of_boot(str(arm), boot, by_boot.get(boot.boot_id, [])):
            found.setdefault((finding.signature, finding.role), finding)
    yield from (quoting(store, finding) for finding in found.values())


def _of_boot(run: str, boot: Boot, rows: list[Samples]) -> Iterator[Finding]:
    eager = [row for row in rows if not row.cuda_graph]
    if not eager:
        return
    if boot.graph_mode == "off":
        by = f" by {boot.graphs_off_by}" if boot.graphs_off_by else ""
        details = [f"They are turned off{by}: all {count(total(eager), 'sample')} ran eagerly."]
        yield built_in()["graphs-off"].finding(run, "", [eager[0].first("eager")], details)
        return
    ceiling = boot.captured_max_bs or largest(row for row in rows if row.cuda_graph)
    if not ceiling:
        return
    if within := [row for row in eager if _size(row) <= ceiling]:
        yield from _within(run, boot, ceiling, within, rows)
    if above := [row for row in eager if _size(row) > ceiling]:
        yield from _above(run, boot, ceiling, above, rows)


def _size(row: Samples) -> int:
    return row.batch_size or 0


def _within(
    run: str, boot: Boot, ceiling: int, eager: list[Samples], rows: list[Samples]
) -> Iterator[Finding]:
    eligible = total(row for row in rows if _size(row) <= ceiling)
    share = total(eager) / eligible
    counted = f"{total(eager):,} of {count(eligible, 'sample')} at sizes up to {ceiling}"
    details = [f"{counted} ran eagerly, at {ranges(map(_size, eager))}."]
    dp = boot.dp_attention or (boot.dp_attention is None and any("DP" in r for r in boot.ranks))
    finding = built_in()["G2" if dp else "G3"].finding(
        run, "", [eager[0].first("eager")], details, eager[0].first_ts
    )
    if not (dp or boot.stray_eager or boot.padding is False):
        # An excerpt does not show the settings that would excuse a few.
        yield finding if boot.started or total(eager) >= _ENOUGH else replace(finding, role="note")
    elif dp and share >= _DP_CAUSE and total(eager) >= _DP_ENOUGH:
        yield finding
    elif share >= _WORTH_A_NOTE:
        yield replace(finding, role="note")


def _step_times(*sides: list[Samples]) -> list[float | None]:
    """Steady lines measure best, but a growing batch has too few. Then all timed lines count."""
    few = any(sum(row.steady for row in rows) < _ENOUGH for rows in sides)
    return [step_time(row._replace(steady=0) if few else row for row in rows) for rows in sides]


def _above(
    run: str, boot: Boot, ceiling: int, above: list[Samples], rows: list[Samples]
) -> Iterator[Finding]:
    captured = [row for row in rows if row.cuda_graph]
    left = max((row.last_ts for row in captured if row.last_ts), default=None)
    ended = max((row.last_ts for row in above if row.last_ts), default=None)
    since = [row for row in above if left and row.first_ts and row.first_ts >= left]
    lasted = seconds_between(left, ended) or 0
    stayed = total(captured) >= _ENOUGH and (total(since) >= _ENOUGH or lasted >= _LASTING_S)

    # A larger batch is slower in any mode, so only sizes near the ceiling show what eagerness costs.
    fast, slow = _step_times(
        [row for row in captured if 2 * _size(row) >= ceiling],
        [row for row in above if _size(row) <= 2.5 * ceiling],
    )
    peak, share = largest(above), total(above) / total(rows)
    details = [f"{count(total(above), 'sample')} ({share:.0%}) lie above it, up to {peak}."]
    if fast and slow:
        details.append(f"A step takes {duration(slow)} there, against {duration(fast)} in a graph.")
    if boot.max_running and boot.max_running > ceiling:
        details.append(f"The server admits {boot.max_running:,} running requests.")
    first = (since if stayed and since else above)[0]
    flag = f" ({boot.ceiling_flag})" if boot.ceiling_flag else ""
    finding = replace(
        built_in()["G1"].finding(run, "", [first.first("eager")], details, first.first_ts),
        next_step=f"Raise the graph ceiling{flag} to {peak} or more, "
        f"or cap running requests at {ceiling}.",
    )
    if stayed and fast and slow and slow >= _CLIFF * fast:
        title = f"The batch outgrew the largest captured size, {ceiling}, and never came back"
        yield replace(finding, title=title, role="cause")
    elif share >= _WORTH_A_NOTE:
        yield replace(finding, title=f"{finding.title}, {ceiling}")
