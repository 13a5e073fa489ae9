"""What a server's last decode lines show against those before: looping drafts, stuck transfers."""

from collections.abc import Iterator
from datetime import datetime
from statistics import median
from typing import NamedTuple

from logscope.analyses.incidents.activity import BootLog, activity
from logscope.analyses.incidents.events import Event, measured, seconds_between
from logscope.analyses.incidents.stored_lines import LineRange, scan
from logscope.runs.catalog import Arm, catalog
from logscope.runs.narrowing import is_read_alone
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot

_SEARCHED_LINES = 20_000
_MOST_SAMPLES = 200  # of one rank
_LASTING_SAMPLES = 5
_PINNED_RATE, _USUAL_RATE = 0.96, 0.8
_LEAST_BATCH = 2  # one request alone can be that predictable
_FROZEN_S, _LOW_USAGE = 60, 0.5


class DecodeLine(NamedTuple):
    log: int  # an index into the logs that were searched
    tag: str
    rank: str | None
    pos: int
    ts: datetime | None
    batch_size: int | None
    accept_rate: float | None
    transfer_requests: int | None
    token_usage: float | None


def events(store: Snapshot, arm: Arm) -> Iterator[Event]:
    found = (
        event
        for boot in arm.boots
        for runs in [(boot.run,) if is_read_alone(store, boot.run) else ()]
        for log, lines in store.cached(_last_lines, runs).get(boot.boot_id, [])
        for event in (*_pinned_rate(str(arm), log, lines), *_stuck_transfers(str(arm), log, lines))
    )
    return (first for first, *_ in grouped(found, lambda event: event.signature).values())


def _last_lines(
    store: Snapshot, runs: tuple[str, ...]
) -> dict[int | None, list[tuple[BootLog, list[DecodeLine]]]]:
    """Each rank's last lines, for the boots that may speculate or receive transfers.

    With no `runs`, those of all are read.
    """
    logs = [
        log
        for arm in catalog(store).each(runs)
        for boot in arm.boots
        if boot.role == "decode" or (boot.role != "prefill" and boot.tokens_per_request != 1)
        if (log := activity(store).last_work(boot.run, boot.boot_id))
    ]
    ends = [(log, log.work_pos or 0) for log in logs]
    ranges = [
        LineRange(g.source_id, max(g.first_pos, end - _SEARCHED_LINES), end) for g, end in ends
    ]
    if not (files := scan(store, "decode_batches", ranges)):
        return {}
    listed = ", ".join(str((at, *one)) for at, one in enumerate(ranges))
    lines = store.select(
        DecodeLine,
        f"""SELECT log, tag, rank, line_no AS pos, ts, batch_size, accept_rate,
                transfer_requests, token_usage
            FROM {files} JOIN (VALUES {listed}) r(log, source, first, last)
                ON source_id = source AND line_no BETWEEN first AND last
            WHERE line_no >= {min(one.first_pos for one in ranges):d}
                AND (accept_rate IS NOT NULL OR transfer_requests IS NOT NULL)
            QUALIFY row_number() OVER (PARTITION BY log, tag, rank ORDER BY pos DESC)
                <= {_MOST_SAMPLES}
            ORDER BY log, tag, rank, pos""",
    )
    by_rank = grouped(lines, lambda line: (line.log, line.tag, line.rank)).values()
    return grouped(((logs[one[0].log], one) for one in by_rank), lambda pair: pair[0].boot_id)


def _pinned_rate(run: str, log: BootLog, lines: list[DecodeLine]) -> Iterator[Event]:
    """Output that loops is easy to predict, so nearly every draft token is accepted."""
    lines = [one for one in lines if one.accept_rate and (one.batch_size or 0) >= _LEAST_BATCH]
    rates = [one.accept_rate or 0 for one in lines]
    at = next((at for at in range(len(rates), 0, -1) if rates[at - 1] < _PINNED_RATE), 0)
    if min(at, len(rates) - at) >= _LASTING_SAMPLES and median(rates[:at]) <= _USUAL_RATE:
        before, after = median(rates[:at]), median(rates[at:])
        place = log.cite(lines[at].pos)
        yield measured(
            "acceptance-changed", run, [place], measure="rate", before=before, after=after
        )


def _stuck_transfers(run: str, log: BootLog, lines: list[DecodeLine]) -> Iterator[Event]:
    last, held = lines[-1], lines[-1].transfer_requests
    at = next((at for at in range(len(lines), 0, -1) if lines[at - 1].transfer_requests != held), 0)
    first, sizes = lines[at], [line.batch_size or 0 for line in lines[at:]]
    lasted_s = seconds_between(first.ts, last.ts)
    if (held or 0) < 2 or len(sizes) < _LASTING_SAMPLES or lasted_s is None:
        return
    draining = sizes == sorted(sizes, reverse=True) and 4 * sizes[-1] <= sizes[0]
    if draining and (last.token_usage or 0) <= _LOW_USAGE:
        yield measured(
            "transfers-stuck",
            run,
            [log.cite(first.pos)],
            role=None if lasted_s >= _FROZEN_S else "note",
            held=held,
            before=sizes[0],
            after=sizes[-1],
        )
