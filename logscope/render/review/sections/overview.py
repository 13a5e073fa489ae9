"""What broke, when, and does the fix hold?"""

from collections.abc import Iterator

from logscope.render.review.blocks import Answer, Block
from logscope.render.review.focus import Focus, card, verification
from logscope.render.review.sections import timeline
from logscope.store.snapshot import Snapshot
from logscope.wording import listing


def section(store: Snapshot, focus: Focus) -> Iterator[Block]:
    verdicts = verification(store, focus).verdicts
    outcomes = listing(f"{verdict.check} is {verdict.verdict}" for verdict in verdicts)
    yield Answer(f"In {focus.run}, {outcomes or 'no check applies'}.")
    yield from map(card, verdicts)
    yield from timeline.section(store, focus)
