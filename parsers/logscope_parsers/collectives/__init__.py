"""NCCL, the PyTorch watchdog, Flight Recorder and RAS."""

from logscope_parsers.formats import Formats

FORMATS = Formats()
