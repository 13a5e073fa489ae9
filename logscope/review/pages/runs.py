"""What is in the store?"""

from collections.abc import Iterator

from logscope.review.blocks import Answer, Block, Paragraph, Quiet, Style, Table
from logscope.review.focus import Focus, diagnosis
from logscope.review.parts.names import model_name, run_link
from logscope.store.snapshot import Snapshot
from logscope.wording import count, duration

_MOST_RUNS = 200
_MOST_DIAGNOSED = 40


def page(store: Snapshot, focus: Focus) -> Iterator[Block]:
    runs = store.query("runs")[::-1]
    faults = [_first_fault(store, run.run) for run in runs[:_MOST_DIAGNOSED]]
    faulty = f", {sum(map(bool, faults))} with a fault" if len(faults) == len(runs) else ""
    yield Answer(f"The store holds {count(len(runs), 'run')}{faulty}.")
    yield Table(
        ("run", "start", "length", "first fault", "model", "ceiling", "holds", "grouped as"),
        [
            (
                run_link(run.run, "overview"),
                run.first_ts and f"{run.first_ts:%Y-%m-%d %H:%M}",
                run.first_ts and _unbroken(duration((run.last_ts - run.first_ts).total_seconds())),
                faults[at] if at < len(faults) else Quiet("open it to see"),
                run.model and model_name(run.model),
                run.captured_max_bs,
                run.holds.replace("server", run.engine or "server"),
                Quiet(run.reason),
            )
            for at, run in enumerate(runs[:_MOST_RUNS])
        ],
        Style.MATRIX,
    )
    if len(runs) > _MOST_RUNS:
        yield Paragraph(f"These are the newest {_MOST_RUNS}. The Run box finds any.", quiet=True)


def _unbroken(text: str) -> str:
    return text.replace(" ", "\N{NO-BREAK SPACE}")


def _first_fault(store: Snapshot, run: str) -> str:
    return next((finding.title for finding in diagnosis(store, run).incidents), "")
