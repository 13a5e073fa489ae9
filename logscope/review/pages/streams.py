"""What ran on which stream, and what waited for it?"""

from collections.abc import Iterator

from logscope.analyses.probes import MOST_CANARY_STEPS, Probed, canary_steps, probed
from logscope.analyses.streams import COLUMNS, Process, TraceSummary, records, streams
from logscope.analyses.streams.step_pair import StepPair, step_pair
from logscope.analyses.streams.step_view import StepView, step_view
from logscope.analyses.streams.syncs import places
from logscope.checks import rules
from logscope.render import blocks as b
from logscope.render import probes
from logscope.render.cutting import cut
from logscope.render.verdicts import TONES, card
from logscope.review.focus import Focus, baseline, verdicts_of, verification
from logscope.review.parts.names import run_links
from logscope.review.presentation import Presentation
from logscope.runs.catalog import catalog
from logscope.sentences.streams import findings, rate, took
from logscope.store.snapshot import Snapshot
from logscope.wording import count

_KINDS = {"trace", "probe"}
_COLLECT = "Collect a torch.profiler or Nsight Systems trace of a few steps, before and after."
_MOST_ROWS = 5
_MOST_SYNCS = 40
_MOST_RECORDINGS = 8


def blocks(found: list[TraceSummary]) -> Iterator[b.Block]:
    if not found:
        yield b.Absent("No GPU trace here.", _COLLECT)
    for one in found:
        first, *rest = findings(one)
        yield from b.answered([f"{one.run}, {one.path.rpartition('/')[2]}: {first}", *rest])
        yield from _tables(one)


def pair(store: Snapshot, focus: Focus, trace: str = "", step: str = "") -> StepPair | None:
    arm = focus.arm(store)
    other = baseline(store, focus, "no-new-syncs") if "trace" in arm.kinds else None
    return step_pair(store, arm, other, trace, step)


def page(store: Snapshot, focus: Focus, trace: str = "", step: str = "") -> Iterator[b.Block]:
    chosen = pair(store, focus, trace, step)
    listed = cut(probed(store, focus.arm(store)), _MOST_RECORDINGS, "recording")
    recordings = listed.shown
    if not (chosen or recordings):
        yield b.Absent(f"{focus.run} has no GPU trace.", _COLLECT)
        if others := [name for name, run in catalog(store).runs.items() if _KINDS & set(run.kinds)]:
            yield b.Paragraph(run_links("Runs with a trace or a probe: ", others))
        return
    checks = (name for name in rules.names() if _KINDS.issuperset(rules.load(name).reads))
    verdicts = verdicts_of(store, focus, *checks)
    if chosen:
        files = store.cached(_files, focus.run)
        whole = next(one for one in files if one.path == chosen.trace.path)
        first, *rest = findings(whole)
        if verdicts:
            yield b.Answer(verdicts[0].summary, TONES[verdicts[0].verdict])
            yield from (card(verdict, summary=bool(at)) for at, verdict in enumerate(verdicts))
        else:
            yield b.Answer(first)
        yield from _step(store, chosen)
        yield b.Heading(f"All of {chosen.name}")
        yield from map(b.Paragraph, [first, *rest] if verdicts else rest)
        yield from _tables(whole)
        yield from _designs(store, focus)
    for at, found in enumerate(recordings):
        yield from _recording(store, found, opens=not (chosen or at))
    yield from listed.note
    if not chosen:
        yield from (card(verdict, summary=not recordings[0].races) for verdict in verdicts)


def _files(store: Snapshot, run: str) -> list[TraceSummary]:
    return streams(store, [run])


def _recording(store: Snapshot, found: Probed, opens: bool) -> Iterator[b.Block]:
    """`opens` is true if the page has no other answer."""
    from logscope.render.charts import canary

    for block in probes.blocks(found, stored=True):
        if isinstance(block, b.Answer) and not opens:
            yield from (b.Heading("Probe"), b.Paragraph(block.words))
        else:
            yield block
    if found.recording.probe == "canary" and (steps := canary_steps(store, found)):
        yield b.Chart("Cache pages changed at each step", canary.draw, canary.rows(steps))
        if len(steps) == MOST_CANARY_STEPS:
            nearest = "nearest the first alarm" if found.alarms else "that come first"
            yield b.Paragraph(
                f"The chart holds only the {len(steps):,} steps {nearest}.", quiet=True
            )


