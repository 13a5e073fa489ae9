"""Do the same batch sizes still replay a graph?"""

from collections.abc import Iterator
from itertools import groupby

from logscope.analyses.capture import COLUMNS, Capture, Size, capture, captures, records
from logscope.analyses.size_ranges import Zoom
from logscope.render import blocks as b
from logscope.render.cutting import cut, is_asked_for, room
from logscope.render.verdicts import TONES, card
from logscope.review.focus import Focus, verification
from logscope.review.presentation import Presentation
from logscope.runs.catalog import catalog
from logscope.runs.flags import flags
from logscope.sentences.capture import findings
from logscope.store.snapshot import Snapshot
from logscope.wording import count, duration, spans

_MOST_ROWS = 48
_ALL_SIZES = Zoom()


def blocks(found: list[Capture]) -> Iterator[b.Block]:
    for one in found:
        first, *rest = findings(one)
        yield from b.answered([f"{one.arm}: {first}", *rest])
        if one.sizes:
            yield from _table(one.sizes)


def page(store: Snapshot, focus: Focus, zoom: Zoom = _ALL_SIZES) -> Iterator[b.Block]:
    from logscope.render.charts import capture as chart

    [verdict] = verification(store, focus, "capture-preserved").verdicts
    sides = {"Baseline": verdict.baseline, "Run": focus.run}
    found = {
        f"{side} {name}": capture(store, catalog(store).arm(name))
        for side, name in sides.items()
        if name
    }
    metrics = flags(store, focus.arm(store)).spelling("graph_metrics")
    collect = "Collect a server log under load" + (f", with {metrics.name}." if metrics else ".")
    if not any(one.rows or one.boots or one.passes for one in found.values()):
        yield b.Absent(f"{focus.run} shows no decode steps.", collect)
        return
    yield b.Answer(verdict.summary, TONES[verdict.verdict])
    yield card(verdict, summary=False)
    if not any(one.sizes for one in found.values()):
        yield b.Paragraph(f"No batch size is logged. {collect}", quiet=True)
        return
    bars = chart.bars(found, focus.max_bs, zoom)
    yield b.Chart("The share captured at each batch size", chart.draw, chart.rows(found, bars))
    if any(low < high for low, high in bars):
        yield b.Paragraph("Where samples are few, neighbouring sizes share a bar.", quiet=True)
    sizes = {size.batch_size for one in found.values() for size in one.sizes}
    if outside := [size for size in sizes if not bars[0][0] <= size <= bars[-1][1]]:
        link = b.Link("Draw all sizes", {"page": "capture"})
        said = f"Not drawn: {count(len(outside), 'other size')} with samples. "
        yield b.Paragraph([said, link], quiet=True)
    for title, one in found.items():
        yield b.Paragraph(f"{title}: {' '.join(findings(one))}")
        if one.sizes:
            title = f"The counts per batch size in {one.arm}"
            yield b.Folded(title, _table(one.sizes), is_asked_for("rows"))


def _table(sizes: list[Size]) -> list[b.Block]:
    """In a long table, neighbouring sizes that behave alike share a row."""
    groups = [[size] for size in sizes]
    if len(sizes) > room(_MOST_ROWS, "rows"):
        alike = groupby(sizes, lambda size: ((size.batch_size - 1).bit_length(), size.ratio))
        groups = [list(group) for _, group in alike]
    header = ("batch size", "captured", "eager", "ratio", "step")
    table = b.Table(header, list(map(_row, groups)), right=range(len(header)))
    if not (left_out := cut(groups, len(groups), "row", total=len(sizes)).left_out):
        return [table]
    return [table, b.Paragraph(["Sizes that behave alike share a row, so ", left_out], quiet=True)]


def _row(sizes: list[Size]) -> tuple[b.Cell, ...]:
    ratio = sizes[0].ratio
    steps = sorted(size.step_s for size in sizes if size.step_s)
    return (
        spans([(sizes[0].batch_size, sizes[-1].batch_size)]),
        sum(size.captured for size in sizes),
        sum(size.eager for size in sizes),
        "unknown" if ratio is None else f"{ratio:.0%}" if ratio in (0, 1) else f"{ratio:.1%}",
        duration(steps[len(steps) // 2]) if steps else "",
    )


PRESENTATION = Presentation(captures, blocks, COLUMNS, records, page=page)
