"""Windows from the batch and stats lines of server logs."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from logscope.analyses.bottleneck import compiles
from logscope.analyses.bottleneck.fleets import ServerNames, role_of
from logscope.analyses.bottleneck.limits import THRESHOLDS
from logscope.analyses.bottleneck.window import Window
from logscope.analyses.incidents.stored_lines import LineRange, scan
from logscope.evidence import Evidence
from logscope.runs.catalog import Arm, Boot
from logscope.runs.flags import flags
from logscope.runs.narrowing import holding
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot
from logscope_parsers.engines.vocabulary import phrase_text

_MOST_WINDOWS = 8192  # of a run
_SEARCHED_LINES = 50_000  # for requests, on each side of a server's longest queue
_LONGEST_PAUSE_S = 3600
_EPOCH = datetime(1970, 1, 1)


class _Row(NamedTuple):
    """A row of `queries/load_windows.sql`."""

    run: str
    epoch: int | None
    boot_id: int | None
    rank: str
    start_s: int
    width_s: int
    dated: bool
    source_id: int
    path: str
    tag: str
    line_no: int
    last_line: int
    samples: int
    running: float | None
    peak_running: float | None
    peak_captured: float | None
    queued: float | None
    queued_share: float | None
    refused_share: float | None
    deferred: float | None
    usage: float | None
    swa_usage: float | None
    mamba_usage: float | None
    prealloc: float | None
    transfer: float | None
    eager_share: float | None
    context: float | None
    step_s: float | None
    mixed_step_s: float | None
    accept_length: float | None
    hit_rate: float | None
    prompt_length: float | None
    admitted: float | None
    prompt_tokens: float | None
    generated_tokens: float | None
    retractions: float | None
    paused_s: float | None
    pause_line: int | None


def windows(store: Snapshot, arm: Arm) -> list[Window]:
    rows = [
        row
        for run in arm.run_names
        for row in holding(store, run).cached(_rows).get(run, [])
        if arm.holds(run, row.epoch)
    ]
    if not any(row.queued is not None for row in rows):
        return []
    boots = {boot.boot_id: boot for boot in arm.boots}
    names = ServerNames(arm)
    found: list[Window] = []
    for boot_id, own in grouped(rows, lambda row: row.boot_id).items():
        boot = boots.get(boot_id or -1)
        server = names.of(boot.path if boot else own[0].path, own[0].tag)
        cap = _cap_per_rank(store, arm, boot) if boot else None
        captured = round(max(row.peak_captured or 0 for row in own))
        ceiling = max(captured, boot.captured_max_bs or 0) if boot else captured
        template = Window(
            own[0].run,
            server,
            "",
            _EPOCH,
            _EPOCH,
            Evidence("", 0),
            engine=boot.engine if boot else None,
            role=role_of(boot, server),
            boot_id=boot_id,
            running_cap=cap,
            graph_ceiling=None if boot and boot.graph_mode == "off" else ceiling or None,
        )
        ranks = grouped(_with_requests(store, own), lambda row: row.rank).values()
        found += compiles.with_pauses(
            [window for rank in ranks for window in _of_rank(template, rank)],
            holding(store, own[0].run).cached(compiles.by_boot).get(boot_id or -1, []),
        )
    return found


def _rows(store: Snapshot) -> dict[str, list[_Row]]:
    return grouped(store.fetch(_Row, "load_windows", most=_MOST_WINDOWS), lambda row: row.run)


def _cap_per_rank(store: Snapshot, arm: Arm, boot: Boot) -> int | None:
    """With DP attention, some builds log the cap of all ranks together, as the argument has it."""
    if not (cap := boot.max_running):
        return None
    if boot.dp_attention and flags(store, arm, boot).value("max_running") == str(cap):
        return max(1, cap // (boot.dp_size or 1))
    return cap


def _of_rank(template: Window, rows: Sequence[_Row]) -> list[Window]:
    found = {row.start_s: _window(template, row) for row in rows if row.samples}
    for row in rows:
        for start_s, seconds in _paused(row):
            blank = _window(template, row._replace(start_s=start_s))._replace(
                running=None, queued=None, queued_share=None, admitted=None, retractions=None
            )
            place = Evidence(row.path, row.pause_line or row.line_no)
            found[start_s] = found.get(start_s, blank)._replace(paused_s=seconds, evidence=place)
    return list(found.values())


def _paused(row: _Row) -> Iterator[tuple[int, float]]:
    """A pause is logged at its end. This gives each window that it covers, with the seconds."""
    left = min(row.paused_s or 0, _LONGEST_PAUSE_S)
    start_s = row.start_s
    while left >= THRESHOLDS.pause_s:
        # The earliest window also takes a remainder that is too short for a window of its own.
        seconds = left if left < row.width_s + THRESHOLDS.pause_s else row.width_s
        yield start_s, seconds
        left, start_s = left - seconds, start_s - row.width_s


def _window(template: Window, row: _Row) -> Window:
    pools = {None: row.usage, "swa": row.swa_usage, "mamba": row.mamba_usage}
    pool = max(pools, key=lambda name: pools[name] or 0)
    ceiling, start = template.graph_ceiling, _EPOCH + timedelta(seconds=row.start_s)
    # Lines that do not say whether a graph was replayed still show a batch that none fits.
    eager = 1.0 if row.eager_share is None else row.eager_share
    decodes = template.role != "prefill" and row.generated_tokens
    return template._replace(
        rank=row.rank,
        start=start,
        end=start + timedelta(seconds=row.width_s),
        evidence=Evidence(row.path, row.line_no),
        samples=row.samples,
        dated=row.dated,
        running=row.running,
        peak_running=row.peak_running,
        queued=row.queued,
        queued_share=row.queued_share,
        refused_share=row.refused_share,
        deferred=row.deferred,
        kv_usage=pools[pool],
        kv_pool=pool,
        retractions=row.retractions,
        admitted=row.admitted,
        prompt_tokens=row.prompt_tokens,
        generated_tokens=row.generated_tokens if _counts_tokens(row) else None,
        hit_rate=row.hit_rate,
        prompt_length=row.prompt_length,
        accept_length=row.accept_length,
        step_s=row.step_s,
        mixed_step_s=row.mixed_step_s,
        context=row.context,
        eager_share=eager if decodes and ceiling and (row.running or 0) > ceiling else None,
        prealloc_queued=row.prealloc,
        transfer_queued=row.transfer,
    )


def _counts_tokens(row: _Row) -> bool:
    """A decode line counts the tokens since the line before, so the first one cannot."""
    return bool(row.generated_tokens) or row.refused_share is None


def _with_requests(store: Snapshot, rows: list[_Row]) -> list[_Row]:
    """If a server that queues does not log admissions, count the requests in its access lines."""

    def waiting(row: _Row) -> float:
        return (row.queued or 0) + (row.prealloc or 0) + (row.transfer or 0)

    worst = max(rows, key=waiting)
    if waiting(worst) < THRESHOLDS.least_queue or any(row.admitted for row in rows):
        return rows
    first, last = max(0, worst.line_no - _SEARCHED_LINES), worst.line_no + _SEARCHED_LINES
    requests: list[int] = []
    for block in range(first // _SEARCHED_LINES, last // _SEARCHED_LINES + 1):
        held = store.whole.cached(_request_lines, worst.source_id, worst.tag, block)
        requests += held[bisect_left(held, first) : bisect_right(held, last)]
    searched = [r for r in rows if r.source_id == worst.source_id and first <= r.last_line <= last]
    if not requests:
        return rows
    counted, before = {}, 0
    for row in sorted(searched, key=lambda row: row.last_line):
        until = bisect_right(requests, row.last_line)
        counted[row], before = row._replace(admitted=until - before), until
    return [counted.get(row, row) for row in rows]


def _request_lines(store: Snapshot, source_id: int, tag: str, block: int) -> list[int]:
    """The access lines in one block of a log, which the boots of a crash loop share."""
    first, last = block * _SEARCHED_LINES, (block + 1) * _SEARCHED_LINES - 1
    if not (files := scan(store, "lines", [LineRange(source_id, first, last)])):
        return []
    return store.column(
        int,
        f"""SELECT line_no FROM {files}
            WHERE source_id = $source AND tag = $tag AND line_no BETWEEN $first AND $last
                AND contains(text, 'POST') AND regexp_matches(text, $request) ORDER BY line_no""",
        source=source_id,
        tag=tag,
        first=first,
        last=last,
        request=phrase_text("inference_request_line"),
    )
