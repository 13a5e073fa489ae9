"""The pages, by their name in the URL."""

from collections.abc import Callable
from typing import NamedTuple

from logscope.render.review.focus import Focus, Section
from logscope.render.review.sections import runs
from logscope.render.review.sections.contents import SECTIONS
from logscope_app import stores
from logscope_app.drawing import draw
from logscope_app.screens import adding, logs, overview, sql, streams


class Page(NamedTuple):
    title: str
    show: Callable[[Focus], None]


def _plain(section: Section) -> Callable[[Focus], None]:
    return lambda focus: draw(stores.blocks(section, focus))


def _runs(focus: Focus) -> None:
    _plain(runs.section)(focus)
    adding.upload()


PAGES = {
    **{title.lower(): Page(title, _plain(section)) for title, section in SECTIONS.items()},
    "overview": Page("Overview", overview.show),
    "streams": Page("Streams", streams.show),
    "logs": Page("Logs", logs.show),
    "sql": Page("SQL", sql.show),
    "runs": Page("Runs", _runs),
}
