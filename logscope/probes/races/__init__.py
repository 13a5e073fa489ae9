"""Records every access to GPU memory, and every ordering between streams."""

from logscope.probes.races.recorder import RaceRecorder

__all__ = ["RaceRecorder"]
