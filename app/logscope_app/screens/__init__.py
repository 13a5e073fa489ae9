"""The pages, by their name in the URL."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from logscope.render.review.blocks import Block
from logscope.render.review.focus import Focus
from logscope.render.review.sections import capture, overview, runs
from logscope.store.snapshot import Snapshot
from logscope_app import stores
from logscope_app.drawing import draw
from logscope_app.screens import adding

Section = Callable[[Snapshot, Focus], Iterable[Block]]


class Page(NamedTuple):
    title: str
    show: Callable[[Focus], None]


def _plain(section: Section) -> Callable[[Focus], None]:
    return lambda focus: draw(stores.ask(lambda store: list(section(store, focus))))


def _runs(focus: Focus) -> None:
    _plain(runs.section)(focus)
    adding.upload()


PAGES = {
    "overview": Page("Overview", _plain(overview.section)),
    "capture": Page("Capture", _plain(capture.section)),
    "runs": Page("Runs", _runs),
}
