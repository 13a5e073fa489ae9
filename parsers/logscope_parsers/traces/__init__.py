"""Kineto and Nsight Systems traces."""

from logscope_parsers.formats import Formats

FORMATS = Formats()
