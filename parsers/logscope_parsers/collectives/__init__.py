"""NCCL, the PyTorch watchdog, Flight Recorder, RAS and the driver's Xid lines."""

from logscope_parsers.collectives import calls, flight_recorder, nccl, ras, watchdog, xid
from logscope_parsers.formats import Formats

FORMATS = Formats(
    prefixes=(*watchdog.PREFIXES, xid.PREFIX),
    text=(*nccl.FORMATS, calls.FORMAT, *watchdog.FORMATS, *ras.FORMATS, xid.XID),
    documents=(flight_recorder.PICKLE, flight_recorder.JSON, ras.JSON),
)
