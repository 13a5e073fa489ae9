"""Tracebacks and stack dumps."""

from logscope_parsers.formats import Formats

FORMATS = Formats()
