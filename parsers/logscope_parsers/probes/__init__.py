"""The recordings of probes."""

from logscope_parsers.formats import Formats

FORMATS = Formats()
