"""What is in the store?"""

import re
from collections import Counter
from collections.abc import Iterator

from logscope.analyses.outcomes import RunOutcome
from logscope.analyses.run_summaries import RunSummary, run_summaries
from logscope.prose import command
from logscope.render import blocks as b
from logscope.render.cutting import cut, room
from logscope.review.focus import Focus, diagnosis
from logscope.review.parts import open_faults
from logscope.review.parts.names import model_name, run_link
from logscope.runs.catalog import catalog
from logscope.sequences import grouped
from logscope.store.snapshot import Snapshot
from logscope.wording import count, duration, listing

_HEADER = ("run", "outcome", "start", "length", "boots", "ceiling", "holds")
_TONES = {"ok": b.Tone.GOOD, "unknown": b.Tone.PLAIN}
_WIDTH, _LONGEST_NAME = 80, 66
_COLUMNS_BY_NAME = ((24, 7), (38, 4), (46, 3))  # the longest name, and the columns that then fit
_MOST_LISTED, _NEWEST_LISTED = 60, 15
_MOST_RUNS = 60
_MOST_DIAGNOSED = 40


def blocks(runs: list[RunSummary], filtered: bool = False) -> Iterator[b.Block]:
    """A long list is cut to its newest runs, unless the user has filtered it."""
    total = count(len(runs), "run")
    yield b.Answer(f"The filter leaves {total}." if filtered else f"The store holds {total}.")
    if not filtered and len(runs) > room(_MOST_LISTED, "runs"):
        outcomes = Counter(run.outcome for run in runs).most_common()
        yield b.Paragraph(
            f"Outcomes: {', '.join(f'{n:,} {outcome}' for outcome, n in outcomes)}. "
            f"These are the newest {_NEWEST_LISTED}: filter with --job, --outcome, --run or "
            "--since, list all with --all, or see all nights with " + command("history") + "."
        )
        runs = runs[-_NEWEST_LISTED:]
    if runs:
        yield _table(runs)
    for reason, alike in grouped(runs, lambda run: run.reason).items():
        names = "every run" if alike[1:] and alike == runs else listing((r.run for r in alike), 8)
        names = names if len(names) < _WIDTH else count(len(alike), "run")
        yield b.Paragraph(f"Grouped as {reason}: {names}.", quiet=True)
    for run in runs:
        if run.restarts:
            last, before = f"{run.run}@{run.restarts + 1}", f"{run.run}@{run.restarts}"
            compare = command("verify", "--run", last, "--baseline", before)
            yield b.Paragraph(f"{run.run} restarted; to compare after with before: " + compare)


def page(store: Snapshot, focus: Focus) -> Iterator[b.Block]:
    """The newest runs come first, each with its first fault. Only those listed are judged."""
    names = list(catalog(store).runs)[::-1]
    listed = cut(names, _MOST_RUNS, "run")
    runs = run_summaries(store, listed.shown)[::-1]
    failed = [run.run for run in runs if RunOutcome(run.outcome).is_bad]
    diagnosed = cut(failed, _MOST_DIAGNOSED, "first fault")
    faults = {run: _first_fault(store, run) for run in diagnosed.shown[::-1]}  # as they are stored
    held = f"The store holds {count(len(names), 'run')}"
    if listed.left_out:
        yield b.Answer(f"{held}. Of the newest {len(runs):,}, {len(failed):,} had a fault.")
        yield from open_faults.blocks(store, "Faults in older runs: ", listed.shown)
    else:
        yield b.Answer(f"{held}, {len(failed):,} with a fault.")
    rows = [
        (
            *_row(run),
            faults.get(run.run) or b.Quiet(run.outcome_reason),
            run.model and model_name(run.model),
            b.Quiet(run.reason),
        )
        for run in runs
    ]
    yield b.Table(
        (*_HEADER, "first fault or reason", "model", "grouped as"), rows, b.Style.MATRIX, [2, 3]
    )
    yield from (*listed.note, *diagnosed.note)


def _table(runs: list[RunSummary]) -> b.Table:
    """Where names are long, the last columns give way, so that a run takes one line."""
    rows, longest = list(map(_row, runs)), max(len(run.run) for run in runs)
    kept = next((columns for most, columns in _COLUMNS_BY_NAME if longest <= most), 2)
    if longest > _LONGEST_NAME:
        names = _abridged([run.run for run in runs])
        rows = [(name, *row[1:]) for name, row in zip(names, rows, strict=True)]
    return b.Table(_HEADER[:kept], [row[:kept] for row in rows], right=[3])


def _abridged(names: list[str]) -> list[str]:
    """Put `*` for the inner words that nearly all names share. `--run` takes the result."""
    uses = Counter(word for name in names for word in set(re.split("[-_]", name)))

    def masked(found: re.Match[str]) -> str:
        return "*" if uses[found[0]] > max(1, 0.8 * len(names)) else found[0]

    starred = (re.sub("(?<=[-_])[^-_]+(?=[-_])", masked, name) for name in names)
    return [re.sub(r"[-_]?\*[-_*]*", "*", name) for name in starred]


def _row(run: RunSummary) -> tuple[b.Cell, ...]:
    start, end = run.first_ts, run.last_ts
    return (
        run_link(run.run, "overview"),
        b.Badge(run.outcome, _TONES.get(run.outcome, b.Tone.BAD)),
        f"{start:%Y-%m-%d %H:%M}" if start else None,
        duration((end - start).total_seconds()) if start and end else None,
        run.boots,
        run.captured_max_bs,
        run.holds.replace("server", run.engine or "server"),
    )


def _first_fault(store: Snapshot, run: str) -> str:
    return next((finding.title for finding in diagnosis(store, run).incidents), "")
