"""Kineto and Nsight Systems traces."""

from logscope_parsers.formats import Formats
from logscope_parsers.traces.kineto import KINETO
from logscope_parsers.traces.nsight import NSIGHT
from logscope_parsers.traces.reports import REPORT

FORMATS = Formats(documents=(KINETO, NSIGHT, REPORT))
