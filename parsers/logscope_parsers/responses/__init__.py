"""Model responses and benchmark results."""

from logscope_parsers.formats import Formats
from logscope_parsers.responses import benchmarks

FORMATS = Formats(text=benchmarks.FORMATS.text, documents=benchmarks.FORMATS.documents)
