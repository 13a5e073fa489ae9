"""What is in the store?"""

from collections.abc import Iterator

from logscope.render.review.blocks import Answer, Block, Link, Paragraph, Table
from logscope.render.review.focus import Focus
from logscope.store.snapshot import Snapshot
from logscope.wording import count, duration

_MOST_RUNS = 200


def section(store: Snapshot, focus: Focus) -> Iterator[Block]:
    runs = store.query("runs")[::-1]
    yield Answer(f"The store holds {count(len(runs), 'run')}; the newest is {runs[0].run}.")
    yield Table(
        ("run", "start", "length", "model", "boots", "ceiling", "holds", "grouped as"),
        [
            (
                Link(run.run, {"page": "overview", "run": run.run, "baseline": ""}),
                run.first_ts and f"{run.first_ts:%Y-%m-%d %H:%M}",
                run.first_ts and duration((run.last_ts - run.first_ts).total_seconds()),
                run.model and run.model.rstrip("/").rpartition("/")[2],
                run.boots or None,
                run.captured_max_bs,
                run.holds.replace("server", run.engine or "server"),
                run.reason,
            )
            for run in runs[:_MOST_RUNS]
        ],
    )
    if len(runs) > _MOST_RUNS:
        yield Paragraph(f"These are the newest {_MOST_RUNS}. The Run box finds any.", quiet=True)
