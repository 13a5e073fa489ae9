"""Model responses and benchmark results."""

from logscope_parsers.formats import Formats

FORMATS = Formats()
