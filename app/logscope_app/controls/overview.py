"""The first fault, the verdicts and the timeline, with the lines of a range that is picked on it."""

from logscope.analyses.browsing import merged
from logscope.render.blocks import Heading, Link, Paragraph, Words
from logscope.render.charts import timeline
from logscope.review.focus import Focus
from logscope.review.pages import logs, overview
from logscope_app import stores, url
from logscope_app.controls import brushing
from logscope_app.drawing import draw, split_at

_PREVIEW_LINES = 15


def show(focus: Focus) -> None:
    above, chart, below = split_at(stores.blocks(overview.page, focus), timeline.draw)
    draw([*above[:2], *stores.blocks(overview.other_faults, focus), *above[2:]])
    if chart:
        brushing.show(chart, focus.run)
        _picked_lines(focus)
    draw(below)


def _picked_lines(focus: Focus) -> None:
    start, end = brushing.picked()
    if not (start or end):
        typed = Link("type a range in Logs", {"page": "logs"})
        hint: Words = ["Drag across the timeline to read the logs of that time, or ", typed, "."]
        draw([Paragraph(hint, quiet=True)])
        return
    wanted = merged.Filter(start=start, end=end)
    page = stores.ask(lambda s: merged.page(s, focus.arm(s), wanted, size=_PREVIEW_LINES))
    view = {"page": "logs", "from": url.get("from"), "to": url.get("to")}
    draw(
        [
            Heading(str(logs.answer(focus.run, page, filtered=True).words)),
            Paragraph(Link("Open this range in Logs", view)),
            logs.table(page.lines),
        ]
    )
