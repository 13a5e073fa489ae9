"""What changed between the baseline and the run, and what did it do?"""

from collections.abc import Iterator

from logscope.analyses.diff import conflicts, diff, ignored
from logscope.render import blocks as b
from logscope.render import diff as settings
from logscope.render.verdicts import cards, tally
from logscope.review.focus import Focus, baseline, verification
from logscope.store.snapshot import Snapshot


def page(store: Snapshot, focus: Focus) -> Iterator[b.Block]:
    other = baseline(store, focus)
    if other is None:
        yield b.Absent(
            f"{focus.run} has no baseline to compare with.",
            "Pick one in the Baseline box, or collect the logs from before the change.",
        )
        return
    pair = str(other), focus.run
    verdicts, skipped = verification(store, focus._replace(baseline=str(other)))
    found = diff(store, *pair)
    said, tone = tally(verdicts)
    yield b.Answer(f"{settings.answer(*pair, found)} {said}", tone)
    aside, clashes = ignored(store, *pair), conflicts(store, list(pair))
    yield from settings.blocks(*pair, found, aside, clashes, len(found))
    yield b.Heading("Checks")
    yield from cards(verdicts, skipped)
