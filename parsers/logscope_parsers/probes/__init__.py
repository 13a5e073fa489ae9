"""The recordings of probes."""

from logscope_parsers.formats import Formats
from logscope_parsers.probes.recordings import RECORDING

FORMATS = Formats(documents=(RECORDING,))
