"""How fast did it generate tokens, and how does that compare with the baseline?"""

from collections.abc import Iterator, Sequence
from math import inf

from logscope.analyses.latency import FIGURES
from logscope.analyses.throughput import (
    COLUMNS,
    Speed,
    Throughput,
    compare,
    records,
    speeds,
    throughputs,
)
from logscope.render import blocks as b
from logscope.render.cutting import cut
from logscope.render.verdicts import TONES, card
from logscope.review.focus import Focus, baseline, verdicts_of
from logscope.review.presentation import Presentation
from logscope.sentences.throughput import benchmark_speeds, findings, logged_speeds
from logscope.store.snapshot import Snapshot

_CHECK = "throughput-preserved"
_MOST_ROWS = 12


def find(store: Snapshot, runs: Sequence[str], baseline: Sequence[str] = ()) -> list[Throughput]:
    return throughputs(store, runs, baseline)


def blocks(found: list[Throughput]) -> Iterator[b.Block]:
    for one in found:
        first, *rest = findings(one)
        yield from b.answered([f"{one.arm}: {first}", *rest])
        yield from _load_table(benchmark_speeds(one))
        if len(logged := logged_speeds(one)) > 1:
            yield from _table(logged)
    comparisons = (comparison for one in found for comparison in one.comparisons)
    if assumed := dict.fromkeys(text for one in comparisons for text in one.assumptions):
        yield b.Fields([("Assumes", "; ".join(assumed))])


def page(store: Snapshot, focus: Focus) -> Iterator[b.Block]:
    from logscope.render.charts import throughput as chart

    arm, other = focus.arm(store), baseline(store, focus, _CHECK)
    own, before = speeds(store, arm), speeds(store, other) if other else []
    if not (own or before):
        advice = "Collect a server log under load, or a benchmark's result."
        yield b.Absent(f"{focus.run} shows no speed.", advice)
        return
    comparisons = compare(store, arm, other) if other else []
    answer, *rest = blocks([Throughput(arm, own, other, comparisons)])
    if verdicts := verdicts_of(store, focus, _CHECK):
        yield b.Answer(verdicts[0].summary, TONES[verdicts[0].verdict])
        yield card(verdicts[0], summary=False)
        rest = [block for block in rest if not isinstance(block, b.Fields)]  # the card assumes it
    else:
        yield answer
    sides = {f"Baseline {other}": before} if other else {}
    if rows := chart.rows({**sides, f"Run {focus.run}": own}):
        yield b.Chart("Tokens a second against batch size", chart.draw, rows)
    yield from rest


def _load_table(measured: list[Speed]) -> Iterator[b.Block]:
    """A row for each workload, by rising load, with the latencies that any result states."""
    figures = [one for one in FIGURES if any(one.mean(speed.results) for speed in measured)]
    if len(measured) < 2 and not figures:
        return
    by_load = sorted(
        measured, key=lambda s: (s.batch_size or inf, s.results[0].request_rate or inf)
    )
    loads = [speed.results[0].load for speed in by_load]
    if len(set(loads)) < len(loads):
        loads = [speed.workload for speed in by_load]
    rows = [
        (
            load or "no stated limit",
            speed.samples,
            f"{speed.tokens_per_s:,.1f}",
            *(f"{ms:,.1f}" if (ms := one.mean(speed.results)) else None for one in figures),
        )
        for load, speed in zip(loads, by_load, strict=True)
    ]
    columns = ("load", "results", "tok/s", *(f"{one.words} ms" for one in figures))
    yield b.Table(columns, rows, right=tuple(range(2, len(columns))))


def _table(logged: list[Speed]) -> Iterator[b.Block]:
    common = cut(sorted(logged, key=lambda speed: -speed.samples), _MOST_ROWS, "batch size")
    rows = [_row(speed) for speed in logged if speed in common.shown]
    yield b.Table(("batch size", "lines", "tok/s", "per request"), rows, right=(2, 3))
    yield from common.note


def _row(speed: Speed) -> tuple[b.Cell, ...]:
    each = speed.tokens_per_s / (speed.batch_size or 1)
    return speed.batch_size, speed.samples, f"{speed.tokens_per_s:,.0f}", f"{each:,.1f}"


PRESENTATION = Presentation(find, blocks, COLUMNS, records, page=page)
