"""The first fault, the verdicts and the timeline, with the lines of a range that is picked on it."""

from logscope.analyses.browsing import merged
from logscope.render.charts import timeline
from logscope.render.review.blocks import Chart, Heading, Link, Paragraph
from logscope.render.review.focus import Focus
from logscope.render.review.sections import logs, overview
from logscope_app import stores, url
from logscope_app.drawing import draw
from logscope_app.screens import brushing

_PREVIEW_LINES = 15


def show(focus: Focus) -> None:
    blocks = stores.blocks(overview.section, focus)
    for at, block in enumerate(blocks):
        if isinstance(block, Chart) and block.draw is timeline.draw:
            draw(blocks[:at])
            brushing.show(block, focus.run)
            _picked_lines(focus)
            blocks = blocks[at + 1 :]
            break
    draw(blocks)


def _picked_lines(focus: Focus) -> None:
    start, end = brushing.picked()
    if not (start or end):
        draw([Paragraph("Drag across the timeline to read the logs of that time.", quiet=True)])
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
