"""The pages of a review, a module each. Its `page(store, focus)` yields blocks, the answer first.

A page that is listed here is in both the dashboard and the report. Logs, SQL and Runs are ways to
look around, which only the dashboard has.
"""

from collections.abc import Callable, Iterable

from logscope.review.blocks import Block
from logscope.review.focus import Focus
from logscope.review.pages import capture, compare, corruption, hangs, overview, streams
from logscope.store.snapshot import Snapshot

Page = Callable[[Snapshot, Focus], Iterable[Block]]

PAGES: dict[str, Page] = {
    "Overview": overview.page,
    "Capture": capture.page,
    "Hangs": hangs.page,
    "Corruption": corruption.page,
    "Compare": compare.page,
    "Streams": streams.page,
}