def _step(store: Snapshot, chosen: StepPair) -> Iterator[b.Block]:
    from logscope.render.charts import lanes

    sides = {"Baseline": chosen.before, "Run": (chosen.trace, chosen.step)}
    views = {
        f"{side} {trace.run}": view
        for side, (trace, step) in ((side, both) for side, both in sides.items() if both)
        if (view := step_view(store, trace, step)).spans
    }
    if not views:
        yield b.Paragraph("This step shows no GPU work and no sync.", quiet=True)
        return
    yield b.Chart("One step's work, syncs and waits by stream", lanes.draw, lanes.rows(views))
    for title, view in views.items():
        if view.left_out:
            said = f"{title}: {count(view.left_out, 'late span')} not drawn. The trace has them: "
            yield b.Paragraph([said, view.trace.at(view.step.line_no, "")], quiet=True)
        if (drawn := len(lanes.drawn_waits(view))) < len(view.waits):
            said = f"{title}: {drawn:,} of {len(view.waits):,} waits are drawn."
            yield b.Paragraph(f"{said} The step's file for Perfetto has all.", quiet=True)
        if view.syncs:
            yield _syncs(view)


def _syncs(view: StepView) -> b.Folded:
    listed = cut(view.syncs, _MOST_SYNCS, "sync")
    rows = [
        (
            f"{sync.start_ms:.2f} ms",
            sync.name,
            took((sync.end_ms - sync.start_ms) * 1e6),
            sync.note,
            view.trace.at(sync.line_no, ""),
        )
        for sync in listed.shown
    ]
    table = b.Table(("at", "call", "took", "effect", "row"), rows)
    title = f"{count(view.stalls, 'sync')} in {view.trace.run}"
    return b.Folded(title, [table, *listed.note], listed.was_asked_for)


def _designs(store: Snapshot, focus: Focus) -> Iterator[b.Block]:
    """The checks that a bare `verify` leaves out, since a sound program may fail them."""
    checks = [
        name for name in rules.names() if (c := rules.load(name)).named_only and "trace" in c.reads
    ]
    if checks:
        yield b.Heading("Checks that matter only if your design calls for them")
        yield from map(card, verification(store, focus, *checks).verdicts)


def _tables(one: TraceSummary) -> Iterator[b.Block]:
    for process in one.processes:
        lead = f"pid {process.trace.pid} " if process.trace.shares_file else ""
        yield from _sync_table(process, lead)
        yield from _stream_table(process, lead)


def _sync_table(process: Process, lead: str) -> list[b.Block]:
    found = process.syncs
    steps = max(1, len(found.steps))
    listed = cut(places(found.counted), _MOST_ROWS, "call site")
    rows = [
        (p.name, rate(len(p.syncs) / steps), took(p.blocked_ns / steps), p.range or "")
        for p in listed.shown
    ]
    header = (f"{lead}sync", "a step" if found.steps else "calls", "blocked", "range")
    return [b.Table(header, rows, right=(1, 2)), *listed.note] if rows else []


def _stream_table(process: Process, lead: str) -> list[b.Block]:
    streams = process.streams
    several = len({stream.device for stream in streams}) > 1
    listed = cut(streams, _MOST_ROWS + (len(streams) == _MOST_ROWS + 1), "stream")
    groups = [(f"{f'GPU {s.device}: ' * several}{s.stream}", [s]) for s in listed.shown]
    if rest := streams[len(groups) :]:
        groups.append((f"{len(rest)} more", rest))
    rows = [
        (
            name,
            sum(stream.operations for stream in own),
            took(busy := sum(stream.busy_ns for stream in own)),
            f"{sum(stream.shared_ns for stream in own) / max(1, busy):.0%}",
        )
        for name, own in groups
    ]
    header = (f"{lead}stream", "operations", "busy", "overlapped")
    return [b.Table(header, rows, right=(2, 3)), *listed.note] if rows else []


PRESENTATION = Presentation(streams, blocks, COLUMNS, records, page=page)
