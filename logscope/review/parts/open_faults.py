"""A line that leads from the runs on a page to others that need a look."""

from collections.abc import Collection, Iterator

from logscope.analyses.open_faults import open_faults
from logscope.render import blocks as b
from logscope.review.parts.names import run_link
from logscope.runs.catalog import catalog
from logscope.store.snapshot import Snapshot

_MOST_NAMED = 3


def blocks(store: Snapshot, lead: str, shown: Collection[str]) -> Iterator[b.Block]:
    """`shown` are the runs that the page covers already."""
    found = store.cached(open_faults, _MOST_NAMED, frozenset(shown))
    words: list[b.Inline] = [lead]
    for run, outcome in found.items():
        words += [b.Badge(outcome, b.Tone.BAD), " ", run_link(run, "overview"), " · "]
    if found:
        every = f"all {len(catalog(store).runs):,} runs"
        yield b.Paragraph([*words, b.Link(every, {"page": "runs", "all": "runs"})])
