"""The sections that the dashboard and the report share, in order."""

from logscope.render.review.focus import Section
from logscope.render.review.sections import capture, compare, corruption, hangs, overview, streams

SECTIONS: dict[str, Section] = {
    "Overview": overview.section,
    "Capture": capture.section,
    "Hangs": hangs.section,
    "Corruption": corruption.section,
    "Compare": compare.section,
    "Streams": streams.section,
}
