"""Incident C's harness: the streams that hooks run on, and what a cached output needs."""

from logscope.probes.streams.hooks import StreamRecorder

__all__ = ["StreamRecorder"]
