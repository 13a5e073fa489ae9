"""What limits the server, since when, and what would raise that limit?"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from statistics import median
from typing import Any, NamedTuple

from logscope.analyses.bottleneck.bottlenecks import Bottleneck, Constraint, bottleneck
from logscope.analyses.bottleneck.limits import TITLES, Limit
from logscope.analyses.bottleneck.measurements import Measurements, measurements
from logscope.analyses.bottleneck.stretches import Stretch
from logscope.analyses.data_loss import sources
from logscope.analyses.outcomes import RunOutcome, run_end
from logscope.prose import code, command
from logscope.render import blocks as b
from logscope.render.cutting import cut, cut_fields
from logscope.review.focus import Focus
from logscope.review.presentation import Presentation
from logscope.runs.catalog import Arm, catalog
from logscope.runs.flags import flags
from logscope.sentences import bottleneck as sentences
from logscope.sentences import metrics as metric_sentences
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot
from logscope.wording import count, duration, listing
from logscope_parsers.versions import PARSERS

_MOST_RANKS = 32  # the busiest are drawn
_MOST_STRETCHES = 24
_MOST_LATENCIES = 12
_MOST_GPUS = 8
COLUMNS = {
    "run": str,
    "limit": str,
    "alternative": str,
    "since": datetime,
    "where": list[str],
    "wait_s": float,
    "wait_basis": str,
    "next_step": str,
    "also": list[str],
    "fleet": list[str],
    "stretches": None,  # the type of a list of records is inferred
    "evidence": None,
    "latencies": None,
    "slow_gpus": list[str],
    "scrape_times": str,
}


class Answer(NamedTuple):
    run: str
    found: Bottleneck
    advice: str  # what to collect, if the limit is unknown
    caveat: str
    measured: Measurements
    stop: RunOutcome | None  # if the server hung or crashed, which no limit explains


def find(store: Snapshot, runs: Sequence[str]) -> list[Answer]:
    answers = []
    for arm in catalog(store).each(runs):
        found = bottleneck(store, arm)
        advice = _advice(store, found) if found.limit == Limit.UNKNOWN else ""
        caveat, measured = store.cached(_of_fleet, found.arm)
        end = None if found.limit == Limit.UNKNOWN else run_end(store, arm).outcome
        stop = end if end in (RunOutcome.HUNG, RunOutcome.CRASHED) else None
        answers.append(Answer(str(arm), found, advice, caveat, measured, stop))
    return answers


def _of_fleet(store: Snapshot, fleet: Arm) -> tuple[str, Measurements]:
    """What all pods of a deployment share."""
    return _caveat(store, fleet), measurements(store, bottleneck(store, fleet))


def _advice(store: Snapshot, found: Bottleneck) -> str:
    if found.is_stalled:
        return "It held requests and made no token, so it is not slow but stuck. Run " + command(
            "diagnose"
        )
    switch = flags(store, found.arm).spelling("stats_lines")
    needed = ". Its batch or stats lines need " + code(switch.name) if switch else ""
    return "Collect a server's log or a series of its metrics under load" + needed + "."


def _caveat(store: Snapshot, arm: Arm) -> str:
    if not any(one.kind == "log" and one.parser_version < PARSERS for one in sources(store, arm)):
        return ""
    return (
        "An older release parsed these logs, and kept no pauses, nor a stats line's hit rate and "
        "acceptance length. Run " + command("ingest", "--reparse")
    )


def blocks(answers: list[Answer]) -> Iterator[b.Block]:
    known = [one for one in answers if one.found.limit != Limit.UNKNOWN]
    for first, *pods in grouped(known, lambda one: one.found.arm).values():
        yield from _stops([first, *pods])
        yield from _summary(first, any(one.stop for one in (first, *pods)))
        yield from _stretches(first.found)
        yield from _measured(first.measured)
    unknown = [one for one in answers if one.found.limit == Limit.UNKNOWN]
    for advice, alike in grouped(unknown, lambda one: one.advice).items():
        names = listing(one.run for one in alike)
        yield b.Absent(
            f"The limit of {names} is unknown: no line or metric shows its load.", advice
        )
    if caveat := warning(answers):
        yield b.Paragraph(caveat, quiet=True)


def page(store: Snapshot, focus: Focus) -> Iterator[b.Block]:
    from logscope.render.charts import bottleneck as chart

    [answer] = answers = find(store, [focus.run])
    if answer.found.limit == Limit.UNKNOWN:
        yield from blocks(answers)
        return
    yield from _stops(answers)
    first, *cards = _summary(answer, bool(answer.stop))
    yield from (first, *cards[:1])
    description = "The limit over time, above each rank's queue, batch, cache and latency"
    ranks = cut(chart.rank_names(answer.found), _MOST_RANKS, "rank")
    yield b.Chart(description, chart.draw, chart.rows(answer.found, len(ranks.shown)))
    yield from ranks.note
    yield from cards[1:]
    yield from _stretches(answer.found)
    yield from _measured(answer.measured)
    if answer.caveat:
        yield b.Paragraph(answer.caveat, quiet=True)


def _stops(answers: Sequence[Answer]) -> Iterator[b.Block]:
    for one in answers:
        if one.stop:
            yield b.Answer(_stop_sentence(one), b.Tone.BAD)


def _stop_sentence(answer: Answer) -> str:
    what = f"{answer.run}: the server {answer.stop}, which no limit explains. Run "
    return what + command("diagnose", "--run", answer.run)


def _summary(answer: Answer, has_stopped: bool) -> Iterator[b.Block]:
    found, pods = answer.found, answer.found.arm.run_names
    name = answer.run if len(pods) == 1 else f"{pods[0]} and {count(len(pods) - 1, 'more pod')}"
    if main := found.main:
        either = f" or {main.alternative}" if main.alternative else ""
        yield b.Answer(f"{name}: the main limit is {main.limit}{either}.", b.Tone.BAD)
    elif found.constraints:
        yield b.Answer(f"{name}: the server keeps up most of the time, so the main limit is none.")
    elif has_stopped:
        yield b.Paragraph("While it served, it kept up. " + sentences.keeps_up(found))
    else:
        yield b.Answer(f"{name}: the server keeps up, so the limit is none.", b.Tone.GOOD)
        yield b.Paragraph(sentences.keeps_up(found))
    for one in found.constraints:
        yield _card(answer, one)


def _card(answer: Answer, one: Constraint) -> b.Card:
    is_main = one.limit == answer.found.limit
    told = (
        sentences.onset(answer.found, one),
        f"{sentences.shown(one)} {sentences.waited(one)}".strip(),
        sentences.doubt(one),
    )
    remedies = one.remedies if is_main else one.remedies[:1]
    return b.Card(
        b.Badge("LIMIT", b.Tone.BAD) if is_main else b.Badge("ALSO", b.Tone.PLAIN),
        TITLES[one.limit],
        one.limit.value,
        list(filter(None, told)),
        fields=[
            *(("Evidence", place) for place in sentences.evidence(one)),
            *(("Next", sentences.remedy(remedy)) for remedy in remedies),
        ],
        run=answer.run if len(answer.found.arm.run_names) == 1 else None,
    )


def _stretches(found: Bottleneck) -> Iterator[b.Block]:
    if found.is_timeless or all(stretch.limit == Limit.NONE for stretch in found.stretches):
        return
    longest = sorted(found.stretches, key=lambda one: (one.limit == Limit.NONE, -one.seconds))
    kept = cut(longest, _MOST_STRETCHES, "stretch", "stretches")
    listed = sorted(kept.shown, key=lambda one: one.start)
    header = ("from", "for", "limit", "running", "waiting", "also")
    yield b.Table(header, [_row(found, stretch) for stretch in listed], right=[1])
    yield from kept.note


def _measured(measured: Measurements) -> Iterator[b.Block]:
    if measured.gpus:
        said = (("DCGM", metric_sentences.slow_gpu(gpu)) for gpu in measured.gpus)
        yield b.Fields(list(cut_fields(said, _MOST_GPUS)))
    if measured.latencies:
        slowest = cut(
            sorted(measured.latencies, key=lambda one: -one.mean_s),
            _MOST_LATENCIES,
            "latency",
            "latencies",
        )
        rows = [
            metric_sentences.latency_row(one) for one in measured.latencies if one in slowest.shown
        ]
        yield b.Heading("Latency during the main limit" if measured.during_limit else "Latency")
        yield b.Table(metric_sentences.LATENCY_HEADER, rows, right=range(2, 6))
        yield from slowest.note
    if timing := metric_sentences.timing(measured):
        yield b.Paragraph(timing, quiet=True)


def _row(found: Bottleneck, stretch: Stretch) -> tuple[b.Cell, ...]:
    """The counts are medians, as in the sentences above the table."""
    moments = stretch.moments
    return (
        sentences.clock(found, stretch.start),
        duration(stretch.seconds),
        stretch.limit.value,
        round(median(sum(w.running or 0 for w in moment.windows) for moment in moments)),
        round(median(sum(w.waiting for w in moment.windows) for moment in moments)),
        ", ".join(stretch.also),
    )


def records(answers: list[Answer]) -> list[dict[str, Any]]:
    return list(map(_record, answers))


def _record(answer: Answer) -> dict[str, Any]:
    found, main = answer.found, answer.found.main
    wait = main.latency.wait if main else None
    steps = " ".join(map(sentences.remedy, main.remedies)) if main else str(answer.advice)
    if answer.stop:
        steps = f"{steps} {_stop_sentence(answer)}".strip()

    def time(value: datetime) -> datetime | None:
        return value if found.dated else None

    return {
        "run": answer.run,
        "limit": found.limit.value,
        "alternative": main.alternative.value if main and main.alternative else None,
        "since": time(main.since) if main else None,
        "where": sentences.places(main.readings) if main else [],
        "wait_s": round(wait.seconds, 3) if wait else None,
        "wait_basis": wait.basis if wait else None,
        "next_step": steps or None,
        "also": [one.limit.value for one in found.constraints if one is not main],
        "fleet": found.arm.run_names if len(found.arm.run_names) > 1 else [],
        "stretches": [
            {"start": time(one.start), "end": time(one.end), "limit": one.limit.value}
            for one in found.stretches
        ],
        "evidence": [place._asdict() for place in sentences.evidence(main)] if main else [],
        "latencies": [
            {**one._asdict(), "latency": one.latency.value} for one in answer.measured.latencies
        ],
        "slow_gpus": [one.gpu for one in answer.measured.gpus],
        "scrape_times": metric_sentences.timing(answer.measured) or None,
    }


def warning(answers: list[Answer]) -> str:
    return next((one.caveat for one in answers if one.caveat), "")


PRESENTATION = Presentation(find, blocks, COLUMNS, records, warning=warning, page=page)
